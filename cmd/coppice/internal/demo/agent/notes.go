package agent

import (
	"context"
	"fmt"
	"os"
	"strings"
)

// takeNote is the answer to a prompt that has no script.
func (t *turn) takeNote(ctx context.Context, prompt string) error {
	path, err := t.appendNote(ctx, prompt)
	if err != nil {
		return err
	}
	return t.say(ctx, fmt.Sprintf("%s I have no script for that, so I wrote it into `%s`, which gives you a change to review.",
		disclaimer, path))
}

// appendNote adds to the task's notes. Each task has its own file, so that notes do not conflict.
func (t *turn) appendNote(ctx context.Context, note string) (path string, err error) {
	path = "notes/" + os.Getenv("COPPICE_TASK_ID") + ".md"
	notes := "# Notes\n"
	if earlier, err := os.ReadFile(path); err == nil {
		notes = string(earlier)
	}
	return path, t.write(ctx, path, notes+"\n> "+strings.ReplaceAll(note, "\n", "\n> ")+"\n")
}
