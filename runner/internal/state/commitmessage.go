package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/text"
)

// CommitMessage returns the default message of a commit: Subject, and a list of the other edits that are pending.
func (t *Task) CommitMessage() string {
	const listed = 10
	subject := t.Subject()
	var others []string
	for _, turn := range t.pendingEdits() {
		if item := "- " + turn.title(); !turn.Sync && turn.title() != subject && !slices.Contains(others, item) {
			others = append(others, item)
		}
	}
	if len(others) > listed {
		others = append(others[:listed], fmt.Sprintf("- and %d more", len(others)-listed))
	}
	return strings.TrimSpace(subject + "\n\n" + strings.Join(others, "\n"))
}

// Subject returns the first line of the prompt that began the work. Once some work has landed, it is that of the
// latest turn that changed files, where a turn that began with a sync is the last choice.
func (t *Task) Subject() string {
	asked := slices.DeleteFunc(append(t.inheritedEdits(), t.TurnsTo(len(t.Turns))...), func(turn *Turn) bool {
		return turn.ReadOnly
	})
	if len(asked) > 0 && len(t.Worktree.ActiveLandings()) == 0 {
		return asked[0].title()
	}
	edits := t.pendingEdits()
	for _, turn := range slices.Backward(edits) {
		if !turn.Sync {
			return turn.title()
		}
	}
	if len(edits) > 0 {
		return edits[len(edits)-1].title()
	}
	if len(asked) > 0 {
		return asked[len(asked)-1].title()
	}
	return t.lastAskedToEdit().title()
}

func (t *Task) pendingEdits() []*Turn { return t.editsTo(len(t.Turns), t.Worktree.ActiveLandings()) }

// editsTo returns the editing turns up to one that changed files, since all the work last landed. Where a landing
// does not say which turns it had, only the latest counts.
func (t *Task) editsTo(number int, landings []Landing) (edits []*Turn) {
	landed, unknown := 0, false
	for _, l := range landings {
		landed, unknown = max(landed, l.TurnsLanded), l.TurnsLanded == 0
	}
	if landed == 0 {
		edits = t.inheritedEdits()
	}
	for _, n := range t.HistoryTo(number) {
		if turn := t.Turns[n-1]; n > landed && !turn.ReadOnly && turn.Before.Tree != turn.After.Tree {
			edits = append(edits, turn)
		}
	}
	if unknown {
		return edits[max(0, len(edits)-1):]
	}
	return edits
}

// inheritedEdits returns a turn for each title that a fork has from its source.
func (t *Task) inheritedEdits() (edits []*Turn) {
	for _, title := range t.Source().Titles {
		edits = append(edits, &Turn{Prompt: title})
	}
	return edits
}

func (turn *Turn) title() string {
	line, _, _ := strings.Cut(strings.TrimSpace(turn.Prompt), "\n")
	return text.Line(line, 72)
}

// CommitMessageSince returns a commit's message for what has changed since the task had so many turns.
func (t *Task) CommitMessageSince(turns int) string {
	var titles []string
	for _, n := range t.AncestryOf(len(t.Turns)) {
		if turn := t.Turns[n-1]; n > turns && turn.Before.Tree != turn.After.Tree && !slices.Contains(titles, turn.title()) {
			titles = append(titles, turn.title())
		}
	}
	if len(titles) <= 1 {
		return cmp.Or(strings.Join(titles, ""), "Revise: "+t.Subject())
	}
	return titles[0] + "\n\n- " + strings.Join(titles[1:], "\n- ")
}
