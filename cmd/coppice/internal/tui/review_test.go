package tui

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

const twoHunks = "@@ -1,3 +1,3 @@\n one\n-two\n+TWO\n three\n@@ -20,2 +20,3 @@ func\n twenty\n+extra\n last\n"

var edited = task.Change{Status: "modified", Path: "src/f"}

// diffOf returns a diff of one file.
func diffOf(revision string, file task.Change, hunks string, drafts ...task.Comment) task.Diff {
	patch := "diff --git a/f b/f\n--- a/f\n+++ b/f\n" + hunks
	file.PatchSize = int64(len(patch))
	return task.Diff{
		Status: task.Success, Revision: revision, Target: "main", Changes: []task.Change{file}, ChangesCount: 1,
		Patch: patch, Comments: drafts,
	}
}

func withDiff(t *testing.T, diff task.Diff, test func(d *dashboard)) {
	t.Helper()
	withDashboard(t, []task.Summary{pending("a")}, func(d *dashboard) {
		d.diffs["id-a"] = diff
		test(d.press("tab"))
	})
}

// onR1 gives a request the task and the revision that most of these tests show.
func onR1(req task.ReviseRequest) task.ReviseRequest {
	req.TaskID, req.Revision = "id-a", "r1"
	return req
}

func commentOn(path string, side task.Side, line, end int) task.ReviseRequest {
	comment := task.NewComment{Path: path, Side: side, Line: line, EndLine: end, Text: "hm"}
	return onR1(task.ReviseRequest{Comments: []task.NewComment{comment}})
}

func draft(id string, side task.Side, line int, text string) task.Comment {
	return task.Comment{ID: id, Place: task.Place{Path: "src/f", Side: side, Line: line}, Text: text}
}

func TestACommentGoesOnTheRealLines(t *testing.T) {
	awkward := "@@ -7,4 +9,4 @@\n \ta\rb\r\n\n--- dashes\n+" + strings.Repeat("世", 100) + "\n-end\n" +
		"\\ No newline at end of file\n+++ end\n"
	renamed := task.Change{Status: "renamed", Path: "\xff", OldPath: "was"}
	for _, c := range []struct {
		file        task.Change
		hunks, keys string
		want        task.ReviseRequest
	}{
		{edited, twoHunks, "", commentOn("src/f", "", 0, 0)},
		{edited, twoHunks, "JJf", commentOn("src/f", "", 0, 0)},
		{edited, twoHunks, "JJJ", commentOn("src/f", task.OldSide, 2, 0)},
		{edited, twoHunks, "JJvJ", commentOn("src/f", task.OldSide, 1, 2)},
		{edited, twoHunks, "JJvJJvJ", commentOn("src/f", task.NewSide, 3, 0)},
		{edited, twoHunks, "}}JvKKKK", commentOn("src/f", task.NewSide, 2, 20)},
		{edited, twoHunks, "}}}{", commentOn("src/f", task.NewSide, 20, 22)},
		{edited, awkward, "}JJJ", commentOn("src/f", task.OldSide, 9, 0)},
		{edited, awkward, "}JJJJ", commentOn("src/f", task.NewSide, 11, 0)},
		{edited, awkward, "}}", commentOn("src/f", task.NewSide, 12, 0)},
		{renamed, twoHunks, "JJJ", commentOn(`"\xff"`, task.OldSide, 2, 0)},
		{edited, "GIT binary patch\nxyz\n", "", commentOn("src/f", "", 0, 0)},
	} {
		withDiff(t, diffOf("r1", c.file, c.hunks), func(d *dashboard) { d.press(c.keys, "ihm", "enter").called(c.want) })
	}
}

func TestADropAsksAndNamesItsHunkOrFile(t *testing.T) {
	for _, c := range []struct{ hunks, keys, asks, want string }{
		{twoHunks, "", "the whole change to src/f", "src/f"},
		{twoHunks, "JJJ", "the hunk at f:1-3", "src/f:1"},
		{twoHunks, "}}", "the hunk at f:20-22", "src/f:20"},
		{twoHunks, "}}f", "the whole change to src/f", "src/f"},
		{"@@ -1,2 +0,0 @@\n-a\n-b\n", "JJJ", "the hunk at f:1-2", "src/f:1"},
	} {
		withDiff(t, diffOf("r1", edited, c.hunks), func(d *dashboard) {
			d.press(c.keys, "D").shows("y/n  Drop " + c.asks).press("n").called()
			d.press("Dy").called(onR1(task.ReviseRequest{Drop: []string{c.want}}))
		})
	}
}

func TestKeysWithNothingToActOnSaySo(t *testing.T) {
	withDiff(t, task.Diff{Revision: "r1"}, func(d *dashboard) {
		d.press("i").shows("put the cursor on a line").press("D").shows("put the cursor in a hunk")
		d.press("X").shows("put the cursor on a draft").press("S").shows("no draft to send")
		d.press("J}{b", "space", "v", "esc", "fiD", "tab", "F").shows("press F again")
		d.setTasks(running("a")).press("DUS").shows("its turn has not ended").called()
	})
}

func TestDraftsAreShownRemovedAndSent(t *testing.T) {
	gone, elsewhere := draft("c3", task.NewSide, 2, "gone"), draft("c4", task.NewSide, 0, "other file")
	gone.Outdated, elsewhere.Path = true, "other"
	drafts := []task.Comment{
		draft("c1", task.OldSide, 2, "why\x1b[2J\n+forged"), draft("c2", task.NewSide, 0, "file"), gone, elsewhere,
		draft("c5", task.NewSide, 10, "unshown"),
	}
	withDiff(t, diffOf("r1", edited, twoHunks, drafts...), func(d *dashboard) {
		d.resize(80, 40).shows(`(?s)c3 src/f:2 \(outdated\).*other file.*unshown\n  modified src/f[^\n]*\n  ┃ c2 `)
		d.shows(`-two\n +┃ c1 src/f:2 \(old side\)\n +┃ +why�\[2J\n +┃ +\+forged\n +2 \+TWO`).shows(`S send \(5\)`)
		d.press("f").shows("4 drafts").press("f")
		d.diffs["id-a"] = diffOf("r1", edited, twoHunks)
		d.press("}}JJJX").shows(`\n> +2 +-two`).called(onR1(task.ReviseRequest{RemoveComments: []string{"c1"}}))
		d.diffs["id-a"] = diffOf("r1", edited, twoHunks, drafts...)
		d.press("F").shows(`\n> +2 +-two`).called(onR1(task.ReviseRequest{Findings: true}))
		d.press("Uy").shows("all of its target already").called(onR1(task.ReviseRequest{Sync: true}))
		d.press("S").shows("y/n  Send 5 drafts").press("y").shows("sent;").lacks("TWO")
		d.called(onR1(task.ReviseRequest{Send: true, Background: true}))
	})
}

func TestALongDraftWrapsAtWords(t *testing.T) {
	long := draft("c1", task.NewSide, 1, strings.Repeat("wordy ", 15))
	withDiff(t, diffOf("r1", edited, twoHunks, long), func(d *dashboard) { d.shows(`wordy\n +┃ {5}wordy`) })
}

func TestARefusedCommentKeepsItsText(t *testing.T) {
	withDiff(t, diffOf("r1", edited, twoHunks), func(d *dashboard) {
		problem := task.Refuse(task.RefusedBusy, "not now").Do(task.ActionSyncAlone, "id-a", "")
		d.revised = task.Revised{Refused: problem.Code, Problem: problem}
		d.press("ikeep", "enter").shows("^Refused: busy · a\n\nnot now; use the key U on id-a\n\nPress i")
		d.err = errors.New("broken")
		d.press("enter", "i me", "enter").shows("broken").press("enter", "i").shows("Comment on f: keep me$")
	})
}

func TestTheCursorKeepsItsPlaceWhenTheWorkChanges(t *testing.T) {
	withDiff(t, diffOf("r1", edited, twoHunks), func(d *dashboard) {
		d.press("}}JJ").shows(`\n> +21 \+extra`)
		shifted := strings.NewReplacer("-1,3 +1,3", "-20,3 +20,3", "-20,2 +20,3", "-500,2 +500,3").Replace(twoHunks)
		d.diffs["id-a"] = diffOf("r2", edited, shifted)
		d.press("r").shows(`\n> +501 \+extra`).press("tab", "tab").shows(`\n> +501 \+extra`)
		d.diffs["id-a"] = diffOf("r3", edited, strings.Split(shifted, "@@ -500")[0])
		d.press("r").shows(`\n> +22 +22  three`)
		d.diffs["id-a"] = addedFiles(3, 5)
		d.press("r]JJJr").shows(`\n> +2 \+f1 line 1`)
	})
}

func TestEveryRowCanBeReachedAndTheCursorStaysInView(t *testing.T) {
	tall := strings.ReplaceAll(numbered("w", 1000, 1300), "\n", " ")
	hunk := "@@ -0,0 +1,61 @@\n" + numbered("+a", 0, 30) + "+" + tall + "\n" + numbered("+b", 0, 30)
	withDiff(t, diffOf("r1", edited, hunk), func(d *dashboard) {
		d.resize(60, 16)
		patch, cursor := &d.model.pane.patch, regexp.MustCompile(`\n>`)
		for _, key := range []string{"J", "K", "space", "b"} {
			seen := map[int]bool{}
			for range 120 {
				for row := range patch.height {
					seen[patch.top+row] = true
				}
				if !cursor.MatchString(d.press(key).screen()) {
					t.Fatalf("%s lost the cursor:\n%s", key, d.screen())
				}
			}
			if len(seen) != len(patch.rows) {
				t.Errorf("%s showed %d of %d rows", key, len(seen), len(patch.rows))
			}
		}
		d.resize(1, 1).press("J}", "space", "b").resize(80, 24).shows(`\n>`)
	})
}

func TestTheLatestChangesAreLabelledAndCannotBeMergedOrDropped(t *testing.T) {
	old := draft("c1", task.OldSide, 2, "old")
	withDiff(t, diffOf("r1", edited, twoHunks, old), func(d *dashboard) {
		d.press("Sy").calls = nil
		halfDone := diffOf("half", edited, twoHunks)
		halfDone.Status = task.Running
		d.diffs["id-a"] = halfDone
		d.press("tab")
		d.diffs["id-a"] = diffOf("r2", edited, twoHunks, old)
		d.press("rL").shows(`Only what changed since r1\..*\n  ┃ c1 `)
		d.press("D").shows("needs the whole diff").press("}JJi").shows("only in the whole diff").called()
		d.press("m").shows("read the whole diff").lacks("Only what|y/n")

		d.revised, d.diffs["id-a"] = task.Revised{DropTurn: 3, Revision: "r3"}, diffOf("r3", edited, twoHunks)
		d.press("DyL").shows("since r1")
		d.diffs["id-a"] = diffOf("r4", edited, twoHunks)
		d.press("r").shows("since r3").press("L").lacks("Only what")
		d.setTasks(pending("a"), pending("b")).press("Lj").lacks("Only what").press("k").lacks("Only what")
	})
}

func TestTheHistoryFollowsItsTask(t *testing.T) {
	a := running("a")
	withDashboard(t, []task.Summary{a}, func(d *dashboard) {
		addTurn := func() {
			n := len(d.history.Turns) + 1
			prompt := fmt.Sprint("ask ", n, strings.Repeat(" word", 20))
			d.history.Turns = append(d.history.Turns, task.PastTurn{Turn: n, Kind: task.EditTurn, Prompt: prompt})
			a.DurationSeconds++
			d.setTasks(a)
		}
		d.press("h")
		for range 9 {
			addTurn()
		}
		d.shows(`prompt   ask 9 word.*\n {11}word.*\n\ntotal`).press("bbb")
		addTurn()
		d.shows("ask 1 ").lacks("ask 10").press("h").lacks("ask 1")
	})
}
