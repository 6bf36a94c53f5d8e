package worktree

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

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/git"
	"github.com/coppice/coppice/worktree/internal/pathset"
	"github.com/coppice/coppice/worktree/internal/swap"
	"github.com/coppice/coppice/worktree/mkdir"
)

// A Stage is where a landing writes its files before any of the checkout's change. They then take their
// places by renames, which can be taken back without disk space.
type Stage struct {
	repo Repo
	// dir is in the git folder, and has the plan.
	dir  string
	plan stagePlan
}

// A stagePlan is on disk from before the first rename until the landing is settled.
type stagePlan struct {
	swap.Swap
	// Sparse has the changed paths that a sparse checkout keeps off the disk.
	Sparse []swap.Path `json:"sparse"`
	// Submodules get a folder each. Vacated are the folders that go if the change leaves them empty.
	Submodules []swap.Path `json:"submodules"`
	Vacated    []swap.Path `json:"vacated"`
}

// StageName names the stage of this state folder's landings, of which one at a time is under way.
func (r Repo) StageName() string { return "coppice-landing-" + disk.Digest(r.StateDir) }

// Stage returns the checkout's stage of that name, which need not exist.
func (r Repo) Stage(name string) *Stage {
	s := &Stage{repo: r, dir: filepath.Join(r.GitDir, name)}
	s.plan.Root, s.plan.Stage = r.Root, filepath.Join(s.dir, "files")
	if filepath.Dir(filepath.Clean(r.GitDir)) != filepath.Clean(r.Root) {
		s.plan.Stage = filepath.Join(r.Root, "."+name) // the git folder may be on another file system
	}
	return s
}

func (s *Stage) planFile() string { return filepath.Join(s.dir, "plan.json") }

// ErrStageLost says that files may have been renamed, and the stage has been deleted since.
var ErrStageLost = errors.New("the landing's stage is gone")

// Load reads the plan. If there is none, no file of the checkout has changed.
func (s *Stage) Load() (found bool, err error) {
	data, err := os.ReadFile(s.planFile())
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if json.Unmarshal(data, &s.plan) != nil || !disk.Exists(s.plan.NewDir()) {
		return false, ErrStageLost
	}
	return true, nil
}

// Remove deletes the stage, and its plan first.
func (s *Stage) Remove() error {
	if err := os.RemoveAll(s.planFile()); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(s.plan.Stage), os.RemoveAll(s.dir))
}

// A WriteRequest is a change of the working files from one tree to another.
type WriteRequest struct {
	From, To TreeID
	// Index is git with an index that describes the files. It is not changed, but for its stat data.
	Index git.Git
	// Sparse leaves out the files that are outside a sparse checkout.
	Sparse bool
}

// Write changes the working files, and keeps unrelated edits. After a failure the caller calls TakeBack, and
// in any case Remove.
func (s *Stage) Write(ctx context.Context, req WriteRequest) error {
	if err := s.prepare(ctx, req); err != nil {
		return err
	}
	return s.Finish()
}

func (s *Stage) prepare(ctx context.Context, req WriteRequest) error {
	changes, err := s.repo.Changes(ctx, req.From, req.To)
	if err != nil {
		return err
	}
	if err := s.create(); err != nil {
		return err
	}
	var outside pathset.Set
	if req.Sparse {
		if outside, err = s.outsideSparse(ctx, req, changes); err != nil {
			return err
		}
	}
	written := s.planSteps(changes, outside)
	view, err := s.viewWithoutOldAttributes(changes)
	if err != nil {
		return err
	}
	g := s.repo.Git().WithIndex(filepath.Join(s.dir, "index")).Env("GIT_WORK_TREE=" + view)
	if err := g.Export(ctx, string(req.To), written, s.plan.NewDir()); err != nil {
		return err
	}
	// git vouches for the files as they are now, and each step checks that its file is as it was when planned.
	if err := req.Index.CanCheckOut(ctx, string(req.From), string(req.To)); err != nil {
		return err
	}
	if err := s.plan.Prepare(); err != nil {
		return err
	}
	data, err := json.Marshal(s.plan)
	if err != nil {
		return err
	}
	return atomicwriter.WriteFile(s.planFile(), data, 0o600)
}

func (s *Stage) create() error {
	if err := s.Remove(); err != nil {
		return err
	}
	for _, dir := range []string{s.dir, s.plan.NewDir()} {
		if err := mkdir.All(dir, 0o777); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(s.plan.Stage, ".gitignore"), []byte("*\n"), 0o666)
}

// planSteps fills in the plan, and returns the paths of the files to write.
func (s *Stage) planSteps(changes []Change, outside pathset.Set) (written []string) {
	p := &s.plan
	var vacated []string
	for _, c := range changes {
		if _, err := s.repo.Lstat(c.Path); err != nil && outside[c.Path] {
			p.Sparse = append(p.Sparse, swap.Path(c.Path))
			continue
		}
		switch {
		case c.Submodule():
			p.Submodules = append(p.Submodules, swap.Path(c.Path))
			if c.Status == 'T' {
				p.Remove(c.Path)
			}
		case c.Status == 'D':
			p.Remove(c.Path)
			vacated = slices.AppendSeq(vacated, pathset.Ancestors(c.Path))
			if c.WasSubmodule() {
				vacated = append(vacated, c.Path)
			}
		case c.Status == 'A':
			p.Add(c.Path)
			written = append(written, c.Path)
		default:
			p.Replace(c.Path)
			written = append(written, c.Path)
		}
	}
	for _, folder := range pathset.Union(vacated) {
		p.Vacated = append(p.Vacated, swap.Path(folder))
	}
	return written
}

// outsideSparse has git say which of the changed paths the checkout's sparse patterns leave out.
func (s *Stage) outsideSparse(ctx context.Context, req WriteRequest, changes []Change) (pathset.Set, error) {
	if !disk.Exists(filepath.Join(s.repo.GitDir, "info", "sparse-checkout")) {
		return nil, nil
	}
	if on, err := s.repo.Git().Lookup(ctx, "config", "--type=bool", "core.sparseCheckout"); on != "true" {
		return nil, err
	}
	outside := pathset.Set{}
	// The new side is enough, unless files are deleted.
	trees := []TreeID{req.To}
	if slices.ContainsFunc(changes, func(c Change) bool { return c.Status == 'D' }) {
		trees = append(trees, req.From)
	}
	g := s.repo.Git().WithIndex(filepath.Join(s.dir, "index")).Env("GIT_WORK_TREE=" + s.plan.NewDir())
	for _, tree := range trees {
		if err := g.Run(ctx, "read-tree", string(tree)); err != nil {
			return nil, err
		}
		if err := g.Run(ctx, "sparse-checkout", "reapply"); err != nil {
			return nil, err
		}
		entries, err := g.Fields(ctx, "ls-files", "-z", "-t")
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			outside[entry[2:]] = entry[0] == 'S'
		}
	}
	return outside, nil
}

// viewWithoutOldAttributes returns the folder that git writes the new files from. It reads a .gitattributes
// from its index only if the folder has none, so where one changes, this is a stand-in for the checkout
// that lacks it. All else is linked, since a filter may be a script in the checkout.
func (s *Stage) viewWithoutOldAttributes(changes []Change) (string, error) {
	hidden, folders := pathset.Set{}, []string{"."}
	for _, c := range changes {
		if path.Base(c.Path) == ".gitattributes" {
			hidden[c.Path], folders = true, slices.AppendSeq(folders, pathset.Ancestors(c.Path))
		}
	}
	if len(hidden) == 0 {
		return s.repo.Root, nil
	}
	view, rebuilt := filepath.Join(s.dir, "view"), pathset.New(folders)
	for folder := range rebuilt {
		if err := mkdir.All(filepath.Join(view, folder), 0o777); err != nil {
			return "", err
		}
		entries, _ := os.ReadDir(s.repo.Abs(folder)) // the change may add the folder
		for _, entry := range entries {
			name := path.Join(folder, entry.Name())
			switch {
			case hidden[name], rebuilt[name]:
			case entry.Name() == ".gitattributes": // git follows no link to one
				if err := disk.CopyEntry(s.repo.Abs(name), filepath.Join(view, name)); err != nil {
					return "", err
				}
			default:
				_ = os.Symlink(s.repo.Abs(name), filepath.Join(view, name)) // not every file system has links
			}
		}
	}
	return view, nil
}

// Finish renames the files that are not in place yet.
func (s *Stage) Finish() error {
	err := s.plan.Forward()
	if errors.Is(err, swap.ErrChanged) {
		return fmt.Errorf("%w: %w", ErrEdited, err)
	}
	return err
}

// Tidy makes and removes the empty folders that the change calls for, once it will not be taken back.
func (s *Stage) Tidy() {
	for _, folder := range slices.Backward(s.plan.Vacated) {
		s.plan.RemoveIfEmpty(string(folder))
	}
	for _, folder := range s.plan.Submodules {
		_ = s.plan.MakeFolders(string(folder) + "/.git") // git submodule update makes one that is missing
	}
}

// Progress says how far the renames came, and what has become of the files since.
func (s *Stage) Progress() swap.Progress { return s.plan.Progress() }

// TakeBack puts the old files back. It leaves alone, and returns, those that have been edited since and those
// that it is told to leave.
func (s *Stage) TakeBack(leave []string) (left []string, err error) {
	return s.plan.Back(pathset.New(leave))
}

// SkipSparse marks, in the checkout's index, the files of a change that were kept off the disk.
func (s *Stage) SkipSparse(ctx context.Context) error {
	if len(s.plan.Sparse) == 0 {
		return nil
	}
	entries, err := s.repo.Git().Fields(ctx, "ls-files", "-z", "-t")
	if err != nil {
		return err
	}
	var paths []string
	tagged := pathset.New(entries)
	for _, file := range s.plan.Sparse {
		if tagged["H "+string(file)] { // in the index, and not marked yet
			paths = append(paths, string(file))
		}
	}
	if len(paths) == 0 {
		return nil
	}
	return s.repo.Git().StdinFields(paths).RunWhenUnlocked(ctx, "update-index", "--skip-worktree", "-z", "--stdin")
}
