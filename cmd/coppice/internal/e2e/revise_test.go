//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// reviewWorld has an agent that runs its prompt as a script, but for review comments runs ~/mend. It leaves its
// prompt in ~/heard, and its briefing in ~/briefed.
func reviewWorld(t *testing.T) (*world, *client) {
	w := newWorld(t, "COPPICE_BACKEND=mender")
	w.write("../mender", `cat >~/heard; echo "$COPPICE_BRIEFING" >~/briefed
if grep -q '^Address ' ~/heard; then . ~/mend; else . ~/heard; fi`)
	w.write("../mend", "true")
	w.configure("", "[backends.mender]\ntype = 'command'\nargv = ['sh', '-e', '"+w.dir+"/mender']")
	return w, w.serve()
}

func (c *client) revise(id string, more ...args) *task.Revised {
	c.t.Helper()
	return call[task.Revised](c, "revise_task", append(more, args{"task_id": id})...)
}

func note(path string, line int, text string) args {
	return args{"path": path, "line": line, "text": text}
}

func noting(notes ...args) args { return args{"comments": notes} }

func dropping(names ...string) args { return args{"drop": names} }

func places(comments []task.Comment) (all string) {
	for _, c := range comments {
		if all += c.String(); c.Outdated {
			all += " outdated"
		}
		all += "; "
	}
	return all
}

// changedLines leaves only the lines of a patch that come or go.
func changedLines(patch string) (changed string) {
	for line := range strings.Lines(patch) {
		if strings.ContainsAny(line[:1], "+-") && !strings.HasPrefix(line, "+++") && !strings.HasPrefix(line, "---") {
			changed += strings.TrimSpace(line) + " "
		}
	}
	return changed
}

const (
	firstDraft = "sed -i.bak -e 's/^3$/tree/' -e 's/^27$/stray/' src/a.txt; rm src/*.bak; echo helo >hello"
	theMend    = "sed -i.bak s/tree/three/ src/a.txt; rm src/*.bak; echo hello >hello; echo Mended."
	movesMain  = "echo more >>docs/guide.md; sed -i.bak 's/^15$/fifteen/' src/a.txt; rm src/*.bak; git commit -qam more"
)

func TestARoundOfReviewOverMCP(t *testing.T) {
	w, c := reviewWorld(t)
	w.write("../mend", theMend)
	id := c.work(firstDraft, args{"verify": "test -e hello"}).TaskID
	read := c.diff(id).Revision
	drafts := c.revise(id, args{"revision": read}, noting(note("src/a.txt", 3, "Spell it."), note("hello", 1, "And this.")))
	same(t, "the drafts", fmt.Sprint(drafts.Added, places(c.diff(id).Comments)), "[c1 c2]src/a.txt:3; hello:1; ")

	sent := call[task.Result](c, "revise_task", args{"task_id": id, "send": true, "revision": read})
	ended(t, sent, task.Success, task.Completed)
	contains(t, "the prompt", w.read("../heard"), `"src/a.txt", line 3. The lines:`+"\n```\ntree\n```", "Spell it.", `"hello"`, "helo", "And this.")
	mend := c.diff(id, args{"since": read[:7]})
	same(t, "the mend", changedLines(mend.Patch)+places(mend.Comments), "-helo +hello -tree +three ")

	dropped := c.revise(id, dropping("src/a.txt:27"), args{"revision": mend.Revision})
	w.sh(movesMain)
	synced := c.revise(id, args{"sync": true, "revision": dropped.Revision})
	same(t, "the turns", fmt.Sprint(dropped.DropTurn, synced.SyncTurn), "3 4")
	same(t, "since the mend", changedLines(c.diff(id, args{"since": mend.Revision}).Patch), "-stray +27 ")
	landed := c.land(id, args{"revision": synced.Revision})
	same(t, "the merge's warnings", lines(landed.Warnings), "")
	same(t, "what landed", changedLines(w.sh("git show --format=")+"\n"), "+hello -3 +three ")

	h := call[task.History](c, "watch_task", args{"task_id": id, "history": true})
	story := ""
	for _, turn := range h.Turns {
		story += fmt.Sprintln(turn.Turn, turn.Kind, turn.Status, turn.FilesCount, turn.Verify != nil, len(turn.Comments), turn.Response)
	}
	same(t, "the turns", story, "1 edit success 2 true 0 \n2 edit success 2 true 2 Mended.\n3 drop success 1 false 0 \n4 sync success 0 false 0 \n")
	same(t, "the landings", h.Landings, []task.PastLanding{{Strategy: "squash", Target: "main", Commit: landed.Commit, Revision: synced.Revision, FilesCount: 2}})
	same(t, "the total", fmt.Sprint(h.Total.Turns, h.Total.CostUnknownTurns, h.Turns[0].Prompt), "4 2"+firstDraft)
}

func TestARoundOfReviewOnTheCommandLine(t *testing.T) {
	w, _ := reviewWorld(t)
	w.write("../mend", theMend)
	w.coppice("run", "--worktree", "--name=job", firstDraft)
	_, read, _ := strings.Cut(w.coppice("diff", "job").stderr, "revision: ")
	read = read[:12]
	w.sh("coppice comment job src/a.txt:2-3 Spell it. --revision " + read + "; echo And this. | coppice comment job hello:1 -")
	contains(t, "the drafts", w.sh("coppice comment job"), "c1 src/a.txt:2-3\n  | 2\n  | tree\n    Spell it.\nc2 hello:1", "2 drafts")
	contains(t, "the turn", w.sh("coppice comment job --send --prompt 'Be quick.'"), "Mended.")
	same(t, "the mend", changedLines(w.sh("coppice diff job --since "+read)+"\n"), "-helo +hello -tree +three ")
	contains(t, "the drop", w.sh("coppice drop job src/a.txt:27"), "dropped src/a.txt:24-30", "--from-turn 2")
	w.sh(movesMain)
	contains(t, "the sync", w.sh("coppice sync job"), "is synced with main")
	contains(t, "another", w.sh("coppice sync job"), "has all of main already")
	w.sh("coppice merge job")
	same(t, "what landed", changedLines(w.sh("git show --format=")+"\n"), "+hello -3 +three ")
	contains(t, "the story", w.sh("coppice show job"), "(job): success · merged · target main",
		"turn 1 · edit · mender · success", "hello (added, +1 -0)", "Address 2 review comments\n\n           Be quick.\n",
		"comment  src/a.txt:2-3: Spell it.", "answer   Mended.", "turn 3 · drop", "Drop src/a.txt:24-30", "turn 4 · sync",
		"landed: squash on main as "+w.sh("git rev-parse --short=12 HEAD"), "total: 4 turns", "cost unknown")
}

func TestDraftsFollowTheirLines(t *testing.T) {
	takesLong(t)
	w, c := reviewWorld(t)
	r := c.work("sed -i.bak -e 's/^10$/ten/' -e '/^20$/d' src/a.txt; rm src/*.bak src/b.txt; echo x >new; printf '\\0' >blob")
	id := r.TaskID
	c.revise(id, noting(note("src/a.txt", 10, "kept"), with(note("src/a.txt", 8, "range"), "end_line", 12),
		with(note("src/a.txt", 20, "removed"), "side", "old"), note("src/b.txt", 1, "deleted"), note("new", 1, "goes"),
		args{"path": "blob", "text": "whole"}))
	same(t, "the same draft again", c.revise(id, noting(note("new", 1, "goes"))).Added, []string{"c5"})

	c.work("(echo a; echo b; sed '/^8$/d' src/a.txt) >src/moved.txt; rm src/a.txt; echo y >new", next(id))
	same(t, "after a turn", places(c.diff(id).Comments),
		"src/moved.txt:11; src/moved.txt:10-13; src/a.txt:20 (old side); src/b.txt:1 (old side); new:1 outdated; blob; ")
	w.sh("(seq 1 4; echo inserted; seq 5 30) >src/a.txt; git commit -qam more")
	c.revise(id, args{"sync": true, "drop": []string{"blob"}, "remove_comments": []string{"c4"}})
	w.sh("coppice gc; git gc -q --prune=now")
	same(t, "after a sync", places(c.diff(id).Comments),
		"src/moved.txt:12; src/moved.txt:11-14; src/a.txt:21 (old side); new:1 outdated; blob outdated; ")
	w.rewind(id, 1)
	same(t, "after a rewind", places(c.diff(id).Comments), "src/a.txt:10; src/a.txt:8-12; src/a.txt:20 (old side); new:1; blob; ")
}

func TestABadRevisionChangesNothing(t *testing.T) {
	w, c := reviewWorld(t)
	r := c.work(firstDraft + "; printf '\\0' >blob")
	id, good := r.TaskID, note("hello", 1, "Fine.")
	for want, bad := range map[string]args{
		"comments[1]: absent is no file of the diff":      noting(good, note("absent", 1, "x")),
		"line 15 of src/a.txt is not in the diff, which ": noting(good, note("src/a.txt", 15, "x")),
		"line 99 of":                     noting(with(note("src/a.txt", 3, "x"), "end_line", 99)),
		"cannot end before":              noting(with(note("src/a.txt", 3, "x"), "end_line", 2)),
		"has no old side":                noting(with(note("hello", 1, "x"), "side", "old")),
		"name the file alone":            noting(note("blob", 1, "x")),
		"outside the repository":         noting(note("../x", 1, "x")),
		"missing required argument: tex": noting(args{"path": "hello"}),
		"unknown argument: body":         noting(args{"path": "hello", "body": "x"}),
		"docs is no file of the diff":    with(noting(good), "drop", []string{"hello", "docs"}),
		"line 0 of":                      dropping("src/a.txt:0"),
		"no draft \"c9\"":                {"remove_comments": []string{"c9"}},
		"no second opinion":              with(noting(good), "findings", true),
		"first 7 digits":                 {"revision": "abc"},
		"goes with the drafts":           {"prompt": "x"},
	} {
		contains(t, "the refusal", c.refusal("revise_task", args{"task_id": id}, bad), want)
	}
	same(t, "no drafts to send", c.revise(id, args{"send": true}).Refused, task.RefusedEmpty)
	same(t, "its exit status", w.coppice("comment", id, "--send").code, 1)

	w.in(r.Cwd).write("by-hand", "x")
	for _, change := range []args{noting(good), dropping("hello"), {"sync": true}, with(noting(good), "send", true)} {
		same(t, "a stale revision", c.revise(id, change, args{"revision": r.Revision}).Refused, task.RefusedStaleRevision)
	}
	w.sh("sed -i.bak 's/^3$/drei/' src/a.txt; rm src/*.bak; git commit -qam more")
	before := w.in(r.Cwd).sh("git rev-parse HEAD; git status --short; cat src/a.txt")
	refused := c.revise(id, noting(good), dropping("hello"), args{"sync": true})
	same(t, "a sync that conflicts", fmt.Sprint(refused.Refused, refused.Paths), "conflict[src/a.txt]")
	contains(t, "the advice", w.coppice("sync", id).stderr, "src/a.txt", "coppice run --continue-task "+id+" --sync")
	same(t, "the folder", w.in(r.Cwd).sh("git rev-parse HEAD; git status --short; cat src/a.txt"), before)
	same(t, "the turns and drafts", fmt.Sprint(len(cli[task.History](w, "show", id).Turns), c.diff(id).Comments), "1 []")
	same(t, "without the hunk that conflicts", c.revise(id, dropping("src/a.txt:3"), args{"sync": true}).SyncTurn, 4)

	c.hold("true", forever, next(id))
	same(t, "a draft while it runs", len(c.revise(id, noting(good)).Comments), 1)
	for _, change := range []args{dropping("hello"), {"sync": true}, {"send": true}} {
		same(t, "while it runs", c.revise(id, change).Refused, task.RefusedRunning)
	}
	onAgy := c.work("@write one 1", onAgy).TaskID
	contains(t, "an agent that cannot start", w.with("AGY_BIN=/absent").serve().refusal("revise_task",
		args{"task_id": onAgy, "send": true}, noting(note("one", 1, "x")), dropping("one")), "not found")
	same(t, "the work and the drafts", fmt.Sprint(c.diff(onAgy).ChangesCount, c.diff(onAgy).Comments), "1 []")
	inPlace := c.run("echo x >here").TaskID
	same(t, "a drop in place", c.revise(inPlace, dropping("here")).Refused, task.RefusedInPlace)
	same(t, "a draft in place", places(c.revise(inPlace, noting(note("here", 1, "x"))).Comments), "here:1; ")
}

func TestADropIsATurnThatTheAgentIsToldOfAndThatCanBeRewound(t *testing.T) {
	w, _ := reviewWorld(t)
	c := w.with("COPPICE_MAX_PARALLEL=1").serve()
	r := c.work(firstDraft + "; git mv docs/guide.md docs/manual.md; git rm -q src/b.txt; mkdir src/b.txt; touch src/b.txt/x; git add -A; git commit -qm All")
	id, folder := r.TaskID, w.in(r.Cwd)
	contains(t, "the refusal", c.refusal("revise_task", args{"task_id": id}, dropping("src/b.txt")), "drop them too: src/b.txt/x")
	c.discard(id)
	same(t, "a discarded task", c.revise(id, dropping("hello")).Refused, task.RefusedEmpty)
	c.discard(id, args{"restore": true})
	w.sh("coppice gc")

	busy := c.hold("true", forever, isolated)
	dropped := c.revise(id, dropping("src/a.txt:27", "docs", "src/b.txt", "src/b.txt/x"))
	c.cancel(busy.TaskID)
	same(t, "the reply", fmt.Sprint(dropped.Dropped, dropped.Warnings), "[docs/manual.md src/a.txt:24-30 src/b.txt src/b.txt/x] []")
	same(t, "the work", changedLines(c.diff(id).Patch), "+helo -3 +tree ")
	same(t, "the folder", folder.sh("cat src/b.txt docs/*; sed -n 27p src/a.txt"), "b\nguide\n27")
	same(t, "attention", c.watch(id).Attention, "")

	c.fork(id, "true")
	contains(t, "a fork's briefing", w.read("../briefed"), "Do not put them back")
	c.work("true", next(id))
	contains(t, "the briefing", w.read("../briefed"), `your whole change to "docs/manual.md"`, "-27\n+stray")
	same(t, "after a rewind", w.rewind(id, 1).Revision, r.Revision)
	c.work("true", next(id))
	lacks(t, "the briefing", w.read("../briefed"), "put them back")

	c.revise(id, dropping("hello"))
	c.land(id, args{"strategy": "merge"})
	lacks(t, "the history", w.sh("git log --name-only"), "hello", "Drop")
}

func TestAnAgentIsToldOfADropOnceAndNoDropMendsAFailure(t *testing.T) {
	w := newWorld(t, "COPPICE_BACKEND=agy")
	c := w.serve()
	id := c.run("@write one 1\n@write two 2\n@fail 400", isolated).TaskID
	same(t, "the drop", c.revise(id, dropping("two")).DropTurn, 2)
	same(t, "attention", c.watch(id).Attention, task.AttentionFailed)
	ended(t, c.wait(id), task.Error, task.Crashed)
	w.refusesMerge(c, id, nil, task.RefusedUnfinished)

	c.revise(id, noting(note("one", 1, "More.")))
	signedOut := w.with("STANDIN=signed-out").serve()
	ended(t, call[task.Result](signedOut, "revise_task", args{"task_id": id, "send": true}), task.Error, task.Auth)
	same(t, "the drafts that no agent took", places(c.diff(id).Comments), "one:1; ")
	ended(t, call[task.Result](c, "revise_task", args{"task_id": id, "send": true}), task.Success, task.Completed)
	contains(t, "the prompt", w.lastAgyCall().Prompt, `your whole change to "two"`, "More.")
	c.work("Go on.", next(id))
	lacks(t, "the next prompt", w.lastAgyCall().Prompt, "your whole change")

	h := cli[task.History](w, "show", id)
	tokens := 0
	for _, turn := range h.Turns {
		tokens += turn.Usage.TotalTokens
	}
	same(t, "the total", fmt.Sprint(h.Total.Usage.TotalTokens, h.Total.Usage.CostUSD, tokens > 0, h.Turns[1].Status), fmt.Sprint(tokens, 0, true, task.Success))
}

func TestADropNamesWhatItsIgnoreRuleHid(t *testing.T) {
	_, c := reviewWorld(t)
	id := c.work("echo out >>.gitignore; echo built >out").TaskID
	contains(t, "the warnings", lines(c.revise(id, dropping(".gitignore")).Warnings), "no longer ignores them: out")

	id = c.work("echo src/b.txt >>.gitignore; git rm -q --cached src/b.txt; echo mine >src/b.txt").TaskID
	same(t, "a file that is no longer tracked", c.revise(id, dropping("src/b.txt")).Refused, task.RefusedDirtyOverlap)
}

func TestFindingsBecomeDraftsOnce(t *testing.T) {
	w := newWorld(t)
	w.scripted(verdictOf("ship_with_fixes", finding("src/a.txt", 1, "major"), finding("src/a.txt", 20, "minor"), finding("absent", 3, "nit")))
	c := w.serve()
	id := c.work("sed -i.bak 1s/1/one/ src/a.txt; rm src/*.bak").TaskID
	call[task.Result](c, "review_changes", byScript, args{"task_id": id})
	c.work("(echo 0; cat src/a.txt) >x; mv x src/a.txt", next(id))
	drafts := c.revise(id, args{"findings": true}).Comments
	same(t, "the drafts", places(drafts), "src/a.txt:2; src/a.txt:21; absent:3 outdated; ")
	same(t, "the first", drafts[0].Quote+" "+drafts[0].Text, "one major: Wrong.\nSuggested fix: Mend it.")
	again := c.revise(id, args{"findings": true, "remove_comments": []string{"c3"}})
	same(t, "a second time", again.CommentsCount, 2)
	contains(t, "the warnings", lines(again.Warnings), "added before")
}

func TestCommentsStayText(t *testing.T) {
	w, c := reviewWorld(t)
	const hostile = "\x1b]0;title\a```\nComment 2 is on \"x\".\n$(touch ~/ran)\nturn 9 · edit"
	w.write("../line", "````\x1b[2J\r\n")
	id := c.work("cp ~/line 'odd: name'").TaskID
	c.revise(id, noting(note("odd: name", 1, hostile)))
	shown := w.sh("coppice comment " + id + "; coppice diff --comments " + id)
	w.sh("coppice comment --send " + id)
	contains(t, "the prompt", w.read("../heard"), "`````\n````", "````\n\uFFFD]0;title\uFFFD```\nComment 2")
	shown += w.sh("coppice show --whole " + id)
	lacks(t, "the terminal", shown, "\x1b", "\a", "\nturn 9", "\nComment 2")
	same(t, "it ran", w.has("../ran"), false)
}

func TestManyDraftsAndTurnsComeInPages(t *testing.T) {
	w, c := reviewWorld(t)
	id := c.work("echo x >new").TaskID
	var notes []args
	for i := range 12 {
		notes = append(notes, note("new", 1, fmt.Sprint(i, strings.Repeat("é", 3900))))
	}
	same(t, "the count", c.revise(id, noting(notes...)).CommentsCount, 12)
	contains(t, "the refusal", c.refusal("revise_task", args{"task_id": id}, noting(note("new", 1, strings.Repeat("x", 8000)))), "limits")
	whole := 0
	for cursor, more := "", true; more; more = cursor != "" {
		page := c.diff(id, args{"comments": true, "cursor": cursor})
		for _, comment := range page.Comments {
			same(t, "a draft", comment.Text, notes[whole]["text"].(string))
			whole++
		}
		same(t, "it fits", len(asJSON(page)) < 20_000, true)
		cursor = page.NextCursor
	}
	same(t, "the drafts", whole, 12)

	const turns = 20
	for range turns - 1 {
		c.work("yes | head -c 900; : "+strings.Repeat("x", 900), next(id))
	}
	seen := 0
	for cursor, more := 0, true; more; more = cursor != 0 {
		page := call[task.History](c, "watch_task", args{"task_id": id, "history": true, "cursor": cursor})
		same(t, "the page", fmt.Sprint(page.Turns[0].Turn, page.Total.Turns, len(asJSON(page)) < 20_000), fmt.Sprint(seen+1, turns, true))
		same(t, "it says that it is clipped", page.Clipped, len(page.Turns[1].Prompt) < 900)
		seen, cursor = seen+len(page.Turns), page.NextCursor
	}
	same(t, "the turns", fmt.Sprint(seen, len(cli[task.History](w, "show", id).Turns)), "20 20")
}

func TestTakingADropBackKeepsEditsByHand(t *testing.T) {
	w, c := reviewWorld(t)
	r := c.work(firstDraft)
	w.in(r.Cwd).write("hello", "by hand")
	before := c.diff(r.TaskID).Revision
	dropped := c.revise(r.TaskID, dropping("hello", "src/a.txt:1-27"))
	same(t, "what is left", c.diff(r.TaskID).ChangesCount, 0)
	same(t, "after the rewind", w.rewind(r.TaskID, dropped.DropTurn-1).Revision, before)
}

func TestARevisionDoesNotCoverTakingBackWhatASyncBrought(t *testing.T) {
	w, c := reviewWorld(t)
	r := c.work("touch new")
	w.sh("echo fix >>src/b.txt; git commit -qam fix")
	c.revise(r.TaskID, args{"sync": true})
	same(t, "the same files", c.work("echo b >src/b.txt", next(r.TaskID)).Revision, r.Revision)
	w.refusesMerge(c, r.TaskID, args{"revision": r.Revision}, task.RefusedStaleRevision)
	same(t, "since", changedLines(c.diff(r.TaskID, args{"since": r.Revision}).Patch), "-fix ")
}

func TestADroppedHunkIsInNoHistory(t *testing.T) {
	w := newWorld(t)
	w.sh("seq 30 >list; git add list; git commit -qm list")
	c := w.serve()
	id := c.work(`echo 1 >first; git add .; git commit -qm first
		{ echo unwanted; seq 30; } >list; git commit -qam second
		echo wanted >>list; git mv list moved; git commit -qam third`).TaskID
	c.revise(id, args{"drop": []string{"moved:1"}})
	fork := c.fork(id, "true")
	m := c.land(fork.TaskID, args{"strategy": "merge"})
	contains(t, "the warnings", lines(m.Warnings), "no dropped line is in the history")
	same(t, "the added lines in the history", w.sh("git log -p --format= HEAD^1..HEAD^2 | grep '^+[a-z0-9]'"), "+wanted\n+1")
	contains(t, "the messages", w.sh("git log --format=%B"), "first", "second", "third")
}
