package agy

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/task"
)

var newFlags = []string{"effort", "settings", "input-format"}

// invoke plans a turn for an agy that has the given flags, and a user with no settings.
func invoke(t *testing.T, flags []string, r backend.Request) (invocation, error) {
	r.Briefing = "The briefing."
	c := cli{Program: backend.Program{Env: []string{"HOME=" + t.TempDir()}}, path: "agy", flags: flags}
	return c.invocation(r, true, func(int) string { return "" })
}

func TestTheDefaultFlags(t *testing.T) {
	call, err := invoke(t, newFlags, backend.Request{})
	want := []string{
		"agy", "--output-format=stream-json", "--effort=medium", "--print-timeout=8760h0m0s",
		"--settings=agy-settings.json", "--mode=accept-edits", "--input-format=stream-json",
	}
	if err != nil || !slices.Equal(call.Argv, want) {
		t.Errorf("%q, %v", call.Argv, err)
	}
}

func TestAModelWithATierGetsNoEffort(t *testing.T) {
	call, err := invoke(t, newFlags, backend.Request{Model: "swift-2-low", Effort: "low"})
	if err != nil || strings.Contains(strings.Join(call.Argv, " "), "--effort") {
		t.Errorf("%q, %v", call.Argv, err)
	}
	_, err = invoke(t, newFlags, backend.Request{Model: "swift-2-low", Effort: "high"})
	if err == nil || task.AsProblem(err).Argument != "effort" {
		t.Errorf("another effort than the model's: %v", err)
	}
}

func TestAPromptIsSentWholeAfterTheBriefing(t *testing.T) {
	for size, flags := range map[int][]string{150_000: newFlags, 120_000: nil} {
		for _, prompt := range []string{"/model", "--version", "a \"b\" $c\n\té世", strings.Repeat("x", size)} {
			call, err := invoke(t, flags, backend.Request{Prompt: prompt})
			if err != nil {
				t.Fatal(err)
			}
			var input struct{ Message struct{ Content string } }
			if flags == nil {
				input.Message.Content = call.Argv[slices.Index(call.Argv, "-p")+1]
			} else if err := json.Unmarshal([]byte(call.stdin), &input); err != nil {
				t.Fatal(err)
			}
			sent := input.Message.Content
			if !strings.HasPrefix(sent, "The briefing.") || !strings.HasSuffix(sent, "\n"+prompt) {
				t.Errorf("%.20q was sent as %.200q", prompt, sent)
			}
		}
		_, err := invoke(t, flags, backend.Request{Prompt: strings.Repeat("x", size+45_000)})
		if err == nil || task.AsProblem(err).Argument != "prompt" || !strings.Contains(err.Error(), "bulk in a file") {
			t.Errorf("a prompt that is too long: %v", err)
		}
	}
}
