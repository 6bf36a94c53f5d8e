package tui

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/coppice/coppice/runner/task"
)

func TestRowsShowStateMarksAndCounts(t *testing.T) {
	stray, failed, merged, busy := pending("stray"), pending("failed"), pending("merged"), running("busy")
	stray.ScopeViolationsCount, stray.FilesTouchedCount, stray.TotalTokens, stray.DurationSeconds = new(1), new(3), 12_345, 61
	failed.Status, failed.FinishedReason, failed.Attention = task.Error, task.Cancelled, "error"
	merged.Review, merged.ScopeViolationsCount = task.Merged, new(1)
	withDashboard(t, nil, func(d *dashboard) {
		d.shows("No tasks here yet").press("x", "G", "]", "f", "J").called()
		d.diffs[stray.TaskID] = task.Diff{Conflicts: []task.Path{"a"}}
		d.setTasks(busy, stray, failed, merged).shows("^Coppice  4 tasks · 1 running · 0 queued · 2 to review")
		d.shows(`\n  SC stray: +to review +sh +1m1s +12k +3\n !   failed: +cancelled .*\n     merged: +merged`)
		d.diffs[stray.TaskID] = task.Diff{}
		d.press("r").shows(`\n  S  stray`)
	})
}

func TestWhatCouldNotBeReadOrWorkedOutIsShown(t *testing.T) {
	withDashboard(t, nil, func(d *dashboard) {
		d.forecasts["id-a"], d.unreadable = &task.Forecast{Unknown: true}, []string{"a damaged record"}
		d.setTasks().shows("No task here can be read")
		d.setTasks(pending("a")).shows(`1 to review · 1 unreadable`).shows(`\n   ~ a: `)
	})
}

func TestItFitsAnySizeWideCharactersAndAThousandTasks(t *testing.T) {
	var tasks []task.Summary
	for i := range 1000 {
		tasks = append(tasks, task.Summary{TaskID: fmt.Sprint("id", i), Name: fmt.Sprint("t", i), Status: task.Success})
		tasks[i].Prompt = "日本語の題名はとても長いので途中で切れます 🌳 and so on, and so on"
	}
	withDashboard(t, tasks, func(d *dashboard) {
		d.press("G").shows(`(?s)t999:.*─ id999 `).press("k", "z").shows(`FILES\n +t998:.*\n─`)
		d.press("z").shows("t998:").press("g", "down").shows(`(?s)t0:.*─ id1 `)
		for _, size := range [][2]int{{1, 1}, {20, 4}, {80, 24}, {131, 40}} {
			rows := strings.Split(d.resize(size[0], size[1]).screen(), "\n")
			if len(rows) != size[1] {
				t.Errorf("at %v there are %d rows", size, len(rows))
			}
			for _, row := range rows {
				if ansi.StringWidth(row) > size[0] {
					t.Errorf("at %v this is too wide: %s", size, row)
				}
			}
			column := func(row int, word string) int { return ansi.StringWidth(strings.Split(rows[row], word)[0]) }
			if size[0] >= 80 && column(2, "done") != column(1, "STATE") {
				t.Errorf("the state is not under its header:\n%s", d.screen())
			}
		}
	})
}

func TestTheSelectionStaysOnItsTask(t *testing.T) {
	first, second := running("first"), running("second")
	withDashboard(t, []task.Summary{pending("other"), first}, func(d *dashboard) {
		d.press("/", "nothing").shows("No task matches").press("esc").shows("other")
		d.press("/", "RUN sh").shows("1 match").press("enter").lacks("other")
		first.Status = task.Success
		d.setTasks(second, pending("other"), first).shows(`(?s)2 match.*─ id-first `)
		d.press("x").shows("has ended already").called()
		d.press("k").lacks("first").press("esc").shows("other")
	})
}

func TestAgentsTextCannotDriveTheTerminal(t *testing.T) {
	const hostile = "\x1b[2J\x1b]0;owned\a\u009b1m\u202e"
	bad := pending(hostile)
	bad.TaskID, bad.Prompt, bad.AttentionNote = "id", hostile, hostile
	style := regexp.MustCompile(`\x1b\[[\d;]*m`)
	withDashboard(t, []task.Summary{bad}, func(d *dashboard) {
		diff := addedFiles(1, 1)
		diff.Patch, diff.Warnings, diff.Changes[0].Path = diff.Patch+"+"+hostile, []string{hostile}, hostile
		diff.Changes[0].PatchSize = int64(len(diff.Patch))
		d.diffs["id"], d.merge = diff, task.Merge{Error: hostile, Verify: &task.Verify{OutputTail: hostile}}
		d.write(hostile)
		for _, key := range []string{"c", "esc", "tab", "f", "m", "y"} {
			screen := style.ReplaceAllString(d.press(key).model.View().Content, "")
			if strings.ContainsAny(screen, "\x1b\a\u009b\u202e") || !strings.Contains(screen, "owned") {
				t.Errorf("after %s: %q", key, screen)
			}
		}
	})
}

func TestTheTranscriptFollowsItsEndUnlessScrolledBack(t *testing.T) {
	withDashboard(t, []task.Summary{running("a")}, func(d *dashboard) {
		const prefix = "some words to make it long, line "
		d.write(numbered(prefix, 0, 10_000)).shows("line 9999\nn new")
		d.resize(30, 12).shows(" 9999\nn new").resize(80, 24).shows("line 9999\nn new")
		d.press("K").shows("line 9998\nn new")
		d.write(numbered(prefix, 10_000, 11_000)).shows("line 9998\nn new") // its start has been dropped
		d.press("b", "space", "J").shows("line 9999\nn new")
		d.write("deleted").shows("the task has been deleted")
	})
}

func TestADiffIsShownFileByFile(t *testing.T) {
	withDashboard(t, []task.Summary{pending("a")}, func(d *dashboard) {
		d.press("enter").shows("no changes")
		diff := addedFiles(41, 30)
		diff.ScopeViolations = []task.Path{"f40"}
		diff.ConflictsWith = append(diff.ConflictsWith, task.Clash{Name: "rival", Paths: []task.Path{"f20"}})
		d.diffs["id-a"] = diff
		d.press("r").shows(`abcdef0 · file 1 of 41 · 52%.*\n> out of scope: \[f40\]\n`)
		d.shows(`\n  conflicts with rival: \[f20\]\n  added f0  \+30 -0\n +@@`)
		d.press("space").shows(`(?s)100%.*\+f0 line 29\nJ K`)
		d.press("[").shows(`(?s)file 41 of 41.*\+f40 line 0\n`).press("]").shows("file 1 of")

		d.press("f").shows(`\n {5}added f0  \+30 -0\n {5}added f1 `)
		d.press("space", "space", "space").shows(`(?s)file 41 of 41.*\n  S  added f40`)
		d.press("b", "K", "K", "K").shows(`\n   C added f20`)
		d.press("J", "enter").shows(`(?s)file 22 of 41.*\+f21 line 0`)
		d.press("tab").lacks("file 22")
	})
}

func TestEachFilesPatchIsReadByItself(t *testing.T) {
	diff := &task.Diff{Changes: []task.Change{
		{Status: "type_changed", Path: "link", NewMode: "120000"}, {Status: "renamed", Path: "new", OldPath: "old"},
		{Status: "added", Path: "image"}, {Status: "added", Path: "patch"}, {Status: "added", Path: "long"},
	}}
	for i, patch := range []string{
		"diff --git a/link b/link\n@@ -1 +0,0 @@\n-a\ndiff --git a/link b/link\n@@ -0,0 +1 @@\n+b\n",
		"diff --git a/old b/new\nrename from old\n",
		"diff --git a/image b/image\nGIT binary patch\nxyz\n",
		"diff --git a/patch b/patch\n@@ -0,0 +1 @@\n+diff --git a/x b/x\n",
		"diff --git a/long b/long\n@@ -0,0 +1 @@\n" + strings.Repeat("+", 600_000),
	} {
		diff.Patch, diff.Changes[i].PatchSize = diff.Patch+patch, int64(len(patch))
	}
	diff.Whole = io.NewSectionReader(strings.NewReader(diff.Patch), 0, int64(len(diff.Patch)))
	var got []string
	for i, patch := range diff.Patches() {
		got = append(got, "")
		for _, line := range readPatch(diff.Changes[i], patch) {
			got[i] += line.text + "\n"
		}
	}
	if long := got[4]; !strings.HasPrefix(long, "the last 100039 bytes are not shown") || len(long) > 501_000 {
		t.Errorf("a long patch is shown as %d bytes: %.80q", len(long), long)
	}
	got = got[:4]
	want := []string{
		"type_changed link  +0 -0  mode 120000\n@@ -1 +0,0 @@\n-a\n@@ -0,0 +1 @@\n+b\n", "renamed new  +0 -0  from old\n",
		"added image  +0 -0\nbinary, or not UTF-8\n", "added patch  +0 -0\n@@ -0,0 +1 @@\n+diff --git a/x b/x\n",
	}
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		t.Errorf("got %q", got)
	}
}

func TestEachKeyMakesItsCall(t *testing.T) {
	ref := task.Ref{TaskID: "id-a"}
	withDashboard(t, []task.Summary{pending("a"), running("b")}, func(d *dashboard) {
		d.diffs["id-a"], d.merge = addedFiles(2, 1), task.Merge{Target: "main", Commit: "0123456789"}
		d.press("m").shows("press m again").press("m").shows(`y/n  Merge a into main at abcdef0\? Files: 2`)
		d.press("n").shows("nothing was done").called()
		d.press("m", "Y").shows("merged into main as 0123456$")
		d.called(task.MergeRequest{TaskID: "id-a", Revision: "abcdef0123", Strategy: task.StrategySquash})
		d.merge.Strategy = task.StrategyApply
		d.press("A").shows("y/n  Apply a").press("y").shows("applied to main, uncommitted")
		d.called(task.MergeRequest{TaskID: "id-a", Revision: "abcdef0123", Strategy: task.StrategyApply})
		d.merge.Undone = true
		d.press("u", "y").shows("nothing was taken back").called(task.MergeRequest{TaskID: "id-a", Undo: true})
		d.press("d", "y").shows("discarded$").called(task.DiscardRequest{Ref: ref})
		d.discard = task.Discard{Restored: true, Warnings: []string{"mind this"}}
		d.press("R").shows("^restored · a\n\nmind this").called(task.DiscardRequest{Ref: ref, Restore: true})
		d.press("enter", "a").called(task.WatchRequest{TaskID: "id-a", Acknowledge: true})

		d.press("j", "c", "C", "m", "A", "u", "d").shows("its turn has not ended").called()
		d.press("x", "y").shows("b has ended").called(task.WatchRequest{TaskID: "id-b", Cancel: true})
		d.press("k", "C", "go", "enter").shows("─ started ")
		d.called(task.Request{ContinueTask: "id-a", Sync: true, Prompt: "go", Background: true})
	})
}

func TestAQuestionKeepsTheDiffThatItAsksAbout(t *testing.T) {
	a := pending("a")
	withDashboard(t, []task.Summary{a}, func(d *dashboard) {
		d.diffs["id-a"] = addedFiles(1, 1)
		d.press("m", "m")
		d.diffs["id-a"], a.DurationSeconds = task.Diff{Revision: "later"}, 9
		d.setTasks(a).shows(`\+f0 line 0`).press("y").shows("· later ·")
		d.called(task.MergeRequest{TaskID: "id-a", Revision: "abcdef0123", Strategy: task.StrategySquash})
	})
}

func TestWithAllANewTaskStartsInTheSelectedRepository(t *testing.T) {
	a := pending("a")
	a.Cwd = "/src/shop"
	withScope(t, task.Scope{All: true}, []task.Summary{a}, func(d *dashboard) {
		d.shows(`\[shop\] a`).press("n", "go").shows("New task in shop: go")
		d.press("enter").called(task.Request{Cwd: "/src/shop", Worktree: true, Prompt: "go", Background: true})
	})
}

func TestQuittingWaitsForAMergeUnlessForced(t *testing.T) {
	for _, forced := range []bool{false, true} {
		withDashboard(t, []task.Summary{pending("a")}, func(d *dashboard) {
			d.gate = make(chan struct{})
			d.press("m", "m", "y").shows("(?s)merging +sh.*working…").press("q").shows("quitting when")
			if forced {
				d.press("ctrl+c")
			}
			before := d.quit
			close(d.gate)
			if d.settle(); before != forced || !d.quit {
				t.Errorf("forced %v: quit %v before the merge ended, and %v after", forced, before, d.quit)
			}
		})
	}
}

func TestARefusalWaitsForThePromptAndTakesItsOwnKeys(t *testing.T) {
	withDashboard(t, []task.Summary{pending("a")}, func(d *dashboard) {
		problem := task.Refuse(task.RefusedVerifyFailed, "the check failed").Do(task.ActionSync, "id-a", "to mend it")
		d.merge = task.Merge{Refused: problem.Code, Problem: problem, Verify: &task.Verify{OutputTail: "FAIL"}}
		d.gate = make(chan struct{})
		d.press("m", "m", "y", "q", "n", "rea")
		close(d.gate)
		d.calls = nil
		d.settle().press("dy").shows("New task: ready").press("enter")
		d.shows("^Refused: verify_failed · a\n\nthe check failed; use the key C on id-a to mend it\n\nFAIL\n")
		d.press("d", "y", "enter").shows("─ started ").called(task.Request{Worktree: true, Prompt: "ready", Background: true})
		if d.quit {
			t.Error("it quit")
		}
	})
}

func TestAnErrorIsShownAndLosesNoPrompt(t *testing.T) {
	withDashboard(t, []task.Summary{pending("a")}, func(d *dashboard) {
		d.err = errors.New("out of luck")
		d.press("c", "again", "enter").shows("^That did not work · Continue a\n\nout of luck\n\nPress n or c")
		d.press("enter", "n", "!").shows("New task: again!").press("esc")
		for _, keys := range []string{"a", "uy", "dy", "s"} {
			d.press(keys).shows("^That did not work · a\n\nout of luck").press("esc").lacks("acknowledged|merg(ed|ing)")
		}
		d.err, d.discard = nil, task.Discard{Refused: task.RefusedBusy, Problem: task.Refuse(task.RefusedBusy, "in use")}
		d.press("dy").shows("^Refused: busy · a\n\nin use")
	})
}

func TestATaskThatHasGoneIsNotSaidToBeCancelled(t *testing.T) {
	withDashboard(t, []task.Summary{running("a")}, func(d *dashboard) {
		d.watched.Problem = task.Refuse(task.RefusedNotFound, "no such task")
		d.press("x", "y").shows("^That did not work · a\n\nno such task")
	})
}

func TestNextStepsAreKeysOrElseCommands(t *testing.T) {
	problem := task.Refuse(task.RefusedScope, "no").Give("strategy", "apply", "").Give("allow_scope_violations", "true", "").
		Give("target", "", "").Do(task.ActionDiscard, "", "").Do(task.ActionWait, "id", "first")
	want := "no; apply it with the key A, or pass --allow-scope-violations on the command line, " +
		"or pass --target on the command line, or use the key d on the task, or run `coppice wait id` first"
	if got := describeError(problem); got != want {
		t.Errorf("got %s", got)
	}
}

func TestThePromptCanBeEditedAndLeft(t *testing.T) {
	withDashboard(t, nil, func(d *dashboard) {
		d.press("n", "junk", "ctrl+u", "ho 世x界", "left", "backspace", "home", "?ec", "ctrl+a", "delete", "end", "ctrl+j")
		d.press("one  ", "ctrl+w", "two!", "ctrl+b", "ctrl+b", "right", "ctrl+k").send(tea.PasteMsg{Content: "\t↵"})
		d.shows("New task: echo 世界↵two ↵$").press("esc").shows("n new")
		d.press("n", "enter").called(task.Request{Worktree: true, Prompt: "echo 世界\ntwo\t↵", Background: true})
		d.press("n").send(tea.PasteMsg{Content: strings.Repeat("x", 200) + "end"}).shows("\nNew task: …x+end$")
	})
}

func TestTheHelpListsTheKeysAndScrolls(t *testing.T) {
	withDashboard(t, nil, func(d *dashboard) {
		d.press("?").shows(`(?s)j k +the next or previous task +/ esc .*D +drop.*would conflict.*press enter$`)
		d.resize(80, 10).shows("more:").lacks("would conflict")
		d.press("G").shows("would conflict\npress enter").press("g", "j").lacks("previous task")
		d.press("k").shows("previous task").press("space").lacks("last task").press("q").shows("No tasks")
	})
}

// BenchmarkFrame times one message and the frame after it, with 1,000 tasks.
func BenchmarkFrame(b *testing.B) {
	const line = "a line of an agent's output, of about the usual length, number "
	for name, c := range map[string]struct{ fill, step func(m *model) }{
		"scroll a 100,000-line patch": {
			func(m *model) {
				hunk := strings.NewReader("@@ -0,0 +1 @@\n" + numbered("+"+line, 0, 100_000))
				lines, _ := parseHunks(io.NewSectionReader(hunk, 0, hunk.Size()))
				m.pane.diff = &task.Diff{}
				m.pane.patch.setLines(lines)
			},
			func(m *model) { m.press(tea.KeyPressMsg{Code: 'J', Text: "J"}) },
		},
		"extend a full transcript": {
			func(m *model) { m.pane.addToTranscript(numbered(line, 0, 10_000)) },
			func(m *model) { m.pane.addToTranscript(line + "\n") },
		},
	} {
		b.Run(name, func(b *testing.B) {
			m := newModel(b.Context(), nil, &fakeRunner{}, task.Scope{})
			for i := range 1000 {
				m.list.all = append(m.list.all, task.Overview{Summary: task.Summary{TaskID: fmt.Sprint(i), Prompt: line, Status: task.Success}})
			}
			m.Update(tea.WindowSizeMsg{Width: 120, Height: 40})
			m.Update(func() { c.fill(m) })
			for b.Loop() {
				m.Update(func() { c.step(m) })
				m.View()
			}
		})
	}
}
