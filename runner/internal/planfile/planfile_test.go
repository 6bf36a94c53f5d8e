package planfile

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/textfile/textfiletest"
)

func TestAPlanReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := task.BatchRequest{Tasks: []task.BatchTask{{Prompt: "café\n// b"}, {Prompt: "c"}}}
	for _, plan := range []string{
		`{"tasks": [{"prompt": "café\n// b"}, {"prompt": "c"}]}`,
		"\n\n// mine\n{\"tasks\": [\n\n{\"prompt\": \"café\\n// b\",}, /* next */\n{\"prompt\": \"c\"},\n],}\n// end",
		"/* a list */ [{\"prompt\": \"café\\n// b\"}, {\"prompt\": \"c\"}]",
		"[ // a list\n{\"prompt\": \"café\\n// b\"}, {\"prompt\": \"c\"},] // end",
		"\n# mine\n[[tasks]]\n\nprompt = '''café\n// b'''\n[[ tasks ]]\nprompt = 'c'",
		"tasks = [\n{prompt = \"café\\n// b\"},\n{prompt = 'c'},\n]\n",
	} {
		for form, saved := range textfiletest.Readable(plan) {
			if got, err := Parse([]byte(saved)); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%q, %s: %+v, %v", plan, form, got.Tasks, err)
			}
		}
		for form, saved := range textfiletest.Unreadable(plan) {
			if _, err := Parse([]byte(saved)); !strings.Contains(fmt.Sprint(err), "not UTF-8") {
				t.Errorf("%q, %s: %v", plan, form, err)
			}
		}
	}
}

func TestAMistakeInAPlanIsRefusedWithItsLine(t *testing.T) {
	for _, c := range []struct{ plan, want string }{
		{"[\n{\"prompt\": \"caf\xe9\"}]", "line 2: it is not UTF-8 text, but in another encoding, such as Windows-1252"},
		{"[{\"prompt\": \"a\",\n\n\"prompt\": \"b\"}]", `line 3: the key "prompt" is repeated from line 1`},
		{"{\"tasks\": [],\n\"tasks\": []}", `line 2: the key "tasks" is repeated`},
		{"[[tasks]]\nprompt = 'a'\nprompt = 'b'", "line 3: key prompt is already defined"},
		{"[[tasks]]\nprompt = 'a'\nconcurrency = 2", "line 3: concurrency is misplaced: it belongs at the top"},
		{"\nprompt = 'a'", "line 2: prompt is misplaced: it belongs in a task"},
		{"[[Tasks]]\nprompt = 'a'", `line 1: write the key "Tasks" in lower case`},
		{"[\n{\"Prompt\": \"a\"}]", `line 2: write the key "Prompt" in lower case`},
		{"[\n{\"promt\": \"a\"}]", `line 2: unknown key "promt"; the keys here are prompt, name`},
		{"[tasks]\nprompt = 'a'", "line 2: tasks must be a list"},
		{"[[tasks]]\nprompt = 'a'\n[[tasks]]\nprompt = 1", "line 4: tasks[1]: prompt: it must be a string"},
		{"{\n\"concurrency\": \"2\"}", "line 2: concurrency: it must be a whole number"},
		{"[{\"prompt\": \"a\"}\n{\"prompt\": \"b\"}]", "line 2, column 1: invalid character"},
	} {
		if _, err := Parse([]byte(c.plan)); !strings.HasPrefix(fmt.Sprint(err), c.want) {
			t.Errorf("%q: %v, want %q", c.plan, err, c.want)
		}
	}
}

func TestALaterProblemIsLocatedInThePlan(t *testing.T) {
	plan := []byte("model = 'm'\n[[tasks]]\nname = 'a'\neffort = 'low'\n[[tasks]]\neffort = 'low'")
	req, err := Parse(plan)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ subject, argument, want string }{
		{"a", "effort", "line 4: a"},
		{"a", "model", "line 1: a"},
		{"tasks[1]", "effort", "line 6: tasks[1]"},
		{"tasks[1]", "", "line 5: tasks[1]"},
		{"", "cwd", ""},
	} {
		problem := task.Within(c.subject, task.Invalid(c.argument, "no"))
		if got := task.AsProblem(Locate(problem, req, plan)).Subject; got != c.want {
			t.Errorf("%+v: %q", c, got)
		}
	}
}
