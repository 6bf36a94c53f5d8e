package snapshot

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/moby/sys/atomicwriter"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/pathset"
	"github.com/coppice/coppice/worktree/mkdir"
)

// A Baseline records a checkout as it was handed to an agent, so that later snapshots depend on nothing that the
// agent can change: not its index, its HEAD or its git settings. It is stored in a folder, where any process can
// open it.
type Baseline struct {
	repo  worktree.Repo
	dir   string
	state baselineState
	// inventory is empty for the user's own checkout, and in a baseline of the first release.
	inventory inventory
}

const baselineVersion = 1

type baselineState struct {
	Version int               `json:"version"`
	Tree    worktree.TreeID   `json:"tree"`
	Head    worktree.CommitID `json:"head"`
	// Refs is a digest of the refs, for a nested repository only: its branches would be lost with the worktree.
	Refs string `json:"refs,omitempty"`
	// Since is when the baseline was taken, by the file system's clock.
	Since    int64             `json:"since"`
	Settings map[string]string `json:"settings"`
	// Ignored and Oversized are outside Tree, so a stamp stands for their content.
	Ignored    map[rawPath]disk.Stamp `json:"ignored"`
	Oversized  map[rawPath]disk.Stamp `json:"oversized"`
	Private    []rawPath              `json:"private"`
	Submodules []rawPath              `json:"submodules"`
	// Nested repositories, submodules among them, have baselines of their own.
	Nested []rawPath `json:"nested"`
}

// SaveBaseline stores the snapshot in dir, in place of whatever was there.
func (f *Files) SaveBaseline(ctx context.Context, dir string) (*Baseline, error) {
	return f.saveBaseline(ctx, dir, "")
}

func (f *Files) saveBaseline(ctx context.Context, dir, refs string) (*Baseline, error) {
	r := f.index.repo
	settings, err := r.Git().ContentSettings(ctx)
	if err != nil {
		return nil, err
	}
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	if err := mkdir.All(dir, 0o700); err != nil {
		return nil, err
	}
	b := &Baseline{repo: r, dir: dir, state: baselineState{
		Version: baselineVersion, Tree: f.Tree, Head: f.Head, Refs: refs, Settings: settings,
		Ignored: stampAll(r, f.Ignored), Oversized: stampAll(r, f.Oversized),
		Private: toRaw(f.Private), Submodules: toRaw(f.index.submodules),
	}}
	for _, path := range slices.Concat(f.index.submodules, f.Repos) {
		if err := b.addNested(ctx, path); err != nil {
			return nil, err
		}
	}
	if err := b.saveIndex(f.index); err != nil {
		return nil, err
	}
	index := disk.StampOf(b.indexFile())
	b.state.Since = index.Changed
	if err := b.addToInventory(ctx, f.Ignored); err != nil {
		return nil, err
	}
	if r.IsTaskFolder() {
		worktree.Reserve(r.StateDir, index.Size)
	}
	data, err := json.Marshal(b.state)
	if err != nil {
		return nil, err
	}
	return b, atomicwriter.WriteFile(filepath.Join(dir, "baseline.json"), data, 0o600)
}

// OpenBaseline reads the baseline in dir. The error is fs.ErrNotExist if none
// was saved there.
func OpenBaseline(r worktree.Repo, dir string) (*Baseline, error) {
	data, err := os.ReadFile(filepath.Join(dir, "baseline.json"))
	if err != nil {
		return nil, err
	}
	b := &Baseline{repo: r, dir: dir}
	if err := json.Unmarshal(data, &b.state); err != nil {
		return nil, fmt.Errorf("read the baseline in %s: %w", dir, err)
	} else if b.state.Version > baselineVersion {
		return nil, fmt.Errorf("a newer Coppice wrote the baseline in %s; upgrade", dir)
	}
	if err := b.loadInventory(); err != nil {
		return nil, fmt.Errorf("read the baseline in %s: %w", dir, err)
	}
	return b, nil
}

// Head is the commit that was checked out when the baseline was taken.
func (b *Baseline) Head() worktree.CommitID { return b.state.Head }

func (b *Baseline) indexFile() string { return filepath.Join(b.dir, "index") }

func (b *Baseline) saveIndex(ix *index) error {
	partial := b.indexFile() + ".partial"
	_ = os.Remove(partial)
	if err := disk.CopyFile(ix.file(), partial); err != nil {
		return err
	}
	return disk.Publish(partial, b.indexFile())
}

func stampAll(r worktree.Repo, paths []string) map[rawPath]disk.Stamp {
	stamps := make(map[rawPath]disk.Stamp, len(paths))
	for _, path := range paths {
		stamps[rawPath{path}] = disk.StampOf(r.Abs(path))
	}
	return stamps
}

// frozenIndex copies an index of r. Its git uses frozenSettings.
func (b *Baseline) frozenIndex(ctx context.Context, r worktree.Repo, source string) (*index, error) {
	settings, err := b.frozenSettings(ctx, r)
	if err != nil {
		return nil, err
	}
	ix, err := copyIndex(r, source)
	if err != nil {
		return nil, err
	}
	ix.git = ix.git.Config(settings...)
	return ix, nil
}

// frozenSettings returns the baseline's git settings, and switches off every filter that r has defined since.
func (b *Baseline) frozenSettings(ctx context.Context, r worktree.Repo) (settings []string, err error) {
	now, err := r.Git().ContentSettings(ctx)
	if err != nil {
		return nil, err
	}
	for key, was := range b.state.Settings {
		settings = append(settings, key+"="+was)
	}
	for key := range now {
		if _, known := b.state.Settings[key]; !known {
			settings = append(settings, key+"=")
		}
	}
	return settings, nil
}

// Apply turns the checkout's files into the tree to. from must be the tree of the last Checkpoint.
func (b *Baseline) Apply(ctx context.Context, from, to worktree.TreeID) error {
	ix, err := b.frozenIndex(ctx, b.repo, b.indexFile())
	if err != nil {
		return err
	}
	defer ix.close()
	changed, err := b.repo.ChangedPaths(ctx, from, to)
	if err != nil {
		return err
	}
	// git cannot write in a folder that the agent has made read-only. It stays writable, as after a restore.
	worktree.Unprotect(b.repo.Root)
	for _, path := range changed {
		for parent := range pathset.Ancestors(path) {
			if _, err := b.repo.Lstat(parent); err == nil {
				worktree.Unprotect(b.repo.Abs(parent))
			}
		}
	}
	if err := ix.git.CheckOut(ctx, string(from), string(to)); err != nil {
		return err
	}
	return b.saveIndex(ix)
}
