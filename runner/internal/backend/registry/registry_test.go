package registry

import (
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/policy"
	"github.com/coppice/coppice/runner/task"
)

func TestABadTableIsRefusedByName(t *testing.T) {
	for table, want := range map[string]string{
		"[backends.claude]\nargv = ['x']":                     "use bin and args",
		"[backends.x]\ntype = 'acp'":                          "backends.x: argv must name",
		"[backends.x]\ntype = 'command'":                      "backends.x: argv must name",
		"[backends.x]\ntype = 'acp'\nargv = ['x']\nbin = 'x'": "put both in argv",
		"[backends.x]\ntype = 'robot'":                        "backends.x: type must be one of",
		"[backends.x]\nbin = 'x'":                             "backends.x: type must be one of",
		"[backends.codex]\nbin = './codex'":                   "absolute",
		"[backends.codex]\nmax_parallel = -1":                 "max_parallel",
		"[backends.'a:b']\ntype = 'agy'":                      "colon",
		"default_backend = 'nobody'":                          `default_backend: there is no back end "nobody"`,
	} {
		c := config.Config{File: config.File{DefaultBackend: "agy"}}
		if err := config.Decode([]byte(table), &c.File); err != nil {
			t.Fatal(err)
		}
		if err := Check(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", table, err, want)
		}
	}
}

func TestAnArgumentThatABackEndLacksIsRefusedByName(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	uses := map[string]backend.Request{
		"mode": {Mode: "auto"}, "project": {Project: "p"}, "agent": {Agent: "a"}, "effort": {Effort: "high"},
		"sandbox": {Sandbox: true}, "confine": {Confined: true}, "max_tokens": {MaxTokens: 1},
		"auto_approve": {Policy: policy.Policy{ReadOnly: true, AutoApprove: true}},
	}
	for name, lacking := range map[string]string{
		"claude":   "mode project auto_approve",
		"codex":    "confine mode agent project auto_approve",
		"gemini":   "effort agent sandbox max_tokens auto_approve",
		"opencode": "sandbox project effort auto_approve",
		"agy-acp":  "sandbox agent max_tokens auto_approve",
		ideType:    "effort sandbox confine auto_approve",
	} {
		agent, err := Open(config.Config{}, name, "")
		if err != nil {
			t.Fatal(err)
		}
		for argument := range strings.FieldsSeq(lacking) {
			_, err := agent.Plan(t.Context(), uses[argument])
			if !task.HasCode(err, task.RefusedInvalid) || task.AsProblem(err).Argument != argument ||
				!strings.Contains(err.Error(), name) {
				t.Errorf("%s with %s: %v", name, argument, err)
			}
		}
	}
}
