package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"io"
	"slices"
	"sync"

	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/secret"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// A Screen looks through a task's edits for secrets and other unsafe files. It reads what it compares them with
// once, and only when it is needed.
type Screen struct {
	Workspace
	reader   *worktree.Reader
	included func() *secret.Originals
	// carried has the user's uncommitted credentials, and committed the ids of the files in the user's commit.
	carried   func() ([]worktree.Change, error)
	committed func() (map[string]bool, error)
	// withRenames returns an edit's changes as git pairs them.
	withRenames func(Edit) ([]worktree.Change, error)
}

// Screen returns a Screen, which must be closed.
func (w Workspace) Screen(ctx context.Context) *Screen {
	wt := w.worktree()
	return &Screen{
		Workspace: w, reader: w.repo.Reader(ctx), included: sync.OnceValue(w.includedFiles),
		carried: sync.OnceValues(func() ([]worktree.Change, error) {
			return w.credentialsAdded(ctx, wt.Origin.Tree, wt.Start.Tree)
		}),
		committed:   sync.OnceValues(func() (map[string]bool, error) { return w.repo.FileIDs(ctx, wt.Upstream().Tree) }),
		withRenames: func(e Edit) ([]worktree.Change, error) { return w.repo.Diff(ctx, e.From, e.To, nil) },
	}
}

// Close ends the Screen's git process.
func (s *Screen) Close() { s.reader.Close() }

// includedFiles reads the included files as the user has them. The user may have changed one since, so the task's
// copy counts too, but not in a folder: a build may have put the task's own files there.
func (w Workspace) includedFiles() *secret.Originals {
	originals, included := &secret.Originals{}, rawPaths(w.worktree().Included)
	if len(included) == 0 {
		return originals
	}
	p, _ := project.Load(w.store, w.repo) // a broken config file is reported elsewhere
	if root := cmp.Or(p.Checkout.Root, w.repo.Root); root != "" {
		originals.Add(root, included)
	}
	originals.Add(w.worktree().Path, slices.DeleteFunc(included, func(path string) bool {
		info, err := w.Checkout().Lstat(path)
		return err != nil || info.IsDir()
	}))
	return originals
}

// Secrets returns the files of an edit that are credentials, or copies of files that git does not have.
func (s *Screen) Secrets(edit Edit) ([]task.UnsafeFile, error) { return s.find(edit, s.whySecret) }

// find returns the changes that why gives a reason against. A renamed file counts as an edit of the old one, but git
// is asked for renames only once a new file is suspect.
func (s *Screen) find(edit Edit, why func(worktree.Change) (string, error)) (files []task.UnsafeFile, err error) {
	renames := sync.OnceValues(func() (map[string]worktree.Change, error) { return s.renames(edit) })
	for _, c := range edit.Changes {
		reason, err := why(c)
		if err != nil {
			return nil, err
		}
		if reason != "" && c.Status == 'A' {
			renamed, err := renames()
			if err != nil {
				return nil, err
			}
			if rename, found := renamed[c.Path]; found {
				if reason, err = why(rename); err != nil {
					return nil, err
				}
			}
		}
		if reason != "" {
			files = append(files, task.UnsafeFile{Path: task.Path(c.Path), Reason: reason})
		}
	}
	return files, nil
}

// renames returns an edit's renames by their new paths, without those of the user's uncommitted credentials.
func (s *Screen) renames(edit Edit) (map[string]worktree.Change, error) {
	if !slices.ContainsFunc(edit.Changes, func(c worktree.Change) bool { return c.Status == 'D' }) {
		return nil, nil
	}
	carried, err := s.carried()
	if err != nil {
		return nil, err
	}
	changes, err := s.withRenames(edit)
	renames := map[string]worktree.Change{}
	for _, c := range changes {
		if c.OldPath != "" && !slices.ContainsFunc(carried, func(own worktree.Change) bool { return own.NewID == c.OldID }) {
			renames[c.Path] = c
		}
	}
	return renames, err
}

func (s *Screen) whySecret(c worktree.Change) (string, error) {
	if !c.WritesFile() || c.WasFile() && c.NewID == c.OldID {
		return "", nil
	}
	why, err := s.whySecretContent(c)
	if err != nil {
		return "", err
	}
	if why, err = s.unlessCommitted(c, why); why != "" || err != nil {
		return why, err
	}
	if c.Status == 'M' || secret.ByName(c.OldPath) != "" {
		return "", nil
	}
	if source := s.included().BackedUpAs(c.Path); source != "" {
		return copiesIncluded(source), nil
	}
	return secret.ByName(c.Path), nil
}

func copiesIncluded(source string) string {
	return "it copies the included file " + text.Some([]string{source})
}

// unlessCommitted drops a reason against content that the repository has already, under any name.
func (s *Screen) unlessCommitted(c worktree.Change, why string) (string, error) {
	if why == "" || c.NewID == c.OldID {
		return "", nil
	}
	committed, err := s.committed()
	if err != nil || committed[c.NewID] {
		return "", err
	}
	return why, nil
}

func (s *Screen) whySecretContent(c worktree.Change) (string, error) {
	size, err := s.reader.Size(c.NewID)
	if err != nil || size == 0 {
		return "", err
	}
	carried, err := s.carried()
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(carried, func(own worktree.Change) bool { return own.NewID == c.NewID }); i >= 0 {
		return "it copies your uncommitted " + text.Some([]string{carried[i].Path}), nil
	}
	var key, oldKey secret.KeyFinder
	digest := sha256.New()
	if err := s.reader.Copy(io.MultiWriter(&key, digest), c.NewID); err != nil {
		return "", err
	}
	if source := s.included().SameAs(size, digest.Sum(nil)); source != "" && !c.WasFile() {
		return copiesIncluded(source), nil
	}
	if key.Why != "" && c.WasFile() { // a file that had a key before is a fixture
		if err := s.reader.Copy(&oldKey, c.OldID); err != nil {
			return "", err
		}
	}
	if key.Why != "" && oldKey.Why == "" {
		return key.Why, nil
	}
	return s.whyEditedCopy(c)
}

func (s *Screen) whyEditedCopy(c worktree.Change) (string, error) {
	if s.included().Empty() {
		return "", nil
	}
	after, fits, err := s.reader.Small(c.NewID, secret.TextLimit)
	if err != nil || !fits {
		return "", err
	}
	var before []byte
	if c.WasFile() {
		if before, fits, err = s.reader.Small(c.OldID, secret.TextLimit); err != nil || !fits {
			return "", err
		}
	}
	if source := s.included().CopiedInto(c.Path, before, after); source != "" {
		return "it copies lines of the included file " + text.Some([]string{source}), nil
	}
	return "", nil
}
