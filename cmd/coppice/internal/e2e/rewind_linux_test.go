//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestContractRewindsAndForks(t *testing.T) {
	takesLong(t)
	contract(t, []string{"antigravity-ide"}, func(t *testing.T, s subject) {
		// A model that has only the words cannot edit, so its turns are questions, and only the CLI can rewind them.
		first := s.explore("Think of aubergine.\n@say Noted with basil.")
		s.explore("Think of celery.", args{"continue_task": first.TaskID, "worktree": false})
		s.rewind(first.TaskID, 1)
		again := s.explore("Think of dill.", args{"continue_task": first.TaskID, "worktree": false})
		ended(t, again, task.Success, task.Completed)
		copies := !strings.Contains(lines(again.Warnings), "starts a new one")
		same(t, "the conversation is copied", copies, s.name == "claude" || s.name == "codex")
		same(t, "it is a new one", again.ConversationID != first.ConversationID, true)
		seen := func() string {
			if s.model == nil {
				return s.lastAgyCall().Prompt
			}
			return s.model.lastRequest()
		}
		contains(t, "what the model saw", seen(), "aubergine", "Noted with basil", "dill")
		lacks(t, "what the model saw", seen(), "celery")
		if slices.Contains(toolless, s.name) {
			return
		}

		fork := s.c.fork(first.TaskID, "@run mkdir made\n@write made/new x", fromTurn(2))
		same(t, "the fork's files", fork.FilesTouched, paths("made/new"))
		contains(t, "what the model saw", seen(), "aubergine", "celery")
		lacks(t, "what the model saw", seen(), "dill")
		same(t, "the source's folder has it", s.has(first.Cwd+"/made"), false)
		if !copies {
			return
		}

		retrying := args{"verify": "test -e $HOME/once || { touch $HOME/once; false; }", "verify_retries": 1}
		s.c.work("Think of endive.", next(first.TaskID), fromTurn(1), retrying)
		contains(t, "what a retry saw", seen(), "aubergine", "endive", "This check failed")
		s.sh("rm -rf ~/.claude/projects ~/.codex/sessions ~/.codex/*.sqlite*")
		lost := s.c.fork(first.TaskID, "Think of fennel.")
		contains(t, "the warnings", lines(lost.Warnings), "conversation is lost")
		contains(t, "what the model saw", seen(), "aubergine", "endive", "fennel")
	})
}

func TestARewindThatIsCutShortLeavesOneTimeOrTheOther(t *testing.T) {
	w := newWorld(t, "COPPICE_MAX_PARALLEL=1")
	c := w.serve()
	id := c.work("echo 1 >one").TaskID
	c.work("echo 2 >two", next(id))
	busy := c.hold("true", forever, isolated)
	c.start("true", next(id), fromTurn(1))
	same(t, "cancelled in the queue", c.cancel(id).FilesTouched, paths("one", "two"))
	c.cancel(busy.TaskID)

	w.write(".git/hooks/post-checkout", "#!/bin/sh\nrm "+w.path(".git/hooks/post-checkout")+"\ntouch $HOME/making\n"+forever)
	w.sh("chmod +x .git/hooks/post-checkout")
	c.start("true", next(id), fromTurn(1))
	eventually(t, "the folder is being made again", func() bool { return w.has("../making") })
	for _, p := range w.processes() {
		if p.role == "supervisor" && p.task == id {
			_ = syscall.Kill(p.pid, syscall.SIGKILL)
		}
	}
	lost := c.wait(id)
	same(t, "killed half way", fmt.Sprint(lost.FinishedReason, lost.FilesTouched), "lost[one]")
	same(t, "the next turn", c.work("ls one two 2>/dev/null || true", next(id)).Response, "one")
	same(t, "forward", w.rewind(id, 2).FilesTouched, paths("one", "two"))
}
