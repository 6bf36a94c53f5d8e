package task

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
)

func TestAProblemKeepsItsCauseAndItsSteps(t *testing.T) {
	missing := Refuse(RefusedNotFound, "no file: %w", fs.ErrNotExist).Do(ActionList, "", "")
	err := Within("docs", About("cwd", fmt.Errorf("opening: %w", missing)))
	if got := err.Error(); got != "docs: cwd: opening: no file: file does not exist" {
		t.Errorf("the message: %s", got)
	}
	if !errors.Is(err, fs.ErrNotExist) || !HasCode(err, RefusedNotFound) || len(AsProblem(err).Next) != 1 {
		t.Errorf("something was dropped: %#v", err)
	}
	if !errors.Is(About("cwd", fs.ErrNotExist), fs.ErrNotExist) {
		t.Error("About hid a plain error")
	}
}
