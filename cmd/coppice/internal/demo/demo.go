// Package demo plays a lead agent against the real MCP server, in a scratch repository, with
// shell commands for sub-agents. For the browser it starts a fleet there, with a scripted agent.
// Of Coppice's packages it imports only that agent and runner/task.
package demo

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/coppice/coppice/runner/task"
)

const gitConfig = "[user]\nname = Demo\nemail = demo@example.com\n[init]\ndefaultBranch = main\n"

// homeFiles are the scratch home's. The repository is the folder shop, where notes.txt stays uncommitted.
var homeFiles = map[string]string{
	".config/coppice/config.toml": "default_backend = 'shell'\n[backends.shell]\ntype = 'command'\nargv = ['sh', '-e']\n",
	".gitconfig":                  gitConfig,
	"shop/README.md":              "# Shop\n",
	"shop/src/prices.sh":          "price() {\n\techo 100\n}\n",
	"shop/src/basket.sh":          ". ./src/prices.sh\nprice\n",
	"shop/ci/deploy.sh":           "echo deploying to staging\n",
	"shop/notes.txt":              "my own uncommitted notes\n",
}

// A job is one sub-agent's work, and what must become of it.
type job struct {
	name, scope, script string
	touches             []string
	refused             task.Code
}

var jobs = []job{
	{
		"rename", "src", `for f in src/*.sh; do sed 's/^price/cost/' $f > new; mv new $f; done`,
		[]string{"src/basket.sh", "src/prices.sh"}, "",
	},
	{
		"write-docs", "docs", `mkdir docs; echo 'Run src/basket.sh.' > docs/usage.md`,
		[]string{"docs/usage.md"}, "",
	},
	{
		"stray", "README.md", `echo 'Fast!' >> README.md; echo 'echo deploying to prod' > ci/deploy.sh`,
		[]string{"README.md", "ci/deploy.sh"}, task.RefusedScope,
	},
	{
		"add-tax", "src", `printf '. ./src/prices.sh\necho $(($(price) + 20))\n' > src/basket.sh`,
		[]string{"src/basket.sh"}, task.RefusedConflict,
	},
	{
		"add-receipt", "src", `printf '. ./src/prices.sh\nprice\n' > src/receipt.sh`,
		[]string{"src/receipt.sh"}, task.RefusedVerifyFailed,
	},
}

// check passes for each job alone. But add-receipt calls the function that rename renames.
const check = `for f in src/*.sh; do sh -e $f >/dev/null || exit; done`

// Run narrates the demo on out. It fails if anything goes otherwise than it says.
func Run(ctx context.Context, out io.Writer) error {
	s, err := newScratch(out)
	if err != nil {
		return err
	}
	s.err = setUp(ctx, s)
	s.say("This demo drives the real MCP server in a scratch repository.")
	s.say("Its agents are shell commands, not models, so it needs no account.")
	delegate(ctx, s)
	review(ctx, s)

	s.say("\n5. The branch has what landed, and your uncommitted file is as you left it.")
	s.quote(s.shell(ctx, "git log --format='%h %s'; git status --short"))
	s.expect("status", s.shell(ctx, "git status --short; cat notes.txt"), "?? notes.txt\nmy own uncommitted notes\n")
	if err := s.close(); err != nil {
		return err
	}
	s.say("\nThe scratch folder is deleted. Next: coppice run --help")
	return nil
}

// setUp writes homeFiles, commits the repository and starts the server.
func setUp(ctx context.Context, s *scratch) error {
	if err := s.write(homeFiles); err != nil {
		return err
	}
	if s.shell(ctx, "git init -q && git add README.md src ci && git commit -qm 'Open the shop'"); s.err != nil {
		return s.err
	}
	return s.startServer(ctx)
}

func delegate(ctx context.Context, s *scratch) {
	s.say("\n1. general_task: start %d tasks at once, each in its own worktree.", len(jobs))
	var names []string
	for _, j := range jobs {
		handle := call[task.Handle](ctx, s, "general_task", task.Request{
			Prompt: j.script, Name: j.name, Worktree: true, Background: true,
			Settings: task.Settings{EditScope: []string{j.scope}, Verify: check},
		})
		s.say("   %-12s %s, may edit %s", j.name, handle.TaskID, j.scope)
		names = append(names, j.name)
	}
	s.say("\n2. wait_tasks: each passes its check, and git says what each one touched.")
	for i, t := range call[task.Waited](ctx, s, "wait_tasks", task.WaitRequest{TaskIDs: names}).Tasks {
		s.say("   %-12s %s, touched %v, out of scope %v", t.Name, t.Status, t.FilesTouched, t.ScopeViolations)
		s.expect(t.Name, t.Status, task.Success)
		s.expect(t.Name, t.FilesTouched, jobs[i].touches)
	}
	s.expect("status before any merge", s.shell(ctx, "git status --short"), "?? notes.txt\n")
}

func review(ctx context.Context, s *scratch) {
	s.say("\n3. diff_task: review %s.", jobs[0].name)
	diff := call[task.Diff](ctx, s, "diff_task", task.DiffRequest{TaskID: jobs[0].name})
	s.quote(diff.Patch)
	for _, clash := range diff.ConflictsWith {
		s.say("   forecast: it conflicts with %s in %v", clash.Name, clash.Paths)
	}

	s.say("\n4. merge_task: land each one if the check passes on the merged tree. A refusal changes nothing.")
	for _, j := range jobs {
		merge := call[task.Merge](ctx, s, "merge_task", task.MergeRequest{TaskID: j.name, Message: j.name})
		s.expect(j.name, merge.Refused, j.refused)
		if merge.Merged {
			s.say("   %-12s landed on %s as %.7s", j.name, merge.Target, merge.Commit)
			continue
		}
		cause := fmt.Sprint(merge.Paths)
		if merge.Verify != nil {
			cause = "(it passed alone, but not with rename) " + strings.TrimSpace(merge.Verify.OutputTail)
		}
		s.say("   %-12s refused: %s %s", j.name, merge.Refused, cause)
		discard := call[task.Discard](ctx, s, "discard_task", task.DiscardRequest{Ref: task.Ref{TaskID: j.name}})
		s.say("   %-12s discard_task keeps its work at %s", "", discard.Ref)
	}
}
