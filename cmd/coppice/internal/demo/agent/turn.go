package agent

import (
	"context"
	"errors"
	"strings"
	"time"

	acp "github.com/coder/acp-go-sdk"
)

const disclaimer = "I am the demo's agent: **a script, not a model**."

// A turn is the agent's work on one prompt.
type turn struct {
	conn    *acp.Connection
	session acp.SessionId
	inbox   *inbox
	// pace is how long a tool call takes, so that a person can follow the work.
	pace time.Duration
}

// respond does what the message asks, and answers the messages that join the turn.
func (t *turn) respond(ctx context.Context, message string) error {
	err := t.work(ctx, message)
	t.inbox.close()
	if err := t.reportDenial(ctx, err); err != nil {
		return err
	}
	return t.reportDenial(ctx, t.answerMessages(ctx))
}

// reportDenial tells the user of a denial, which is no failure. It returns any other error.
func (t *turn) reportDenial(ctx context.Context, err error) error {
	if errors.Is(err, errDenied) {
		return t.say(ctx, "That was denied, so I stopped there and left the rest undone.")
	}
	return err
}

func (t *turn) work(ctx context.Context, message string) error {
	briefing, prompt := splitMessage(message)
	if strings.Contains(briefing, "This task is read-only") {
		return t.say(ctx, disclaimer+" I cannot answer questions. Set up a real agent for that.")
	}
	if steps := claimScript(prompt); steps != nil {
		return t.play(ctx, steps)
	}
	t.pace = 600 * time.Millisecond
	conflicted, comments := conflictedFiles(ctx), parseComments(prompt)
	if len(conflicted) > 0 {
		if err := t.resolve(ctx, conflicted); err != nil {
			return err
		}
	}
	switch {
	case len(comments) > 0:
		return t.address(ctx, comments)
	case len(conflicted) > 0:
		return nil
	}
	return t.takeNote(ctx, prompt)
}

func (t *turn) answerMessages(ctx context.Context) error {
	for _, message := range t.inbox.take() {
		message = strings.ReplaceAll(message, "A further message from the user:\n", "")
		if err := t.takeNote(ctx, message); err != nil {
			return err
		}
	}
	return nil
}

// splitMessage separates the user's prompt from what Coppice puts before it: a paragraph of briefing, and then
// any reports of dependencies and earlier prompts.
func splitMessage(message string) (briefing, prompt string) {
	briefing, _, _ = strings.Cut(message, "\n\n")
	start := max(0, strings.LastIndex(message, "\n</report>"), strings.LastIndex(message, "The request that followed:\n\n"))
	_, prompt, _ = strings.Cut(message[start:], "\n\n")
	return briefing, strings.TrimSpace(prompt)
}
