package codex

import (
	"encoding/json"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
	"github.com/coppice/coppice/runner/task"
)

// answer replies to a request of Codex's, which is mostly to act outside its sandbox.
func (s *session) answer(m incoming) {
	r, p := s.Request, m.Params
	decide := func(allowed bool) { s.reply(m, map[string]string{"decision": verdict(allowed)}) }
	switch m.Method {
	case "item/commandExecution/requestApproval":
		line := r.Unwrap(p.Command)
		s.approve(m, r.MayRun(line, p.Cwd), decide, backend.DescribeTool("execute", line))
	case "item/fileChange/requestApproval":
		// Inside its folders Codex asks only about its own config and git's.
		edits := editsOf(s.changes[p.ItemID])
		forbidden := slices.ContainsFunc(edits, func(edit backend.StepStart) bool { return !r.MayWrite(edit.Target) })
		s.approve(m, r.AutoApprove && len(edits) > 0 && !forbidden, decide, edits...)
	case "item/permissions/requestApproval":
		step := backend.DescribeTool("request_permissions", string(p.Permissions))
		s.approve(m, false, func(allowed bool) {
			if !allowed {
				s.LateDenial(step, "more permissions for its sandbox", task.ByApproval)
				p.Permissions = json.RawMessage(`{}`)
			}
			s.reply(m, map[string]any{"permissions": p.Permissions, "scope": "turn"})
		}, step)
	case "mcpServer/elicitation/request":
		s.elicit(m)
	case "item/tool/requestUserInput":
		s.askQuestions(m)
	default:
		const methodNotFound = -32601
		s.Send(outgoing{ID: m.ID, Error: &rpcError{methodNotFound, "Coppice does not offer " + m.Method}})
	}
}

func (s *session) reply(to incoming, result any) { s.Send(outgoing{ID: to.ID, Result: result}) }

func verdict(allowed bool) string {
	if allowed {
		return "accept"
	}
	return "decline"
}

// approve asks about each step, unless the policy allows them. What is approved leaves the sandbox, so a task
// that is read-only, or was given the sandbox, is refused without anyone being asked.
func (s *session) approve(m incoming, allowed bool, decide func(allowed bool), steps ...backend.StepStart) {
	sealed := s.Request.ReadOnly || s.Request.Sandbox
	if sealed || allowed || len(steps) == 0 {
		decide(allowed && !sealed)
		return
	}
	var parts []backend.Asking
	for _, step := range steps {
		part := backend.Asking{Action: s.Request.Denial(step, task.ByApproval), Dir: m.Params.Cwd}
		if step.Label == backend.Run {
			part.Note = "it runs outside the sandbox of " + s.Name
		}
		parts = append(parts, part)
	}
	s.Ask(string(m.ID), parts, func(answers []backend.Answer) {
		last := answers[len(answers)-1]
		if !last.Allow && last.Text != backend.Refusal {
			// A decision has no room for the reason, and Codex may take the two in either order.
			s.explain("On your request for "+steps[len(answers)-1].Target+": "+last.Text, func() { decide(false) })
			return
		}
		decide(last.Allow)
	})
}

// explain tells the model something, and calls then once Codex has replied.
func (s *session) explain(words string, then func()) {
	s.explained = append(s.explained, then)
	s.Send(outgoing{ID: explanation, Method: "turn/steer", Params: turnParams{
		ThreadID: s.threadID, Expected: s.turnID, Input: []input{{"text", words}},
	}})
}

// editsOf has a step for each path that a patch writes.
func editsOf(changes []change) (edits []backend.StepStart) {
	for _, c := range changes {
		if edits = append(edits, c.step()); c.Kind.MovedTo != "" {
			edits = append(edits, backend.DescribeTool("write", c.Kind.MovedTo))
		}
	}
	return edits
}

// elicit answers for an MCP server. A form with no fields is how Codex asks whether a tool may run; no other is
// filled in.
func (s *session) elicit(m incoming) {
	p := m.Params
	decide := func(allowed bool) {
		if !allowed {
			s.LateDenial(backend.DescribeTool("mcp", p.Server), "a request of the MCP server "+p.Server, task.ByApproval)
		}
		s.reply(m, map[string]any{"action": verdict(allowed), "content": struct{}{}})
	}
	if p.Mode != "form" || len(p.Form.Fields) > 0 {
		decide(false)
		return
	}
	s.approve(m, false, decide, backend.DescribeTool("mcp", p.Server+": "+p.Message+" "+string(p.Meta.Arguments)))
}

func (s *session) askQuestions(m incoming) {
	questions := m.Params.Questions
	s.Ask(string(m.ID), headless.Askings(questions), func(answers []backend.Answer) {
		byID := map[string]any{}
		for i, answer := range answers {
			byID[questions[i].ID] = map[string][]string{"answers": {answer.Text}}
		}
		s.reply(m, map[string]any{"answers": byID})
	})
}
