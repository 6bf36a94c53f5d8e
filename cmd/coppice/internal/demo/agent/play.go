package agent

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"
)

// play carries out a script's steps. It answers messages between them.
func (t *turn) play(ctx context.Context, steps []step) error {
	for i, s := range steps {
		if s.verb == "repeat" {
			return t.repeat(ctx, steps[i+1:])
		}
		if err := t.answerMessages(ctx); err != nil {
			return err
		}
		if err := t.playStep(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// repeat plays the steps slowly for an hour. It stops early for a queued message, which would otherwise wait that long.
func (t *turn) repeat(ctx context.Context, steps []step) error {
	t.pace = 2 * time.Second
	for end := time.Now().Add(time.Hour); time.Now().Before(end); {
		if err := t.play(ctx, steps); err != nil {
			return err
		}
		if messageIsQueued(ctx) {
			break
		}
	}
	return t.say(ctx, "I'll stop here. Every run passed, so I found nothing to fix.")
}

func (t *turn) playStep(ctx context.Context, s step) error {
	switch s.verb {
	case "say":
		return t.say(ctx, strings.TrimSpace(s.body))
	case "read":
		_, err := t.read(ctx, s.argument)
		return err
	case "run":
		return t.run(ctx, s.argument)
	case "write":
		return t.write(ctx, s.argument, s.body)
	case "edit":
		return t.edit(ctx, s.argument, s.body)
	case "draw":
		return t.write(ctx, s.argument, Banner(true))
	}
	return fmt.Errorf("the script has an unknown verb %q", s.verb)
}

// edit applies one hunk, whose lines start with a space, - or + as in a diff.
func (t *turn) edit(ctx context.Context, path, hunk string) error {
	var before, after string
	for line := range strings.Lines(hunk) {
		if line == "\n" {
			line = " \n"
		}
		if line[0] != '+' {
			before += line[1:]
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	head, tail, found := strings.Cut(string(content), before)
	if !found {
		return fmt.Errorf("%s lacks the lines that the script edits", path)
	}
	return t.write(ctx, path, head+after+tail)
}
