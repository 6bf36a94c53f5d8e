package agy

import (
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/task"
)

func play(stdout, stderr string, code int) backend.Outcome {
	s := newStream(backend.Request{}, "", func(backend.Event) {}, func() {})
	for i, output := range []string{stdout, stderr} {
		for line := range strings.SplitSeq(output, "\n") {
			s.read(proc.Line{Text: line, Stderr: i == 1})
		}
	}
	return s.outcome(proc.Exit{Code: &code, How: "an exit"})
}

const (
	answer  = `{"event":"step_update","step_update":{"step_index":1,"state":"DONE","step_type":"agent_response","text_delta":"Yes."}}` + "\n"
	result  = `{"event":"result","result":{"status":"SUCCESS"}}`
	success = answer + result
	read    = `{"event":"step_update","step_update":{"step_index":2,"state":"DONE","tool_name":"view_file"}}` + "\n"
)

var aboutQuotas = strings.Replace(success, "Yes.", "The rate limit gives 429 once the quota is gone: RESOURCE_EXHAUSTED", 1)

func failure(message string) string {
	return `{"event":"result","result":{"status":"ERROR","error":"` + message + `"}}`
}

var endings = []struct {
	stdout, stderr string
	code           int
	want           task.Reason
}{
	{success, "", 0, task.Completed},
	{success, "warning: rate limit hit, retrying\nterminating 1 background task(s) on exit", 0, task.Completed},
	{success, "", 1, task.Crashed},
	{success, "[agy] print timeout after 5m0s", 0, task.WallTimeout},
	{success, `AGY_ERROR: {"short_error":"background tasks were cut off"}`, 0, task.Crashed},
	{success, `jetski: no output produced — a tool required the "mcp" permission`, 0, task.Denied},
	{answer, "", 0, task.Crashed},
	{result, "", 0, task.EmptyAnswer},
	{answer + read + result, "", 0, task.EmptyAnswer},
	{aboutQuotas, "", 0, task.Completed},
	{aboutQuotas, "[agy] print timeout after 5m0s", 0, task.WallTimeout},
	{"not json\n" + `{"event":"new"}` + "\n[1]\n" + `{"event":"step_update","step_update":7}` + "\n" + success, "", 0, task.Completed},
	{answer + `{"event":"result","result":{"status":"CANCELED"}}`, "", 0, task.Crashed},
	{answer + `{"event":"result","result":{"status":"SUCCESS","finished_reason":"something_new"}}`, "", 0, task.Crashed},
	{answer + `{"event":"result","result":{"status":"SUCCESS","denied_actions":"command"}}`, "", 0, task.Crashed},
	{`{"event":"result","result":{"status":"SUCCESS","response":"Only here."}}`, "", 0, task.Completed},
	{`{"event":"result","result":{"status":"SUCCESS"}}`, "error: Individual quota reached.", 0, task.Quota},
	{failure("Your AI credits balance is too low to continue."), "", 3, task.Quota},
	{failure("Too Many Requests (code 429)"), "", 3, task.Quota},
	{failure("No capacity available for model (code 503), request 7f-429-a1"), "", 3, task.Unreachable},
	{answer + failure("Authentication expired. Please log back in."), "", 3, task.Auth},
	{"", "Error: authentication required.", 1, task.Auth},
}

func TestEndings(t *testing.T) {
	for _, e := range endings {
		if got := play(e.stdout, e.stderr, e.code); got.Reason != e.want {
			t.Errorf("%s | %s | exit %d: %s (%s), want %s", e.stdout, e.stderr, e.code, got.Reason, got.Error, e.want)
		}
	}
}

func TestCachedTokensAreInput(t *testing.T) {
	const usage = `"usage":{"input_tokens":90,"output_tokens":10,"cache_read_tokens":4000,"total_tokens":100},"state"`
	want := task.Usage{InputTokens: 4090, OutputTokens: 10, CacheReadTokens: 4000, TotalTokens: 4100}
	if got := play(strings.Replace(success, `"state"`, usage, 1), "", 0).Usage; got != want {
		t.Errorf("%+v", got)
	}
}

func FuzzStream(f *testing.F) {
	for _, e := range endings {
		f.Add(e.stdout, e.stderr, e.code)
	}
	f.Add(`{"event":"init","conversation_id":7}`+"\n\xff\x00{\n"+`{"event":"result","result":null}`, "", 0)
	f.Fuzz(func(t *testing.T, stdout, stderr string, code int) {
		got := play(stdout, stderr, code)
		if (got.Reason == task.Completed) != (got.Error == "") {
			t.Fatalf("reason %q with the error %q", got.Reason, got.Error)
		}
		answered := strings.TrimSpace(got.Answer) != "" || got.StructuredOutput != nil
		claimed := strings.Contains(stdout, "SUCCESS") || strings.Contains(stdout, `\u`)
		if got.Reason == task.Completed && (code != 0 || !answered || !claimed || len(got.Denied) > 0) {
			t.Fatalf("a false success: %+v", got)
		}
	})
}
