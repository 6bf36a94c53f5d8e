package agent

import (
	"context"
	"os/exec"
	"strings"
)

// conflictedFiles returns the files that have conflict markers.
func conflictedFiles(ctx context.Context) []string {
	out, _ := exec.CommandContext(ctx, "git", "grep", "--no-index", "-lz", "^<<<<<<< ").Output() // it fails if none has
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == 0 })
}

// resolve keeps both sides of every conflict, which is right for those that the scripts cause.
func (t *turn) resolve(ctx context.Context, paths []string) error {
	answer := "I resolved the conflicts by keeping the lines of both sides in:\n\n"
	for _, path := range paths {
		content, err := t.read(ctx, path)
		if err != nil {
			return err
		}
		if err := t.write(ctx, path, keepBothSides(content)); err != nil {
			return err
		}
		answer += "- `" + path + "`\n"
	}
	return t.say(ctx, answer+"\n"+disclaimer+" I resolve every conflict this way.")
}

func keepBothSides(content string) string {
	var kept strings.Builder
	inBase := false
	for line := range strings.Lines(content) {
		switch {
		case strings.HasPrefix(line, "<<<<<<< "), strings.HasPrefix(line, ">>>>>>> "):
		case strings.HasPrefix(line, "||||||| "):
			inBase = true
		case line == "=======\n":
			inBase = false
		case !inBase:
			kept.WriteString(line)
		}
	}
	return kept.String()
}
