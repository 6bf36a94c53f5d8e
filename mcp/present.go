package mcp

import (
	"bytes"
	"encoding/json"

	"github.com/coppice/coppice/runner/task"
)

// Present turns one of the runner's replies, or an error, into the tool's result: it words the
// problems and hints, and clips what is too long. It leaves its argument as it is.
func Present(reply any) any {
	switch reply := reply.(type) {
	case error:
		return refusedCall{wordProblem(reply)}
	case *task.Result:
		return presentResult(*reply)
	case *task.Watch:
		return presentWatch(*reply)
	case *task.Waited:
		waited := *reply
		waited.Tasks = append([]task.Report{}, waited.Tasks...)
		for i, r := range waited.Tasks {
			waited.Tasks[i].ResumeHint = wordResume(r.Resume, r.ResumeHint)
		}
		return &waited
	case *task.Merge:
		return reply.Worded(wordProblem)
	case *task.Discard:
		return reply.Worded(wordProblem)
	}
	return reply
}

// A refusedCall is the result of a call that was turned down.
type refusedCall struct {
	Error string `json:"error"`
}

func (refusedCall) Failed() bool { return true }

func presentResult(r task.Result) *task.Result {
	r.ResumeHint, r.Resume = wordResume(r.Resume, r.ResumeHint), nil
	return &r
}

func presentWatch(w task.Watch) *task.Watch {
	if w.Result != nil {
		w.Result = presentResult(*w.Result)
	}
	if w.Problem != nil {
		w.Hint = wordProblem(w.Problem)
	}
	return &w
}

// encode returns a reply's JSON: on one line, with <, > and & as they are.
func encode(reply any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(reply); err != nil {
		panic(err) // replies are plain data
	}
	return bytes.TrimSpace(out.Bytes())
}
