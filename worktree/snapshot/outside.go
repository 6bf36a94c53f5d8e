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
	"github.com/coppice/coppice/worktree/internal/stamps"
)

// An OutsideMonitor tells what changes outside a worktree: in the user's checkout, and in their refs, stash,
// config and hooks. It stores none of the user's files.
type OutsideMonitor struct {
	repo     worktree.Repo
	checkout *checkoutLook
	// stamps has each file that the index does not describe. It is nil if there is no checkout.
	stamps map[string]disk.Stamp
	// ignored, rules and began are the ignored paths, the digest of the rules and the time, all at the start.
	ignored pathset.Set
	rules   string
	began   stamps.Time
	shared  sharedState
}

type sharedState struct {
	// refs holds the checkout's own HEAD too.
	refs   map[string]string
	stash  string
	config map[string]string
}

// OutsideChanges is what changed after a monitor was started.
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
type ChangedRef struct{ Name, Was, Now string }

// StartMonitor notes the state of r, and has scratch files below dir until it is closed. It does not look at the
// checkout again if a look began after seenAfter.
func StartMonitor(ctx context.Context, r worktree.Repo, dir string, seenAfter time.Time) (_ *OutsideMonitor, err error) {
	m := &OutsideMonitor{repo: r}
	if m.shared, err = readSharedState(ctx, r); err != nil || !r.Exists() {
		return m, err
	}
	checkout, err := openCheckout(ctx, r, dir)
	if err != nil {
		return nil, err
	}
	m.checkout = checkout
	found, recent := checkout.lastLook(seenAfter)
	if !recent {
		found, err = checkout.lookAndSave(ctx)
	}
	if err == nil {
		m.ignored, m.rules, m.began = pathset.New(found.ignored), checkout.rules, stamps.NextTick()
		m.stamps, err = m.stampFiles(ctx, found)
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Close frees the monitor's scratch files.
func (m *OutsideMonitor) Close() {
	if m.checkout != nil {
		m.checkout.close()
	}
}

func (m *OutsideMonitor) stampFiles(ctx context.Context, found status) (map[string]disk.Stamp, error) {
	byPath := map[string]disk.Stamp{}
	submodules, err := m.checkout.changedSubmodules(ctx)
	for _, path := range slices.Concat(found.changed, found.untracked, found.ignored, found.repos, submodules) {
		byPath[path] = m.repo.Stamp(path)
	}
	return byPath, err
}

// Changes compares the state now with that at the start.
func (m *OutsideMonitor) Changes(ctx context.Context) (changes OutsideChanges, err error) {
	r := m.repo
	now, err := readSharedState(ctx, r)
	if err != nil {
		return changes, err
	}
	for _, name := range differing(m.shared.refs, now.refs) {
		changes.Refs = append(changes.Refs, ChangedRef{Name: name, Was: m.shared.refs[name], Now: now.refs[name]})
	}
	changes.Stash, changes.Config = now.stash != m.shared.stash, differing(m.shared.config, now.config)
	if m.stamps == nil {
		return changes, nil
	}
	if !r.Exists() {
		return changes, fmt.Errorf("the checkout %s is gone", r.Root)
	}
	settings, err := r.ContentSettings(ctx)
	if err != nil {
		return changes, err
	}
	m.checkout.useStamps(settings)
	if m.checkout.tree != "" { // nothing has kept its objects meanwhile
		if _, err := stagedTree(ctx, r, m.checkout.head, m.checkout.staged); err != nil {
			return changes, err
		}
	}
	// The index is that from the start, so committing a change does not hide it.
	found, err := m.checkout.lookExactly(ctx)
	if err != nil {
		return changes, err
	}
	stampsNow, err := m.stampFiles(ctx, found)
	if err != nil {
		return changes, err
	}
	differences := differing(m.stamps, stampsNow)
	rulesChanged := m.checkout.rules != m.rules || slices.ContainsFunc(differences, isRuleFile)
	for _, path := range differences {
		was, wasStamped := m.stamps[path]
		file := ChangedFile{Path: path}
		is := r.Stamp(path)
		if wasStamped && is == was || !wasStamped && rulesChanged && m.wasThere(path, is) {
			continue // only the ignore rules changed
		}
		if is.Changed != 0 {
			file.Changed = time.Unix(0, is.Changed)
		}
		changes.Files = append(changes.Files, file)
	}
	return changes, nil
}

// wasThere reports whether a path that had no stamp at the start, and has now, was there all the same: in an ignored
// folder, or as a folder that has since been ignored.
func (m *OutsideMonitor) wasThere(path string, now disk.Stamp) bool {
	if now.Changed == 0 || stamps.Time(now.Changed) >= m.began {
		return false
	}
	if folder, wasIgnored := m.ignored.Covering(path); wasIgnored {
		return m.stamps[folder+"/"].Inode == m.repo.Stamp(folder).Inode
	}
	if !strings.HasSuffix(path, "/") {
		return false
	}
	// If it came with a folder above it, it holds files that were elsewhere.
	moved := false
	_ = filepath.WalkDir(m.repo.Abs(path), func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil //nolint:nilerr // what cannot be read is not known to have moved
		}
		inside := filepath.ToSlash(file[len(m.repo.Root)+1:])
		_, wasStamped := m.stamps[inside]
		moved = !wasStamped && !m.ignored.Covers(inside)
		return fs.SkipAll
	})
	return !moved
}

func differing[V comparable](was, now map[string]V) []string {
	keys := pathset.Union(slices.Collect(maps.Keys(was)), slices.Collect(maps.Keys(now)))
	return slices.DeleteFunc(keys, func(key string) bool {
		before, wasThere := was[key]
		after, isThere := now[key]
		return wasThere == isThere && before == after
	})
}

func readSharedState(ctx context.Context, r worktree.Repo) (s sharedState, err error) {
	if s.refs, err = r.UsersRefs(ctx); err != nil {
		return s, err
	}
	if _, stashed := s.refs["refs/stash"]; stashed {
		delete(s.refs, "refs/stash")
		if s.stash, err = r.Git().Line(ctx, "rev-list", "--ignore-missing", "--walk-reflogs", "refs/stash", "--"); err != nil {
			return s, err
		}
	}
	settings, err := r.Settings(ctx)
	s.config = map[string]string{}
	for _, setting := range settings {
		s.config[setting.Key] += fmt.Sprintf("%q%t", setting.Value, setting.Bare)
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
