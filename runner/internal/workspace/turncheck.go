package workspace

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/moby/sys/atomicwriter"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/mkdir"
	"github.com/coppice/coppice/worktree/pool"
	"github.com/coppice/coppice/worktree/snapshot"
)

// A checkNote has the agent's work as a turn's check found it. It is on disk while the check runs, so that whoever
// ends the turn can tell the check's output from that work.
type checkNote struct {
	// Turn counts from 1. It is 0 when no check is running.
	Turn int               `json:"turn"`
	Work snapshot.Mark     `json:"work"`
	Head worktree.CommitID `json:"head,omitempty"`
}

func (w Workspace) checkNoteFile() string { return w.store.File(w.Task().ID, "check.json") }
func (w Workspace) backupDir() string     { return w.store.File(w.Task().ID, "check-backup") }
func (w Workspace) positionDir() string   { return w.store.File(w.Task().ID, "check-position") }

func (w Workspace) saveCheckNote(note checkNote) error {
	return atomicwriter.WriteFile(w.checkNoteFile(), text.JSON(note), 0o600)
}

// Verify runs a check in the task's own folder. What it writes there is no part of the work.
func (w Workspace) Verify(ctx context.Context, command string) (*task.Verify, error) {
	t := w.Task()
	step := shellStep{checkLabel, command, w.Checkout(), t.WorkDir(), t.Turn().Writable}
	if t.Repo == nil {
		return w.shell(ctx, step)
	}
	if err := w.noteWork(ctx); err != nil {
		return nil, err
	}
	ran, err := w.shell(ctx, step)
	return ran, errors.Join(err, w.leaveOutCheckOutput(context.WithoutCancel(ctx)))
}

func (w Workspace) noteWork(ctx context.Context) error {
	found, err := w.checkpointAll(ctx)
	if err != nil {
		return err
	}
	baseline, err := snapshot.OpenBaseline(w.Checkout(), w.baselineDir())
	if err != nil {
		return err
	}
	work := baseline.Mark(ctx, found)
	if w.worktree() != nil {
		if err := baseline.Backup(work, w.backupDir()).Save(); err != nil {
			return err
		}
		if err := w.Checkout().SavePosition(w.positionDir()); err != nil {
			return err
		}
	}
	return w.saveCheckNote(checkNote{Turn: len(w.Task().Turns), Work: work, Head: found.Head})
}

// readCheckNote reports whether a check of this turn has begun, and its output has yet to be left out.
func (w Workspace) readCheckNote() (note checkNote, begun bool, err error) {
	data, err := os.ReadFile(w.checkNoteFile())
	if errors.Is(err, fs.ErrNotExist) {
		return note, false, nil
	} else if err != nil {
		return note, false, err
	}
	err = json.Unmarshal(data, &note)
	return note, err == nil && note.Turn == len(w.Task().Turns), err
}

// workUnderCheck returns the work as the turn's check found it, while that is running.
func (w Workspace) workUnderCheck() (_ snapshot.Snapshot, running bool) {
	if w.Task().Turn().Phase != state.Verifying {
		return snapshot.Snapshot{}, false
	}
	note, running, _ := w.readCheckNote()
	return snapshot.Snapshot{Tree: note.Work.Tree, Head: note.Head}, running
}

// leaveOutCheckOutput takes what the turn's check wrote out of the work, unless that has been done. It may be repeated.
func (w Workspace) leaveOutCheckOutput(ctx context.Context) error {
	note, begun, err := w.readCheckNote()
	if !begun {
		return err
	}
	baseline, err := snapshot.OpenBaseline(w.Checkout(), w.baselineDir())
	if err != nil {
		return err
	}
	leaveOut := w.revertCheck
	if w.worktree() == nil {
		leaveOut = w.carryCheck
	} else if err := w.revertPosition(ctx, note.Head); err != nil {
		return fmt.Errorf("put back HEAD and the index after the check: %w", err)
	}
	now, err := leaveOut(ctx, baseline, note.Work)
	if err != nil {
		return fmt.Errorf("tell the check's files from the work: %w", err)
	}
	if err := baseline.ExtendSince(ctx, note.Work, now); err != nil {
		return err
	}
	if err := w.saveCheckNote(checkNote{}); err != nil {
		return err
	}
	return worktree.RemoveAll(w.positionDir())
}

// revertPosition puts a worktree's HEAD, index and half-done operation back as the check found them. With only the
// files put back, the work would seem to revert the commits that the check had moved to.
func (w Workspace) revertPosition(ctx context.Context, head worktree.CommitID) error {
	moved, err := w.Checkout().RestorePosition(ctx, w.positionDir(), head)
	if moved && err == nil {
		w.Warn("HEAD moved during the check, and was put back")
	}
	return err
}

// revertCheck puts a worktree's files back as the check found them, and returns a snapshot of that. Somebody may have
// edited them meanwhile, so those that it replaces move to the state folder.
func (w Workspace) revertCheck(
	ctx context.Context, baseline *snapshot.Baseline, work snapshot.Mark,
) (now snapshot.Snapshot, err error) {
	output := &checkOutput{space: w}
	defer output.warn()
	if now, err = w.revertTree(ctx, baseline, work, output); err != nil {
		return now, err
	}
	restored, err := baseline.Backup(work, w.backupDir()).Restore(output.take)
	output.paths = append(output.paths, restored...)
	return now, err
}

func (w Workspace) revertTree(
	ctx context.Context, baseline *snapshot.Baseline, work snapshot.Mark, output *checkOutput,
) (now snapshot.Snapshot, err error) {
	// Putting back an ignore file can bring more of the check's files to light.
	const mostRounds = 10
	for range mostRounds {
		if now, err = baseline.SnapshotSince(ctx, work); err != nil {
			return now, err
		}
		reverse, err := w.repo.Changes(ctx, now.Tree, work.Tree)
		if err != nil {
			return now, err
		}
		reverse = slices.DeleteFunc(reverse, func(c worktree.Change) bool { return c.Submodule() || c.WasSubmodule() })
		written := worktree.PathsOf(reverse)
		for _, repo := range baseline.NewRepos(work, now) {
			written = append(written, path.Join(repo, ".git")) // the next round sees its files
		}
		if len(written) == 0 {
			return now, nil
		}
		for _, file := range written {
			if err := output.take(file); err != nil {
				return now, err
			}
		}
		if err := baseline.Write(ctx, work.Tree, reverse); err != nil {
			return now, err
		}
		_ = mkdir.All(w.Task().WorkDir(), 0o777) // it may have held only the check's files
	}
	return now, errors.New("the files keep changing")
}

// A checkOutput is the files that changed during one check, and the folder that they have moved to.
type checkOutput struct {
	space  Workspace
	folder string
	paths  []string
}

// take moves a file out of the worktree, if it is there.
func (o *checkOutput) take(file string) (err error) {
	checkout := o.space.Checkout()
	o.paths = append(o.paths, file)
	if _, missing := checkout.Lstat(file); missing != nil {
		return nil //nolint:nilerr // there is nothing to move
	}
	if o.folder == "" {
		if o.folder, err = os.MkdirTemp(o.space.store.Dir(o.space.Task().ID), "check-output-"); err != nil {
			return err
		}
	}
	return pool.Move(checkout.Abs(file), filepath.Join(o.folder, file))
}

func (o *checkOutput) warn() {
	if len(o.paths) == 0 {
		return
	}
	warning := "these changes came during the check, so they are no part of the work and were taken back: " +
		text.Some(sortedUnion(o.paths))
	if o.folder != "" {
		warning += "; the changed files are in " + o.folder
	}
	o.space.Warn(warning)
}

// carryCheck is revertCheck for the user's own checkout, where their edits cannot be told from the check's. It
// changes no file: those that the agent had not changed count as if they had been so before the turn.
func (w Workspace) carryCheck(
	ctx context.Context, baseline *snapshot.Baseline, work snapshot.Mark,
) (now snapshot.Snapshot, err error) {
	if now, err = baseline.Snapshot(ctx); err != nil || now.Tree == work.Tree {
		return now, err
	}
	before := w.Task().Turn().Before
	changes, err := w.repo.Changes(ctx, work.Tree, now.Tree)
	if err != nil {
		return now, err
	}
	own, err := w.repo.ChangedPaths(ctx, before.Tree, work.Tree)
	if err != nil {
		return now, err
	}
	others := sortedUnion(worktree.ApartFrom(worktree.PathsOf(changes), own))
	if both := worktree.Overlap(worktree.PathsOf(changes), own); len(both) > 0 {
		w.Warn("the agent's files changed again during the check, and stay so: " + text.Some(both))
	}
	if len(others) == 0 {
		return now, nil
	}
	w.Warn("these files changed during the check, so they stay in your checkout but are no part of the work: " +
		text.Some(others))
	changes = slices.DeleteFunc(changes, func(c worktree.Change) bool { return !worktree.Among(others, c.Path) })
	tree, err := w.repo.EditTree(ctx, before.Tree, changes)
	if err != nil {
		return now, err
	}
	return now, w.replaceBefore(ctx, tree)
}

// replaceBefore makes a turn in place count as if it had begun with other files.
func (w Workspace) replaceBefore(ctx context.Context, tree worktree.TreeID) error {
	head, err := w.repo.Resolve(ctx, string(w.Task().Turn().Before.Commit)+"^")
	if err != nil {
		return err
	}
	before, err := w.repo.InternalCommit(ctx, tree, w.Task().ID+": before the turn", head)
	if err != nil {
		return err
	}
	return w.pinAndUpdate(ctx, func(t *state.Task) error {
		t.Turn().Before = before
		return nil
	})
}
