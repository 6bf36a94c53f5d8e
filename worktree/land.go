package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/git"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// After one of these errors, a landing is worth another try.
var (
	ErrMoved  = errors.New("the branch has moved")
	ErrEdited = git.ErrEdited
	ErrLocked = git.ErrLocked
)

// Obstacles returns what is on disk where changes would add a file. git would silently overwrite an ignored file
// there.
func (r Repo) Obstacles(changes []Change) (obstacles []string) {
	leaving := pathset.Set{}
	for _, c := range changes {
		leaving[c.Path] = c.Status == 'D'
	}
	note := func(path string) {
		if !leaving[path] {
			obstacles = append(obstacles, path)
		}
	}
	for _, c := range changes {
		// A file that replaces a submodule would wipe the submodule's folder.
		if c.Status != 'A' && (c.Status != 'T' || !c.WasSubmodule()) {
			continue
		}
		for parent := range pathset.Ancestors(c.Path) {
			if info, err := r.Lstat(parent); err == nil && !info.IsDir() {
				note(parent)
			}
		}
		if info, err := r.Lstat(c.Path); err != nil || c.Submodule() && info.IsDir() {
			continue
		}
		_ = filepath.WalkDir(r.Abs(c.Path), func(file string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.IsDir() {
				note(filepath.ToSlash(file[len(r.Root)+1:]))
			}
			return nil
		})
	}
	return pathset.Union(obstacles)
}

// An AdvanceRequest is one move of a branch, with the Reason for its reflog.
type AdvanceRequest struct {
	Branch   string
	From, To Point
	Reason   string
	// Untouched lists files that enter or leave only the index, and stay on disk as they are.
	Untouched []string
}

// Advance moves a branch, and with it the files and index of r, which must be what CheckoutOf returned for the
// branch. Unrelated edits stay as they are. The files go through the checkout's stage, which the caller settles.
func (r Repo) Advance(ctx context.Context, req AdvanceRequest) error {
	s := r.Stage(r.StageName())
	return s.advance(ctx, req, func() error {
		to, err := r.TakePaths(ctx, TakeRequest{Into: req.To.Tree, From: req.From.Tree, Paths: req.Untouched})
		if err != nil {
			return err
		}
		return s.Write(ctx, WriteRequest{From: req.From.Tree, To: to, Index: r.Git(), Sparse: true})
	})
}

// Advance is the rest of a Repo.Advance that was killed, once its files are in place.
func (s *Stage) Advance(ctx context.Context, req AdvanceRequest) error {
	return s.advance(ctx, req, func() error { return nil })
}

func (s *Stage) advance(ctx context.Context, req AdvanceRequest, writeFiles func() error) error {
	r, branch, from, to := s.repo, req.Branch, req.From, req.To
	session, err := r.waitingForRefs().Start(ctx, "update-ref", "-m", req.Reason, "--stdin")
	if err != nil {
		return err
	}
	defer func() { _ = session.Close() }()
	// To git, all zeros is a branch that does not exist.
	none := CommitID(strings.Repeat("0", len(to.Tree)))
	// A prepared transaction holds the branch's lock while the files change, and
	// is dropped if this process dies.
	update := fmt.Sprintf("update refs/heads/%s %s %s\n", branch, cmp.Or(to.Commit, none), cmp.Or(from.Commit, none))
	if _, err := session.Ask("start\n" + update + "prepare\n"); err != nil {
		return err
	}
	if _, err := session.Ask(""); err != nil { // the answer to prepare
		if tip, _ := r.Tip(ctx, branch); tip.Commit != from.Commit {
			return ErrMoved
		}
		return git.Classify(err)
	}
	commit := func() error {
		_, err := session.Ask("commit\n")
		return err
	}
	if r.Root == "" {
		return commit()
	}
	if own, err := r.Branch(ctx); err != nil || own != branch {
		return errors.Join(ErrMoved, err)
	}
	if err := writeFiles(); err != nil {
		return err
	}
	return s.moveIndex(ctx, req, commit)
}

// moveIndex brings the index in line with the files, and then calls commit to move the branch.
func (s *Stage) moveIndex(ctx context.Context, req AdvanceRequest, commit func() error) (err error) {
	r, earlier := s.repo, filepath.Join(s.dir, "earlier-index")
	_ = os.Remove(earlier)
	_ = os.Link(r.IndexFile(), earlier) // without it, Unstage does the job, given disk space
	// git notes in the index each tree that it can read, so it must not see the archive's.
	err = r.Direct().Config("index.sparse=false").
		RunWhenUnlocked(ctx, "read-tree", "-m", "-i", string(req.From.Tree), string(req.To.Tree))
	if err != nil {
		return err
	}
	err = s.SkipSparse(ctx)
	written := disk.StampOf(r.IndexFile())
	if err == nil {
		err = commit()
	}
	if err == nil {
		r.Git().Refresh(ctx)
	} else if tip, tipErr := r.Tip(ctx, req.Branch); tipErr == nil && tip.Commit == req.From.Commit {
		r.restoreIndex(earlier, written)
	}
	return err
}

// restoreIndex puts an earlier index back under git's lock, unless somebody else has written the present one.
func (r Repo) restoreIndex(earlier string, written disk.Stamp) {
	lock := r.IndexFile() + ".lock"
	if os.Link(earlier, lock) != nil {
		return
	}
	if disk.StampOf(r.IndexFile()) != written || os.Rename(lock, r.IndexFile()) != nil {
		_ = os.Remove(lock)
	}
}

// Unstage takes a half-done change out of the index. reverse leads from its new tree back to the old.
func (r Repo) Unstage(ctx context.Context, reverse []Change) error {
	entries, err := r.Git().Fields(ctx, "ls-files", "-z", "--stage")
	if err != nil {
		return err
	}
	indexed := map[string]string{}
	for _, entry := range entries {
		about, path, _ := strings.Cut(entry, "\t")
		indexed[path] = about
	}
	written := slices.DeleteFunc(reverse, func(c Change) bool {
		about, present := indexed[c.Path]
		if c.Status == 'A' {
			return present
		}
		return about != c.OldMode+" "+c.OldID+" 0"
	})
	if len(written) == 0 {
		return nil
	}
	return setEntries(ctx, r.Git(), written)
}
