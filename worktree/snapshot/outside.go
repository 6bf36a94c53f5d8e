package snapshot

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// A OutsideMonitor notes the state of a checkout and of all that it shares with its
// worktrees, to tell later what changed. It stores none of the user's files.
type OutsideMonitor struct {
	index *index
	// loose has a stamp for each file that the index does not describe.
	loose  map[string]disk.Stamp
	shared sharedState
}

type sharedState struct {
	// refs holds the checkout's own HEAD too.
	refs   map[string]string
	stash  string
	config map[string]string
	// holders has the path of the worktree that each branch is checked out in.
	holders map[string]string
}

// A OutsideChanges is what changed after a OutsideMonitor.
type OutsideChanges struct {
	Files []ChangedFile
	Refs  []ChangedRef
	Stash bool
	// Config lists config keys, and files such as hooks/pre-commit.
	Config []string
}

// A ChangedFile has the time of its last change, or the zero time if it is gone.
type ChangedFile struct {
	Path    string
	Changed time.Time
}

// A ChangedRef has "" on the side where it did not exist.
type ChangedRef struct {
	Name, Was, Now string
	// CheckedOutIn is the worktree that has it checked out, if any.
	CheckedOutIn string
}

// StartMonitor keeps a copy of the index below dir until the survey is closed.
func StartMonitor(ctx context.Context, r worktree.Repo, dir string) (_ *OutsideMonitor, err error) {
	s := &OutsideMonitor{}
	if s.shared, err = readSharedState(ctx, r); err != nil {
		return nil, err
	}
	if !r.Exists() {
		s.index = &index{repo: r}
		return s, nil
	}
	private := r
	private.StateDir = dir
	if s.index, err = copyIndex(private, r.IndexFile()); err != nil {
		return nil, err
	}
	s.index.repo = r
	found, _, err := s.index.unmaskAndScan(ctx, "none")
	if err != nil {
		s.Close()
		return nil, err
	}
	s.loose = s.looseFiles(found)
	return s, nil
}

// Close frees the survey's scratch files.
func (s *OutsideMonitor) Close() { s.index.close() }

func (s *OutsideMonitor) looseFiles(found status) map[string]disk.Stamp {
	stamps := map[string]disk.Stamp{}
	for _, path := range slices.Concat(found.changed, found.untracked, found.ignored, found.repos) {
		stamps[path] = disk.StampOf(s.index.repo.Abs(path))
	}
	return stamps
}

// Changes looks again.
func (s *OutsideMonitor) Changes(ctx context.Context) (d OutsideChanges, err error) {
	r := s.index.repo
	now, err := readSharedState(ctx, r)
	if err != nil {
		return d, err
	}
	for _, name := range differing(s.shared.refs, now.refs) {
		d.Refs = append(d.Refs, ChangedRef{Name: name, Was: s.shared.refs[name], Now: now.refs[name], CheckedOutIn: now.holders[name]})
	}
	d.Stash, d.Config = now.stash != s.shared.stash, differing(s.shared.config, now.config)
	if s.loose == nil {
		return d, nil
	}
	if !r.Exists() {
		return d, fmt.Errorf("the checkout %s is gone", r.Root)
	}
	// The index is as it first was, so that committing a change does not hide it.
	found, err := s.index.scan(ctx, "none")
	for _, path := range differing(s.loose, s.looseFiles(found)) {
		was, wasLoose := s.loose[path]
		file := ChangedFile{Path: path}
		is := disk.StampOf(r.Abs(path))
		if wasLoose && is == was {
			continue // only the ignore rules changed
		}
		if is.Changed != 0 {
			file.Changed = time.Unix(0, is.Changed)
		}
		d.Files = append(d.Files, file)
	}
	return d, err
}

func differing[V comparable](was, now map[string]V) []string {
	return slices.DeleteFunc(pathset.Union(slices.Collect(maps.Keys(was)), slices.Collect(maps.Keys(now))), func(key string) bool {
		before, wasThere := was[key]
		after, isThere := now[key]
		return wasThere == isThere && before == after
	})
}

func readSharedState(ctx context.Context, r worktree.Repo) (s sharedState, err error) {
	if s.refs, s.holders, err = listRefs(ctx, r); err != nil {
		return s, err
	}
	if _, stashed := s.refs["refs/stash"]; stashed {
		delete(s.refs, "refs/stash")
		if s.stash, err = r.Git().Line(ctx, "rev-list", "--walk-reflogs", "refs/stash"); err != nil {
			return s, err
		}
	}
	entries, err := r.Git().Settings(ctx)
	s.config = map[string]string{}
	for _, entry := range entries {
		key, _, _ := strings.Cut(entry, "\n")
		s.config[key] += entry + "\x00"
	}
	for _, place := range []string{"hooks", "info/exclude", "info/attributes", "objects/info/alternates"} {
		_ = filepath.WalkDir(filepath.Join(r.CommonDir, place), func(file string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				s.config[filepath.ToSlash(file[len(r.CommonDir)+1:])] = fmt.Sprint(disk.StampOf(file))
			}
			return nil
		})
	}
	return s, err
}

func listRefs(ctx context.Context, r worktree.Repo) (refs, holders map[string]string, err error) {
	unlock, err := r.LockEntries(ctx)
	if err != nil {
		return nil, nil, err
	}
	out, _, err := r.Git().Capture(ctx, "for-each-ref", "--format=%(refname) %(objectname) %(HEAD) %(worktreepath)%00")
	unlock()
	if err != nil {
		return nil, nil, err
	}
	refs, holders = map[string]string{}, map[string]string{}
	for line := range strings.SplitSeq(out, "\x00\n") {
		name, rest, _ := strings.Cut(line, " ")
		if name == "" || strings.HasPrefix(name, "refs/coppice/") || strings.HasPrefix(name, "refs/prefetch/") {
			continue
		}
		refs[name], rest, _ = strings.Cut(rest, " ")
		holders[name] = rest[2:]
		if rest[0] == '*' {
			refs["HEAD"] = name
		}
	}
	if refs["HEAD"] == "" {
		if branch, _ := r.Branch(ctx); branch != "" {
			refs["HEAD"] = "refs/heads/" + branch
		} else {
			var head worktree.CommitID
			head, err = r.Resolve(ctx, "HEAD")
			refs["HEAD"] = string(head)
		}
	}
	return refs, holders, err
}
