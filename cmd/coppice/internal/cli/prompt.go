package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/task"
)

// A prompter puts agents' requests to the person at the terminal.
type prompter struct {
	runner *runner.Runner
	busy   *busyLine
	// until is when the command's wait ends; the zero time is never.
	until time.Time
}

// prompter returns nil unless a person can be asked.
func (a *app) prompter(waitMS *int) *prompter {
	if a.json || !a.terminal || !isTerminal(os.Stdin) || !isTerminal(os.Stderr) {
		return nil
	}
	p := &prompter{runner: a.runner, busy: &a.busy}
	if waitMS != nil {
		p.until = time.Now().Add(time.Duration(*waitMS) * time.Millisecond)
	}
	return p
}

func (p *prompter) waitLeft() *int {
	if p.until.IsZero() {
		return nil
	}
	return new(max(0, int(time.Until(p.until).Milliseconds())))
}

// followTask asks about each request of a task that was just started, and follows it in between. It returns what
// Run would have. If ctx ends, the task is cancelled.
func (p *prompter) followTask(
	ctx context.Context, h *task.Handle, follow func(string), endLine func(),
) (task.Reply, error) {
	for len(h.Requests) > 0 {
		endLine()
		if !p.ask(ctx, h.TaskID, h.Requests[0]) && ctx.Err() == nil {
			break
		}
		watch := func(ctx context.Context, req task.WatchRequest) (*task.Watch, error) {
			req.TaskID, req.Cursor = h.TaskID, new(h.Cursor)
			return p.runner.Watch(ctx, req, func(output string) {
				h.Cursor += len(output)
				follow(output)
			})
		}
		w, err := watch(ctx, task.WatchRequest{Wait: true, WaitMS: p.waitLeft()})
		if ctx.Err() != nil {
			w, err = watch(context.WithoutCancel(ctx), task.WatchRequest{Cancel: true})
		}
		switch {
		case err != nil:
			return nil, err
		case !w.Found:
			return nil, w.Problem
		case w.Result != nil:
			return w.Result, nil
		}
		h.Status, h.Outstanding = w.Status, w.Outstanding
	}
	return h, nil
}

// followBatch is followTask for a batch.
func (p *prompter) followBatch(
	ctx context.Context, waited *task.Waited, follow func(string),
) (_ *task.Waited, err error) {
	for id := waited.BatchID; ; {
		i := slices.IndexFunc(waited.Tasks, func(t task.Report) bool { return len(t.Requests) > 0 })
		if i < 0 || !p.ask(ctx, waited.Tasks[i].TaskID, waited.Tasks[i].Requests[0]) && ctx.Err() == nil {
			return waited, nil
		}
		waited, err = p.runner.Wait(ctx, task.WaitRequest{BatchID: id, IgnoreAttention: true, WaitMS: p.waitLeft()}, follow)
		if ctx.Err() != nil {
			return p.runner.Wait(context.WithoutCancel(ctx), task.WaitRequest{BatchID: id, Cancel: true}, follow)
		} else if err != nil {
			return nil, err
		}
	}
}

// typedLines has each line from the terminal, and is closed at Ctrl-D. A read cannot be interrupted, so one
// goroutine does them all.
var typedLines = sync.OnceValue(func() <-chan string {
	typed := make(chan string)
	go func() {
		defer close(typed)
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			typed <- lines.Text()
		}
	}()
	return typed
})

// ask prompts until a request is no longer open. It returns false if the person leaves it, or the wait ends.
func (p *prompter) ask(ctx context.Context, taskID string, r task.AgentRequest) bool {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var timeUp <-chan time.Time
	if !p.until.IsZero() {
		timeUp = time.After(time.Until(p.until))
	}
	p.busy.hide()
	defer p.busy.show()
	// What was typed before the request was shown is no answer to it.
	dropTypeahead()
	select {
	case <-typedLines():
	default:
	}
	printRequest(taskID, r)
	for closed := p.whenClosed(ctx, taskID, r.ID); ; {
		fmt.Fprint(os.Stderr, promptFor(r))
		select {
		case line, more := <-typedLines():
			if !more {
				fmt.Fprintln(os.Stderr)
				return false
			}
			if p.answer(ctx, taskID, r, line) {
				return true
			}
			continue
		case <-closed:
			fmt.Fprintf(os.Stderr, "\r\x1b[K%s no longer waits for your answer.\n", r.ID)
			return true
		case <-timeUp:
		case <-ctx.Done():
		}
		fmt.Fprintln(os.Stderr)
		return false
	}
}

// answer reports whether a typed line was taken as the answer.
func (p *prompter) answer(ctx context.Context, taskID string, r task.AgentRequest, line string) bool {
	answer := task.AnswerRequest{Ref: task.Ref{TaskID: taskID}, RequestID: r.ID}
	if answer.Decision, answer.Text = parseAnswer(r, strings.TrimSpace(line)); answer.Decision == "" {
		return false
	}
	if _, err := p.runner.Answer(ctx, answer); err != nil {
		remark("coppice", words.Problem(err))
		return false
	}
	return true
}

// whenClosed returns a channel that is closed once a request no longer waits for an answer.
func (p *prompter) whenClosed(ctx context.Context, taskID, requestID string) <-chan struct{} {
	closed := make(chan struct{})
	go func() {
		if open, err := p.runner.AwaitAnswer(ctx, taskID, requestID, time.Time{}); err == nil && open == nil {
			close(closed)
		}
	}()
	return closed
}

func promptFor(r task.AgentRequest) string {
	switch {
	case r.Kind != task.RequestQuestion:
		return "Allow it? y, a (always), or n [reason]: "
	case len(r.Options) > 0:
		return "Your answer, a choice's number, or deny: "
	}
	return "Your answer, or deny: "
}

var typedDecisions = map[string]task.Decision{
	"y": task.Allow, "yes": task.Allow, "allow": task.Allow, "a": task.Always, "always": task.Always,
	"n": task.Deny, "no": task.Deny, "deny": task.Deny,
}

// parseAnswer returns no decision for a line that is none.
func parseAnswer(r task.AgentRequest, line string) (decision task.Decision, text string) {
	if r.Kind != task.RequestQuestion {
		word, rest, _ := strings.Cut(line, " ")
		return typedDecisions[strings.ToLower(strings.TrimRight(word, ",:."))], rest
	}
	switch number, _ := strconv.Atoi(line); {
	case line == "":
		return "", ""
	case slices.Contains(r.Options, line):
	case line == string(task.Deny):
		return task.Deny, ""
	case number >= 1 && number <= len(r.Options):
		return task.Allow, r.Options[number-1]
	}
	return task.Allow, line
}
