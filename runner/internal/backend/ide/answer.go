package ide

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/secret"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// A consent has the fields of every kind of interaction; the IDE drops those that a kind lacks.
type consent struct {
	Confirm   bool       `json:"confirm"`
	Allow     bool       `json:"allow"`
	Scope     string     `json:"scope,omitempty"`
	File      string     `json:"absolutePathUri,omitempty"`
	Proposed  string     `json:"proposedCommandLine,omitempty"`
	Submitted string     `json:"submittedCommandLine,omitempty"`
	Responses []response `json:"responses,omitempty"`
}

type response struct {
	Question string `json:"question"`
	Words    string `json:"writeInResponse"`
}

// answer replies to a waiting step from the task's policy, or as the host says. The IDE does not say whether it
// took the reply, so it is repeated each second, four times at most, while the step still waits.
func (c *cascade) answer(ctx context.Context, index int, s step, p *progress) error {
	const every, most = 5, 4
	p.answers++
	if p.answers > every*most {
		return fmt.Errorf("the IDE does not take an answer to step %d (%s)", index, s.kind())
	} else if p.answers%every != 1 {
		return nil
	}
	interaction := map[string]json.RawMessage{"trajectoryId": text.JSON(c.trajectory), "stepIndex": text.JSON(index)}
	for kind, request := range s.Wants {
		if kind == "askQuestion" && p.answers == 1 && !c.mayGoAhead() {
			return errors.New("too many questions")
		}
		reply, decided := p.decided[kind]
		if !decided {
			reply = c.decide(ctx, kind, request, s)
			p.decided[kind] = reply
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		interaction[kind] = text.JSON(reply)
		if !reply.Allow {
			p.refused = true
			c.recorder.Deny(strconv.Itoa(index), "refused by Coppice", task.ByApproval)
		}
	}
	_ = c.call(ctx, "HandleCascadeUserInteraction", struct {
		cascadeRef
		Interaction map[string]json.RawMessage `json:"interaction"`
	}{cascadeRef{ID: c.id}, interaction}, nil)
	return nil
}

func (c *cascade) decide(ctx context.Context, kind string, request json.RawMessage, s step) (reply consent) {
	var asked struct {
		place
		Questions []response `json:"questions"`
	}
	_ = json.Unmarshal(request, &asked)
	what := s.describe()
	switch {
	case kind == "askQuestion":
		for _, q := range asked.Questions {
			reply.Responses = append(reply.Responses, response{q.Question, c.reply(ctx, q.Question)})
		}
		reply.Allow = true
	case kind == "runCommand", s.kind() == "RUN_COMMAND":
		reply.Allow = c.request.MayRun(s.Command.Line, s.Command.Dir)
		reply.Proposed, reply.Submitted = s.Command.Line, s.Command.Line
	case what.Kind == task.ReadStep && what.Label != "Fetch" && s.kind() != "SEARCH_WEB":
		// The IDE asks only for a file that is ignored or outside the workspace.
		reply.Allow = c.request.AutoApprove || c.request.MayRead(what.Target) && secret.ByName(what.Target) == ""
	case what.Kind == task.WriteStep, kind == "filePermission":
		reply.Allow = what.Target != "" && c.request.MayWrite(what.Target)
	default:
		reply.Allow = c.request.AutoApprove
	}
	reply.Allow = reply.Allow || c.isApproved(ctx, what, s.Command.Dir)
	reply.Confirm = reply.Allow
	if kind == "filePermission" {
		reply.Scope, reply.File = "PERMISSION_SCOPE_ONCE", asked.File
	}
	return reply
}

// isApproved asks the host about a step that the policy does not allow.
func (c *cascade) isApproved(ctx context.Context, what backend.StepStart, dir string) bool {
	answer := c.host.Ask(ctx, backend.Asking{Action: c.request.Denial(what, task.ByApproval), Dir: dir})
	if answer.Explained {
		c.recorder.Warn("the IDE went on without being told this, which its protocol cannot carry: " +
			text.Line(answer.Text, 300))
	}
	return answer.Allow
}
