package ide

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

const (
	pollEvery = 200 * time.Millisecond
	// The IDE also reports itself idle between steps. So a turn has ended only after settlePolls quiet
	// polls, and counts as dropped after silentPolls without any step.
	settlePolls, silentPolls = 10, 150
	mostGoAheads             = 3
	goAhead                  = "Nobody can answer. Go ahead as you think best, and say what you assumed."
)

// A cascade is one turn of a conversation in the IDE, whose protocol calls a conversation that.
type cascade struct {
	server
	request  backend.Request
	host     backend.Host
	model    string
	recorder *backend.Recorder
	active   func()

	id, trajectory string
	// next is the first step that is not finished, and total how many there are.
	next, total int
	seen        map[int]*progress
	// heard is set by the IDE's first step after Coppice's message. asking says that the last step waits
	// for a reply.
	heard, asking bool
	// said is the agent's last message.
	said string
	// failure is the last error, unless the agent has spoken since.
	failure  string
	goAheads int
	// summary is the last task summary, which is the answer unless the agent speaks or works after it.
	summary string
}

type cascadeRef struct {
	ID     string `json:"cascadeId"`
	Offset int    `json:"stepOffset,omitempty"`
}

func (c *cascade) converse(ctx context.Context) error {
	if err := c.open(ctx); err != nil {
		return err
	}
	c.recorder.Open(c.id, credential, "model="+c.model)
	for message := c.request.Message(c.request.Advice()); ; message = c.reply(ctx, c.said) {
		if err := c.send(ctx, message); err != nil {
			return err
		}
		c.host.Emit(backend.Received{})
		if err := c.follow(ctx); err != nil {
			return err
		}
		switch {
		case c.failure != "":
			c.recorder.Fail(backend.Diagnose(c.failure), c.failure)
		case c.asking && c.mayGoAhead():
			continue
		}
		c.recorder.Say(c.summary)
		c.recorder.Finish()
		return nil
	}
}

// reply returns what the agent is told in answer to a question.
func (c *cascade) reply(ctx context.Context, question string) string {
	if !c.request.Ask {
		return goAhead
	}
	answer := c.host.Ask(ctx, backend.Asking{Question: question})
	if answer.Allow {
		return "The user answers: " + answer.Text
	}
	return answer.Text
}

// mayGoAhead bounds the questions that nobody answers.
func (c *cascade) mayGoAhead() bool {
	if c.request.Ask {
		return true
	}
	c.goAheads++
	if c.goAheads > mostGoAheads {
		c.recorder.Fail(task.Denied, fmt.Sprintf(
			"the agent still asks after %d replies to go ahead; read its question, and answer it in a further turn",
			mostGoAheads))
		return false
	}
	c.recorder.Note("the agent asked a question, and was told to go ahead")
	return true
}

var unknownCascade = text.Pattern(`(?i)not.found|no such|unknown (cascade|trajectory)`)

func (c *cascade) open(ctx context.Context) error {
	c.id, c.seen = c.request.ConversationID, map[int]*progress{}
	if c.id != "" {
		_, err := c.status(ctx)
		if err != nil && unknownCascade().MatchString(err.Error()) {
			c.id = "" // there is nothing to cancel
			c.recorder.Lose()
		}
		c.next = c.total
		return err
	}
	var started cascadeRef
	root := url.URL{Scheme: "file", Path: c.request.Root}
	err := c.call(ctx, "StartCascade", struct {
		Source     string   `json:"source"`
		Type       string   `json:"trajectoryType"`
		Model      string   `json:"requestedModel"`
		Workspaces []string `json:"workspaceUris"`
	}{
		"CORTEX_TRAJECTORY_SOURCE_CASCADE_CLIENT", "CORTEX_TRAJECTORY_TYPE_CASCADE", c.model, []string{root.String()},
	}, &started)
	if c.id = started.ID; err == nil && c.id == "" {
		return errors.New("the IDE started no conversation")
	}
	return err
}

func (c *cascade) send(ctx context.Context, words string) error {
	type item struct {
		Text string `json:"text"`
	}
	var message struct {
		cascadeRef
		Items  []item `json:"items"`
		Config struct {
			Planner struct {
				Requested struct {
					Model string `json:"model"`
				} `json:"requestedModel"`
				Conversational struct {
					Mode string `json:"plannerMode"`
				} `json:"conversational,omitzero"`
			} `json:"plannerConfig"`
		} `json:"cascadeConfig"`
	}
	message.ID, message.Items, message.Config.Planner.Requested.Model = c.id, []item{{words}}, c.model
	c.heard, c.asking = false, false
	if c.request.ReadOnly {
		message.Config.Planner.Conversational.Mode = "CONVERSATIONAL_PLANNER_MODE_READ_ONLY"
	}
	return c.call(ctx, "SendUserCascadeMessage", message, nil)
}

// follow polls until the IDE has ended its turn. A few calls in a row may fail.
func (c *cascade) follow(ctx context.Context) error {
	const maxFailures = 5
	for quiet, failures := 0, 0; ; {
		idle, changed, err := c.poll(ctx)
		quiet, failures = quiet+1, failures+1
		if _, isCall := errors.AsType[*failure](err); err == nil {
			failures = 0
		} else if failures == maxFailures || !isCall {
			return err
		}
		if changed || !idle || err != nil {
			quiet = 0
		}
		switch {
		case changed:
			c.active()
		case c.heard && c.next >= c.total && quiet >= settlePolls:
			return nil
		case quiet >= silentPolls:
			return errors.New("the IDE is idle, and never finished the turn")
		}
		select {
		case <-time.After(pollEvery):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// status reads the summaries, which are small, and falls back on the whole cascade if it is not among them.
func (c *cascade) status(ctx context.Context) (idle bool, err error) {
	type summary struct {
		Status string `json:"status"`
		Steps  int    `json:"stepCount"`
		ID     string `json:"trajectoryId"`
	}
	var all struct {
		Summaries map[string]summary `json:"trajectorySummaries"`
	}
	_ = c.call(ctx, "GetAllCascadeTrajectories", struct{}{}, &all)
	s, listed := all.Summaries[c.id]
	if !listed {
		var whole struct {
			Status     string  `json:"status"`
			Steps      int     `json:"numTotalSteps"`
			Trajectory summary `json:"trajectory"`
		}
		if err := c.call(ctx, "GetCascadeTrajectory", cascadeRef{ID: c.id}, &whole); err != nil {
			return false, err
		}
		s = summary{whole.Status, whole.Steps, whole.Trajectory.ID}
	}
	c.total, c.trajectory = s.Steps, s.ID
	status := strings.TrimPrefix(s.Status, "CASCADE_RUN_STATUS_")
	return slices.Contains([]string{"IDLE", "COMPLETED", "FAILED", "CANCELLED", "ERROR"}, status), nil
}

// poll reads the status, and the steps from the first unfinished one on, since steps change in place.
func (c *cascade) poll(ctx context.Context) (idle, changed bool, err error) {
	if idle, err = c.status(ctx); err != nil {
		return false, false, err
	}
	for offset := c.next; offset < c.total; {
		var page struct {
			Steps []step `json:"steps"`
		}
		err := c.call(ctx, "GetCascadeTrajectorySteps", cascadeRef{c.id, offset}, &page)
		if err != nil || len(page.Steps) == 0 {
			return idle, changed, err
		}
		for _, s := range page.Steps {
			news, err := c.take(ctx, offset, s)
			changed = changed || news
			if err != nil {
				return idle, changed, err
			}
			if s.finished() && c.next == offset {
				delete(c.seen, offset)
				c.next++
			}
			offset++
		}
	}
	return idle, changed, nil
}

// cancel waits for the IDE to stop, so that the audit sees all that it wrote.
func (c *cascade) cancel(ctx context.Context) {
	if c.id == "" {
		return
	}
	ctx, stop := context.WithTimeout(ctx, proc.Grace)
	defer stop()
	err := c.call(ctx, "CancelCascadeInvocation", cascadeRef{ID: c.id}, nil)
	for idle := false; err == nil && !idle; {
		if idle, err = c.status(ctx); !idle {
			time.Sleep(pollEvery)
		}
	}
	if err != nil {
		c.recorder.Warn("the IDE did not confirm that it has stopped, so look in its window: " + err.Error())
	}
}
