//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func next(id string) args { return args{"continue_task": id} }

func fromTurn(number int) args { return args{"from_turn": number} }

// rewind goes back with no agent.
func (w *world) rewind(id string, number int) *task.Result {
	w.t.Helper()
	r := cli[task.Result](w, "rewind", id, "--from-turn", fmt.Sprint(number))
	ended(w.t, &r, task.Success, task.Completed)
	return &r
}

func (c *client) fork(id, script string, more ...args) *task.Result {
	c.t.Helper()
	r := call[task.Result](c, "fork_task", append(more, args{"task_id": id, "prompt": script})...)
	ended(c.t, r, task.Success, task.Completed)
	return r
}

func commitOf(name string) string {
	return fmt.Sprintf("echo %[1]s >%[1]s; git add %[1]s; git commit -qm %[1]s", name)
}

func TestARewindTakesBackFilesCommitsAndRulesAndCanGoForwardAgain(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	w.write("mine", "the user's")
	first := c.work("# The first\n"+commitOf("one")+"; echo loose >loose", args{"branch": "job", "edit_scope": []string{"one", "loose"}})
	id, folder := first.TaskID, w.in(first.Cwd)
	failed := c.run("# The second\n"+commitOf("two")+"; git branch side; rm loose; exit 1", next(id), args{"edit_scope": []string{"."}, "verify": "test -e two"})
	same(t, "the second turn", failed.Status, task.Error)
	folder.write("by-hand", "precious")
	contains(t, "a later turn", c.refusal("general_task", next(id), fromTurn(3), args{"prompt": "true"}), "from_turn", "last turn")
	contains(t, "no task", c.refusal("general_task", fromTurn(1), args{"prompt": "true"}), "continue_task")

	back := w.rewind(id, 1)
	same(t, "the files", back.FilesTouched, paths("loose", "one"))
	same(t, "outside_changes", back.OutsideChanges, nil)
	same(t, "the folder", folder.sh("git log -1 --format=%s; git branch --show-current; git status --short"), "one\njob\n?? loose\n?? mine")
	same(t, "the user's copy of the branch", w.sh("git log --format=%s main..job"), "one")
	contains(t, "the warnings", lines(back.Warnings), "changed after its last turn", "remains-")
	same(t, "what was set aside", folder.sh("git show side:two $(git for-each-ref --format='%(refname):by-hand' 'refs/heads/remains-*')"), "two\nprecious")
	contains(t, "the turn that was rewound past", c.diff(id, args{"turn": 2}).Patch, "+two")

	same(t, "a rewind to a failure exits with", w.coppice("rewind", id, "--from-turn=2").code, 1)
	same(t, "forward", c.wait(id).FilesTouched, paths("one", "two"))
	same(t, "the branch", w.sh("git log --format=%s main..job"), "two\none")
	w.refusesMerge(c, id, nil, task.RefusedUnfinished)
	c.discard(id)
	contains(t, "a discarded task", w.coppice("rewind", id, "--from-turn=0").stderr, "is discarded", "coppice restore")
	same(t, "its review", c.wait(id).Review, task.Discarded)
	c.discard(id, args{"restore": true})
	w.sh("coppice gc")
	same(t, "the start", w.rewind(id, 0).FilesTouched, paths())
	same(t, "the branch", w.sh("git log --format=%s main..job"), "")

	again := c.work("# The third\necho more >>loose; echo x >stray", next(id), fromTurn(1))
	same(t, "the scope", again.ScopeViolations, paths("stray"))
	c.land(id, args{"strategy": "merge", "allow_scope_violations": true})
	history := w.sh("git log --format=%B --name-only")
	contains(t, "the history", history, "# The first", "- # The third")
	lacks(t, "the history", history, "two", "second", "Rewind", "by-hand", "mine")
	same(t, "what landed", w.read("loose"), "loose\nmore\n")
}

func TestARewindStopsAtWorkThatHasLanded(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	id := c.work("echo 1 >one").TaskID
	c.land(id)
	c.work("echo 2 >two", next(id))
	contains(t, "the refusal", c.refusal("general_task", next(id), fromTurn(0), args{"prompt": "true"}), "has landed", "undo")
	same(t, "what is pending", c.diff(id).ChangesCount, 1)
	same(t, "back to the landing", w.rewind(id, 1).Review, task.Merged)
	same(t, "a fork of what has landed", c.fork(id, "echo 3 >>one", fromTurn(1)).FilesTouched, paths("one"))

	c.merge(id, args{"undo": true})
	same(t, "a turn from before the undo", w.rewind(id, 2).FilesTouched, paths("one", "two"))
	same(t, "the start", w.rewind(id, 0).FilesTouched, paths())

	h := c.hold("true", forever, next(id))
	contains(t, "the refusal", c.refusal("general_task", next(h.TaskID), fromTurn(1), args{"prompt": "true"}), "still running")
}

func TestARewindTakesBackASyncAndWhatTheAgentMerged(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	id := c.work("echo task >a.txt").TaskID
	w.sh("echo user >a.txt; echo new >new; git add -A; git commit -qm moved")
	c.work("true", next(id), args{"sync": true})
	w.refusesMerge(c, id, nil, task.RefusedConflict, "a.txt")
	c.work("git checkout -q -f --detach main; echo both >a.txt", next(id))

	r := c.work("cat a.txt; ls new 2>/dev/null || echo absent", next(id), fromTurn(1))
	same(t, "before the sync", fmt.Sprint(r.Response, r.FilesTouched), "task\nabsent[a.txt]")
	w.rewind(id, 2)
	w.refusesMerge(c, id, nil, task.RefusedConflict, "a.txt")
	r = c.work("grep -c '^<<<' a.txt; echo resolved >a.txt", next(id), fromTurn(1), args{"sync": true})
	same(t, "a sync after the rewind", fmt.Sprint(r.Response, r.FilesTouched), "1[a.txt]")
	same(t, "what the agent took in", w.rewind(id, 3).FilesTouched, paths("a.txt"))
	c.land(id)
	same(t, "what landed", w.sh("cat a.txt new"), "both\nnew")
}

func TestARewindKeepsWhatATurnLeftOutsideItsFiles(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	w.sh("git init -q ../lib; git -C ../lib commit -q --allow-empty -m lib; git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm lib")
	first := c.work("git rm -q --cached src/b.txt; echo b.txt >>.gitignore")
	id, folder := first.TaskID, w.in(first.Cwd)
	c.work("git add -f src/b.txt; git bisect start; echo 2 >two", next(id))
	w.rewind(id, 1)
	same(t, "a file that it stopped tracking", folder.sh("cat src/b.txt; git ls-files src"), "b\nsrc/a.txt")
	same(t, "the files", w.rewind(id, 2).FilesTouched, paths(".gitignore", "two"))
	contains(t, "a half-done operation", w.refusesMerge(c, id, nil, task.RefusedUnfinished).Error, "bisect")

	c.work("git -C lib commit -q --allow-empty -m later", next(id))
	contains(t, "the refusal", c.refusal("general_task", next(id), fromTurn(1), args{"prompt": "true"}), "submodule", "lib")
}

func TestWorkOnATasksOwnBranchCanBeRewoundToAndForked(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	id := c.work(commitOf("one"), args{"branch": "job"}).TaskID
	c.work(commitOf("two"), next(id))
	w.rewind(id, 1)
	c.land(id, args{"strategy": "branch"})
	same(t, "the branch", w.sh("git log --format=%s main..job"), "one")
	c.work(commitOf("three"), next(id))
	c.work(commitOf("four"), next(id), fromTurn(1))
	c.land(id, args{"strategy": "branch"})
	same(t, "the branch", w.sh("git log --format=%s main..job"), "four\none")

	fork := c.fork(id, "echo 5 >five")
	c.land(fork.TaskID)
	same(t, "what the fork landed", w.sh("git diff --name-only main^ main"), "five\nfour\none")
}

func TestARewindKeepsIgnoredFilesAndLetsNoneBecomeWork(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	w.sh("echo '*.out' >>.gitignore; git add .gitignore; git commit -qm rules")
	first := c.work("echo 1 >one; echo early >early.out")
	c.work("echo /later >>.gitignore; mkdir later; echo late >later/file; git init -q nested; echo x >nested/x", next(first.TaskID))
	r := w.rewind(first.TaskID, 1)
	same(t, "the files", fmt.Sprint(r.FilesTouched, r.IgnoredTouched), "[one] [early.out]")
	contains(t, "the warnings", lines(r.Warnings), "not taken back", "early.out", "have no place", "later", "nested")
	same(t, "what was set aside", w.sh("cd $COPPICE_HOME/records/"+first.TaskID+"/found-*; cat later/file nested/x"), "late\nx")
}

func TestARewindMindsTheTasksThatWereBuiltOnIt(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	call[task.Waited](c, "batch_tasks", args{"tasks": []args{
		{"name": "base", "prompt": "echo 1 >one"}, {"name": "top", "prompt": "echo 2 >two", "depends_on": []string{"base"}},
	}})
	fork := c.fork("top", "echo 3 >three")
	same(t, "a dependant's fork", fork.FilesTouched, paths("three", "two"))
	w.refusesMerge(c, fork.TaskID, nil, task.RefusedDependency)
	contains(t, "the warnings", lines(w.rewind("base", 0).Warnings), "(top) was built on work")
	w.rewind("base", 1)
	w.sh("echo 1 >one; git add one; git commit -qm 'by hand'")
	c.land("top")
	contains(t, "the refusal", c.refusal("general_task", next("base"), fromTurn(0), args{"prompt": "true"}), "(top) has landed")
	same(t, "the fork after a sync", c.work("true", next(fork.TaskID), args{"sync": true}).FilesTouched, paths("three"))
}

func TestARewindInPlaceSparesTheUsersEdits(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.run("seq 20 >list").TaskID
	c.run("echo 2 >two; { echo top; cat list; } >new; mv new list", next(id))
	w.sh("echo between >>list")
	c.run("echo 3 >three", next(id))
	w.sh("echo edited >two")
	before := w.fingerprint()
	contains(t, "the refusal", c.refusal("general_task", next(id), fromTurn(1), args{"prompt": "true"}), "from_turn", "two")
	same(t, "the checkout", w.fingerprint(), before)

	w.sh("echo 2 >two; echo after >mine")
	r := c.run("git status --short; head -1 list; tail -1 list", next(id), fromTurn(1))
	same(t, "the checkout", fmt.Sprint(r.Response, r.FilesTouched), "?? list\n?? mine\n1\nbetween[list]")
	patch := c.diff(id, args{"turn": 2}).Patch
	contains(t, "the second turn", patch, "+top")
	lacks(t, "the second turn", patch, "three")
	contains(t, "forward", c.refusal("general_task", next(id), fromTurn(2), args{"prompt": "true"}), "cannot go forward")
	c.run("echo 5 >five", next(id))
	same(t, "a turn after one that was taken out", w.rewind(id, 4).FilesTouched, paths("list"))
	contains(t, "a fork", c.refusal("fork_task", args{"task_id": id, "prompt": "true"}), "ran in place")
}

func TestAForkHasItsSourcesWorkAndOutlivesIt(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	w.sh("echo uncommitted >>src/a.txt; echo mine >mine")
	source := c.work("# The source\n"+commitOf("one")+"; echo loose >loose", args{"branch": "job", "verify": "test -e one"})
	id := source.TaskID
	c.work(commitOf("two"), next(id))
	wait, open := w.gate()
	c.hold("echo 3 >three", wait, next(id))
	contains(t, "a running turn", c.refusal("fork_task", fromTurn(3), args{"task_id": id, "prompt": "true"}), "has not ended")

	latest := cli[task.Result](w, "fork", id, "pwd; echo x >"+source.Cwd+"/own")
	same(t, "the last turn that has ended", latest.FilesTouched, paths("loose", "one", "own", "two"))
	same(t, "where it ran", latest.Response, latest.Cwd)
	early := c.fork(id, "# The fork\ncat mine; "+commitOf("other"), fromTurn(1), args{"name": "early"})
	same(t, "an earlier turn", fmt.Sprint(early.Response, early.FilesTouched, early.Verify.Passed), "mine[loose one other] true")
	open()
	same(t, "the source", c.wait(id).FilesTouched, paths("loose", "one", "three", "two"))
	same(t, "its branch", w.sh("git log --format=%s main..job"), "two\none")

	c.discard(id)
	c.discard("early")
	w.awaitRest()
	w.sh("git branch -D job; rm -r $COPPICE_HOME/records/" + id + "; git for-each-ref --format='delete %(refname)' refs/coppice | git update-ref --stdin")
	w.sh("find $COPPICE_HOME -path '*/objects/*' -exec touch -t 200001010000 {} +; git reflog expire --expire=now --all; coppice gc; git gc -q --prune=now")
	c.discard("early", args{"restore": true})
	same(t, "its own start", c.fork("early", "true", fromTurn(0)).FilesTouched, paths("loose", "one"))
	c.land("early", args{"strategy": "merge"})
	same(t, "what landed", w.sh("git diff --name-only HEAD^ HEAD"), "loose\none\nother")
	contains(t, "the history", w.sh("git log -1 --format=%B"), "# The source", "- # The fork")
	same(t, "the commits", w.sh("git log --format=%s HEAD^..HEAD^2"), "# The source\nother\none")
	same(t, "the user's own", w.sh("git status --short"), " M src/a.txt\n?? mine")
}

func TestANewConversationGetsTheTrueHistory(t *testing.T) {
	w := newWorld(t, "COPPICE_BACKEND=agy")
	c := w.serve()
	first := c.work("Think of aubergine in " + w.path("docs") + "\n@say The answer is basil.")
	c.work("Think of celery", next(first.TaskID))
	same(t, "the conversation of the last turn", w.rewind(first.TaskID, 2).ConversationID, first.ConversationID)
	w.rewind(first.TaskID, 1)
	r := c.work("Think of dill", next(first.TaskID))
	contains(t, "the warnings", lines(r.Warnings), "starts a new one from the prompts and answers")
	contains(t, "the prompt", w.lastAgyCall().Prompt, "aubergine", "The answer to it:\nThe answer is basil.", "dill")
	lacks(t, "the prompt", w.lastAgyCall().Prompt, "celery", "Rewind")

	fork := c.fork(first.TaskID, "Think of endive")
	w.sh("rm " + first.TranscriptFile)
	c.work("Think of fennel", next(fork.TaskID), fromTurn(0))
	prompt := w.lastAgyCall().Prompt
	contains(t, "a fork's prompt", prompt, "aubergine in "+fork.Cwd+"/docs", "basil", "dill", "fennel")
	lacks(t, "a fork's prompt", prompt, "celery", "endive", first.Cwd)
	same(t, "how often it has each turn", strings.Count(prompt, "aubergine"), 1)
}

func TestARewindThatNeverHappenedLeavesTheCheckAndTheScope(t *testing.T) {
	w := newWorld(t, "COPPICE_MAX_PARALLEL=1")
	c := w.serve()
	id := c.work("touch x").TaskID
	c.run("touch bad", next(id), args{"verify": "test ! -e bad", "edit_scope": []string{"x"}})
	busy := c.hold("true", forever, isolated)
	c.start("true", next(id), fromTurn(1))
	same(t, "the violations", c.cancel(id).ScopeViolations, paths("bad"))
	c.cancel(busy.TaskID)
	r := c.run("true", next(id))
	ended(t, r, task.Error, task.VerifyFailed)
	same(t, "the violations", r.ScopeViolations, paths("bad"))
}

func TestARewindSavesEditsBetweenTurnsAndHidesNoFailure(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	first := c.run("touch one; false", isolated)
	w.in(first.Cwd).write("notes", "precious")
	c.work("rm notes", next(first.TaskID))
	out := w.coppice("rewind", first.TaskID, "--from-turn=1")
	same(t, "the exit status", out.code, 1)
	r := c.wait(first.TaskID)
	ended(t, r, task.Error, task.Crashed)
	contains(t, "the warnings", lines(r.Warnings), "between two of the later turns", r.Worktree.Branches[0])
	same(t, "what was saved", w.in(r.Cwd).sh("git show "+r.Worktree.Branches[0]+":notes"), "precious")

	question := call[task.Result](c, "explore_task", onAgy, args{"prompt": "@say Hello."})
	w.coppice("rewind", question.TaskID, "--from-turn=0", "@write stray x")
	same(t, "a read-only task wrote", w.has("stray"), false)
}

func TestAForkLandsWhatItChangedOfItsSourcesWork(t *testing.T) {
	takesLong(t)
	for name, later := range map[string]string{"as forked": "true", "after more work": "echo more >other"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c := w.serve()
			source := c.work("echo bad >bad; echo v1 >edited; echo 1 >kept; echo 1 >other")
			w.in(source.Cwd).write("by-hand", "mine")
			fork := c.fork(source.TaskID, "rm bad; echo v2 >edited; test -e by-hand")
			ended(t, fork, task.Success, task.Completed)
			c.work(later, next(source.TaskID))
			c.merge(source.TaskID)
			contains(t, "the forecast", fmt.Sprint(c.diff(fork.TaskID).Conflicts), "bad edited")
			contains(t, "the refusal", w.coppice("merge", fork.TaskID).stderr, "inherited", "bad, edited")
			same(t, "its work after a sync", c.work("true", next(fork.TaskID), args{"sync": true}).FilesTouched, paths("bad", "edited"))
			c.merge(fork.TaskID)
			same(t, "the target", w.sh("test ! -e bad; cat edited kept"), "v2\n1")
		})
	}
}

func TestANewConversationHasTheAnswersToEarlierQuestions(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.start("@ask Which store?", onAgy, isolated, withAsk).TaskID
	c.decide(id, c.nextRequest(id, task.RequestQuestion, "Which store?"), task.Allow, "A ledger.")
	c.wait(id)
	call[task.Handle](c, "fork_task", args{"task_id": id, "prompt": "Go on."}) // the stand-in asks again
	contains(t, "the fork's prompt", w.lastAgyCall().Prompt, "Which store?\nThey answered:\nA ledger.")
}
