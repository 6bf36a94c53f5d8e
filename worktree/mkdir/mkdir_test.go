package mkdir

import (
	"errors"
	"io/fs"
	"os"
	"testing"
)

func TestAStateFolderThatIsGoneStaysGone(t *testing.T) {
	state := t.TempDir() + "/home/state"
	if err := All(state+"/a/b", 0o700); err != nil {
		t.Fatal(err)
	}
	Never(state)
	if err := All(state+"/c/d", 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.RemoveAll(state); err != nil {
		t.Fatal(err)
	}
	if err := All(state+"/a/b", 0o700); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the error is %v", err)
	}
	if _, err := os.Stat(state); err == nil {
		t.Error("the state folder is back")
	}
}
