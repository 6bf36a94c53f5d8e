package state

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// point stands for a commit whose tree holds so many files.
func point(files int) worktree.Point {
	return worktree.Point{Commit: worktree.CommitID(fmt.Sprint("commit ", files)), Tree: worktree.TreeID(fmt.Sprint("tree ", files))}
}

func must(t rapid.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func newTask(t rapid.TB) *Task {
	s := &Task{ID: "task_1", Repo: &worktree.Repo{}, Worktree: &Worktree{Folder: Absent}}
	must(t, s.Worktree.SetBase(point(0), point(0), nil))
	return s
}

func openFolder(t rapid.TB, s *Task) {
	if s.Worktree.Folder == Absent {
		must(t, s.BeginFolder(), s.CompleteFolder(s.Worktree.Base, nil), s.ReturnFiles())
	}
}

// startTurn takes a turn as far as its agent.
func startTurn(t rapid.TB, s *Task, turn *Turn) {
	must(t, s.AddTurn(turn), s.Prepare(time.Now()))
	openFolder(t, s)
	turn.Before, turn.SessionOpened = s.Worktree.Work, true
	must(t, s.Run())
}

func endTurn(t rapid.TB, s *Task, found Capture, reason task.Reason) {
	s.Turn().After = found.Work
	must(t, s.Audit(), s.Capture(found), s.End(&task.Result{FinishedReason: reason, Answer: &task.Answer{}}))
}

func TestReviewFollowsTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newTask(t)
		// The model: the task has made so many files, and each landing took the first so many.
		files, landings, ignored, discarded := 0, []int{0}, false, false
		landed := func() int { return landings[len(landings)-1] }
		want := func() task.Review {
			switch {
			case discarded:
				return task.Discarded
			case files > landed(), ignored && len(landings) == 1:
				return task.Pending
			case len(landings) > 1:
				return task.Merged
			}
			return task.NoReview
		}
		turn := func(t *rapid.T) {
			startTurn(t, s, &Turn{})
			if s.Review() != task.Pending {
				t.Fatalf("%s during an editing turn", s.Review())
			}
			files += rapid.IntRange(0, 2).Draw(t, "new files")
			ignored, discarded = rapid.Bool().Draw(t, "ignored output") || ignored, false
			endTurn(t, s, Capture{Work: point(files), IgnoredOutput: ignored}, task.Completed)
		}
		removeFolder := func(t *rapid.T) {
			if ignored && s.Worktree.Folder.Made() {
				must(t, s.KeepFiles([]task.Path{"run.log"}, nil))
			}
			must(t, s.RemoveFolder())
		}
		turn(t)
		t.Repeat(map[string]func(*rapid.T){
			"turn": turn,
			"question": func(t *rapid.T) {
				startTurn(t, s, &Turn{ReadOnly: true})
				if s.Review() != want() {
					t.Fatalf("%s during a question, want %s", s.Review(), want())
				}
				endTurn(t, s, Capture{Work: point(files), IgnoredOutput: ignored}, task.Completed)
			},
			"merge, in whole or in part": func(t *rapid.T) {
				if discarded || files == landed() {
					t.Skip()
				}
				upTo := rapid.IntRange(landed()+1, files).Draw(t, "up to")
				must(t, s.Land(Landing{BaseBefore: point(landed()), BaseAfter: point(upTo)}))
				landings = append(landings, upTo)
			},
			"undo": func(t *rapid.T) {
				if len(landings) == 1 {
					t.Skip()
				}
				from := landed()
				landings, discarded = landings[:len(landings)-1], false
				must(t, s.Land(Landing{Undo: true, BaseBefore: point(from), BaseAfter: point(landed())}))
			},
			"discard": func(t *rapid.T) {
				removeFolder(t)
				must(t, s.Discard())
				discarded = want() != task.Merged
			},
			"restore": func(t *rapid.T) {
				openFolder(t, s)
				must(t, s.Restore())
				discarded = false
			},
			"gc": removeFolder,
			"": func(t *rapid.T) {
				must(t, s.Validate())
				if w := s.Worktree; s.Review() != want() || w.Work != point(files) || w.PendingBase != point(landed()) {
					t.Fatalf("%s from %v to %v, want %s from %d to %d", s.Review(), w.PendingBase, w.Work, want(), landed(), files)
				}
			},
		})
	})
}

// checkTransitions tries each transition from each state. One that is illegal must change nothing.
func checkTransitions[State comparable](t *testing.T, states []State, in func(State) *Task, transitions map[string]transition[State]) {
	for name, transition := range transitions {
		for _, from := range states {
			s := in(from)
			err := transition.apply(s)
			if legal := slices.Contains(transition.from, from); legal != (err == nil) {
				t.Errorf("%s from %v: %v", name, from, err)
			} else if !legal && (!errors.Is(err, ErrIllegal) || !reflect.DeepEqual(s, in(from))) {
				t.Errorf("%s from %v is refused with %v, or changes the task", name, from, err)
			}
		}
	}
}

type transition[State any] struct {
	apply func(*Task) error
	from  []State
}

func TestATurnMovesOnlyAlongItsPhases(t *testing.T) {
	in := func(phase Phase) *Task {
		s := newTask(t)
		s.Turns = []*Turn{{Phase: phase, Fallbacks: []Fallback{{}}, Settings: task.Settings{Fallback: []string{"b"}}}}
		return s
	}
	checkTransitions(t, []Phase{Queued, Preparing, Running, Verifying, Auditing, Ended}, in, map[string]transition[Phase]{
		"Prepare":   {func(s *Task) error { return s.Prepare(time.Now()) }, []Phase{Queued}},
		"BeginSync": {func(s *Task) error { return s.BeginSync(Sync{}) }, []Phase{Preparing}},
		"Run":       {(*Task).Run, []Phase{Preparing, Verifying}},
		"HandOver":  {(*Task).HandOver, []Phase{Running}},
		"Verify":    {(*Task).Verify, []Phase{Running}},
		"Audit":     {(*Task).Audit, []Phase{Queued, Preparing, Running, Verifying, Auditing}},
		"End":       {func(s *Task) error { return s.End(&task.Result{Answer: &task.Answer{}}) }, []Phase{Auditing}},
		"AddTurn":   {func(s *Task) error { return s.AddTurn(&Turn{}) }, []Phase{Ended}},
		"Land":      {func(s *Task) error { return s.Land(Landing{BaseBefore: point(0)}) }, []Phase{Ended}},
		"Discard":   {(*Task).Discard, []Phase{Ended}},

		"Land from another base": {func(s *Task) error { return s.Land(Landing{BaseBefore: point(1)}) }, nil},
		"an undo of nothing":     {func(s *Task) error { return s.Land(Landing{Undo: true, BaseBefore: point(0)}) }, nil},
	})
}

func TestAFolderMovesOnlyAlongItsStates(t *testing.T) {
	in := func(folder Folder) *Task {
		s := newTask(t)
		s.Worktree.Folder, s.Turns = folder, []*Turn{{Phase: Ended}}
		return s
	}
	checkTransitions(t, []Folder{Absent, Creating, Ready, Syncing}, in, map[string]transition[Folder]{
		"BeginFolder":    {(*Task).BeginFolder, []Folder{Absent}},
		"CompleteFolder": {func(s *Task) error { return s.CompleteFolder(point(1), nil) }, []Folder{Creating}},
		"Capture":        {func(s *Task) error { return s.Capture(Capture{Work: point(1)}) }, []Folder{Ready}},
		"CompleteSync":   {(*Task).CompleteSync, []Folder{Syncing}},
		"KeepFiles":      {func(s *Task) error { return s.KeepFiles([]task.Path{"a"}, nil) }, []Folder{Ready, Syncing}},
		"RemoveFolder":   {(*Task).RemoveFolder, []Folder{Absent, Creating, Ready, Syncing}},
		"Discard":        {(*Task).Discard, []Folder{Absent}},
		"Restore":        {(*Task).Restore, []Folder{Ready}},
	})
}

func TestWorkThatNoTreeShowsKeepsAMergedTaskPending(t *testing.T) {
	for name, end := range map[string]func(*Task){
		"a nested repository": func(s *Task) { endTurn(t, s, Capture{Work: point(1), DirtyRepos: []task.Path{"lib"}}, task.Completed) },
		"an orphaned commit": func(s *Task) {
			endTurn(t, s, Capture{Work: point(1), OrphanedCommits: []worktree.CommitID{"c"}}, task.Completed)
		},
		"no audit": func(s *Task) {
			must(t, s.Audit(), s.End(&task.Result{FinishedReason: task.AuditFailed, Answer: &task.Answer{}}))
		},
	} {
		s := newTask(t)
		startTurn(t, s, &Turn{})
		endTurn(t, s, Capture{Work: point(1)}, task.Completed)
		must(t, s.Land(Landing{BaseBefore: point(0), BaseAfter: point(1)}))
		startTurn(t, s, &Turn{})
		if end(s); s.Review() != task.Pending {
			t.Errorf("with %s it is %s", name, s.Review())
		}
	}
}

func TestNewFilesEndADiscard(t *testing.T) {
	s := newTask(t)
	startTurn(t, s, &Turn{})
	endTurn(t, s, Capture{Work: point(1)}, task.Completed)
	must(t, s.RemoveFolder(), s.Discard())
	openFolder(t, s)
	if must(t, s.Capture(Capture{Work: point(2)})); s.Review() != task.Pending {
		t.Errorf("it is %s, so the new files would expire", s.Review())
	}
}

func TestAQuestionSaysNothingAboutTheWork(t *testing.T) {
	s := newTask(t)
	question := func() {
		startTurn(t, s, &Turn{ReadOnly: true, Prompt: "Why?", Writable: []string{"/b"}, Settings: task.Settings{EditScope: []string{"."}}})
		endTurn(t, s, Capture{Work: s.Worktree.Work}, task.Completed)
	}
	question()
	edit := &Turn{Prompt: "Edit\nin detail", Protect: []string{"ci"}, Settings: task.Settings{EditScope: []string{"src"}, Verify: "make"}}
	startTurn(t, s, edit)
	endTurn(t, s, Capture{Work: point(1)}, task.VerifyFailed)
	question()
	want := Rules{Scope: []string{"src"}, Protect: []string{"ci"}, Check: "make"}
	if !reflect.DeepEqual(s.Rules(), want) || s.Subject() != "Edit" || s.LastEditTurn() != edit {
		t.Errorf("rules %+v, subject %q, outcome of %q", s.Rules(), s.Subject(), s.LastEditTurn().Prompt)
	}
}

func TestAQuestionDoesNotStandInForAnEditThatNeverRan(t *testing.T) {
	s := newTask(t)
	must(t, s.AddTurn(&Turn{}), s.Audit(), s.End(&task.Result{FinishedReason: task.Skipped, Answer: &task.Answer{}}))
	startTurn(t, s, &Turn{ReadOnly: true})
	endTurn(t, s, Capture{Work: s.Worktree.Work}, task.Completed)
	if reason := s.LastEditTurn().Result.FinishedReason; reason != task.Skipped {
		t.Errorf("the work counts as %s", reason)
	}
}
