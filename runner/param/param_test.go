package param

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestABadArgumentIsNamedAsData(t *testing.T) {
	const tasks = `"tasks":[{"prompt":"p"}]`
	for _, c := range []struct{ arguments, subject, argument, cause string }{
		{`[]`, "", "", "must be a JSON object"},
		{`{}`, "", "", "missing required argument: tasks"},
		{`{"Cwd":"."}`, "", "", "unknown argument: Cwd"},
		{`{"cwd":"a","cwd":"b"}`, "", "", "repeated argument: cwd"},
		{`{"tasks":[{"prompt":"a","prompt":"b"}]}`, "tasks[0]", "", "repeated argument: prompt"},
		{`{"tasks":[` + strings.Repeat("{},", 999) + `{}]}`, "", "tasks", "1000 entries; the limit is 100"},
		{`{"cwd":null}`, "", "cwd", "must be a string"},
		{`{"wait_ms":1.5}`, "", "wait_ms", "must be a whole number"},
		{`{` + tasks + `,"wait_ms":9e7}`, "", "wait_ms", "from 0 to 86400000, not 90000000"},
		{`{` + tasks + `,"concurrency":-1}`, "", "concurrency", "0 or more"},
		{`{` + tasks + `,"edit_scope":[" "]}`, "", "edit_scope", "an entry that is blank"},
		{`{` + tasks + `,"cwd":"a\u0000"}`, "", "cwd", "NUL"},
		{`{"tasks":[{"prompt":"p"},{"prompt":1}]}`, "tasks[1]", "prompt", "must be a string"},
		{`{"tasks":[{"prompt":"p","priority":"top"}]}`, "tasks[0]", "priority", "one of high, normal, low"},
	} {
		var req task.BatchRequest
		err := Decode(json.RawMessage(c.arguments), Of(&req))
		if err == nil {
			err = Check(&req)
		}
		if !task.HasCode(err, task.RefusedInvalid) {
			t.Fatalf("%s: %v", c.arguments, err)
		}
		if p := task.AsProblem(err); p.Subject != c.subject || p.Argument != c.argument || !strings.Contains(p.Cause, c.cause) {
			t.Errorf("%s: %v", c.arguments, err)
		}
	}
}
