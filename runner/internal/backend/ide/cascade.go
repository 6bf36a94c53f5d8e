package ide

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/task"
)

const (
	pollEvery = 200 * time.Millisecond
	// The IDE reads as idle between steps too, so a turn has ended only after this many
	// quiet polls, and has been dropped after as many as silentPolls with no step at all.
	settlePolls, silentPolls = 10, 150
	mostGoAheads             = 3
	goAhead                  = "Nobody can answer. Go ahead as you think best, and say what you assumed."
)

// A cascade is one turn of a conversation in the IDE.
type cascade struct {
	server
	request backend.Request
	model   string
	t       *backend.Recorder
	active  func()

	id, trajectory string
	// next is the first step that is not finished, and total how many there are.
	next, total int
	seen        map[int]*progress
	// heard is set by the IDE's first step after our message, and trouble by an error that
	// no words have followed. asking says that the last step waits for a reply.
	heard, asking bool
	trouble       string
	goAheads      int
	// summary is the answer, unless words or work follow it.
	summary string
}

type cascadeRef struct {
	ID     string `json:"cascadeId"`
	Offset int    `json:"stepOffset,omitempty"`
}

func (c *cascade) converse(ctx context.Context) error {
	if known, err := c.open(ctx); !known {
		return err
	}
	c.t.Open(c.id, credential, "model="+c.model)
	for message := c.request.Message(c.request.Advice()); ; message = goAhead {
		if err := c.send(ctx, message); err != nil {
			return err
		}
		if err := c.follow(ctx); err != nil {
			return err
		}
		switch {
		case c.trouble != "":
			c.t.Fail(backend.Diagnose(c.trouble), c.trouble)
		case c.asking && c.mayGoAhead():
			continue
		}
		c.t.Say(c.summary)
		c.t.Finish()
		return nil
	}
}

func (c *cascade) mayGoAhead() bool {
	c.goAheads++
	if c.goAheads > mostGoAheads {
		c.t.Fail(task.Denied, fmt.Sprintf("the agent still asks after %d replies to go ahead; read its question, and answer with continue_task", mostGoAheads))
		return false
	}
	c.t.Note("the agent asked a question, and was told to go ahead")
	return true
}

var unknownCascade = regexp.MustCompile(`(?i)not.found|no such|unknown (cascade|trajectory)`)

func (c *cascade) open(ctx context.Context) (known bool, err error) {
	c.id, c.seen = c.request.ConversationID, map[int]*progress{}
	if c.id != "" {
		if _, err = c.status(ctx); err != nil && unknownCascade.MatchString(err.Error()) {
			c.id = ""
			c.t.Lose()
			return false, nil
		}
		c.next = c.total
		return err == nil, err
	}
	var started cascadeRef
	err = c.call(ctx, "StartCascade", struct {
		Source     string   `json:"source"`
		Type       string   `json:"trajectoryType"`
		Model      string   `json:"requestedModel"`
		Workspaces []string `json:"workspaceUris"`
	}{"CORTEX_TRAJECTORY_SOURCE_CASCADE_CLIENT", "CORTEX_TRAJECTORY_TYPE_CASCADE", c.model, []string{(&url.URL{Scheme: "file", Path: c.request.Root}).String()}}, &started)
	if c.id = started.ID; c.id == "" {
		return false, cmp.Or(err, errors.New("the IDE started no conversation"))
	}
	return true, nil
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
	for quiet, failures := 0, 0; ; {
		idle, err := c.status(ctx)
		changed := false
		if err == nil {
			changed, err = c.readSteps(ctx)
		}
		quiet++
		if changed || !idle || err != nil {
			quiet = 0
		}
		failures++
		if err == nil {
			failures = 0
		} else if _, ofACall := errors.AsType[*failure](err); failures == 5 || !ofACall {
			return err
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

// status prefers the summaries, which are small, but a live cascade can drop out of them.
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
	return slices.Contains([]string{"IDLE", "COMPLETED", "FAILED", "CANCELLED", "ERROR"}, strings.TrimPrefix(s.Status, "CASCADE_RUN_STATUS_")), nil
}

// readSteps starts at the first unfinished step, since steps change in place.
func (c *cascade) readSteps(ctx context.Context) (changed bool, err error) {
	for offset := c.next; offset < c.total; {
		var page struct {
			Steps []step `json:"steps"`
		}
		if err := c.call(ctx, "GetCascadeTrajectorySteps", cascadeRef{c.id, offset}, &page); err != nil || len(page.Steps) == 0 {
			return changed, err
		}
		for _, s := range page.Steps {
			news, err := c.take(ctx, offset, s)
			changed = changed || news
			if err != nil {
				return changed, err
			}
			if s.finished() && c.next == offset {
				delete(c.seen, offset)
				c.next++
			}
			offset++
		}
	}
	return changed, nil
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
		c.t.Warn("the IDE did not confirm that it has stopped, so look in its window: " + err.Error())
	}
}
