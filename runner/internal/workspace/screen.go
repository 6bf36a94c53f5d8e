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

// A Screen looks through a task's edits for secrets and other unsafe files. It reads the user's files that it compares
// them with only once, on first use.
type Screen struct {
	Workspace
	reader   *worktree.Reader
	included func() *secret.Originals
	// carried has the user's uncommitted credentials, and committed the ids of the files in the user's commit.
	carried   func() ([]worktree.Change, error)
	committed func() (map[string]bool, error)
	// withRenames returns an edit's changes as git pairs them.
	withRenames func(Edit) ([]worktree.Change, error)
	// linesWith writes the lines in the user's commit that have one of the values, and isCommitted remembers for each
	// value whether there was any.
	linesWith   func(out io.Writer, values []string) error
	isCommitted map[string]bool
}

// Screen returns a Screen, which must be closed.
func (w Workspace) Screen(ctx context.Context) *Screen { return w.screenWith(ctx, w.repo.Reader(ctx)) }

func (w Workspace) screenWith(ctx context.Context, reader *worktree.Reader) *Screen {
	wt := w.worktree()
	return &Screen{
		Workspace: w, reader: reader, included: sync.OnceValue(w.includedFiles),
		carried: sync.OnceValues(func() ([]worktree.Change, error) {
			return w.credentialsAdded(ctx, wt.Origin.Tree, wt.Start.Tree)
		}),
		committed:   sync.OnceValues(func() (map[string]bool, error) { return w.repo.FileIDs(ctx, wt.Upstream().Tree) }),
		withRenames: func(e Edit) ([]worktree.Change, error) { return w.repo.Renames(ctx, e.From, e.To) },
		linesWith: func(out io.Writer, values []string) error {
			return w.repo.LinesWith(ctx, out, wt.Upstream().Tree, values)
		},
		isCommitted: map[string]bool{},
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
	if c.WasFile() && s.whyCredential(cmp.Or(c.OldPath, c.Path), c.OldID) != "" {
		return "", nil // a tracked fixture
	}
	if source := s.included().BackedUpAs(c.Path); source != "" && c.Status != 'M' {
		return copiesIncluded(source), nil
	}
	return s.whyCredential(c.Path, c.NewID), nil
}

// whyCredential judges a version of a file by its name, unless its content clears that.
func (s *Screen) whyCredential(path, id string) string {
	return secret.ByFile(path, func() ([]byte, bool) {
		content, fits, err := s.reader.Small(id, secret.HarmlessLimit)
		return content, fits && err == nil
	})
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
	copied := func(own worktree.Change) bool {
		return own.NewID == c.NewID && s.whyCredential(own.Path, own.NewID) != ""
	}
	if i := slices.IndexFunc(carried, copied); i >= 0 {
		return "it copies your uncommitted " + text.Some([]string{carried[i].Path}), nil
	}
	var key, oldKey secret.KeyFinder
	digest, values := sha256.New(), s.included().Finder()
	if err := s.reader.Copy(io.MultiWriter(&key, digest, values), c.NewID); err != nil {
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
	if why, err := s.whyEditedCopy(c); why != "" || err != nil {
		return why, err
	}
	return s.whyNewSecret(c, values.Values())
}

// whyNewSecret judges the included files' secrets that a file holds. Those that it had before, or that the user's
// commit has anywhere, are no secret.
func (s *Screen) whyNewSecret(c worktree.Change, values []string) (string, error) {
	if len(values) > 0 && c.WasFile() {
		before := s.included().Finder()
		if err := s.reader.Copy(before, c.OldID); err != nil {
			return "", err
		}
		values = slices.DeleteFunc(values, before.Has)
	}
	unknown := slices.DeleteFunc(slices.Clone(values), func(value string) bool {
		_, known := s.isCommitted[value]
		return known
	})
	if len(unknown) > 0 {
		committed := s.included().Finder()
		if err := s.linesWith(committed, unknown); err != nil {
			return "", err
		}
		for _, value := range unknown {
			s.isCommitted[value] = committed.Has(value)
		}
	}
	for _, value := range values {
		if !s.isCommitted[value] {
			return "it holds a secret of the included file " + text.Some([]string{s.included().SourceOf(value)}), nil
		}
	}
	return "", nil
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
