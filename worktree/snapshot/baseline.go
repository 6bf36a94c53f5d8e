package snapshot

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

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
	settings, err := r.ContentSettings(ctx)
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
	if !r.IsTaskFolder() {
		// This makes a whole file of the copy of the user's index, which may be split, or not yet made.
		f.index.leaveFileBehind()
		if err := f.index.load(ctx); err != nil {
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
	return b, b.save()
}

func (b *Baseline) save() error {
	data, err := json.Marshal(b.state)
	if err != nil {
		return err
	}
	return atomicwriter.WriteFile(filepath.Join(b.dir, "baseline.json"), data, 0o600)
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
	for _, byPath := range []map[rawPath]disk.Stamp{b.state.Ignored, b.state.Oversized} {
		for p, stamp := range byPath {
			if stamp.Inode == 0 && stamp.Changed != 0 { // the first release stored none
				stamp.Inode = r.Stamp(p.path).Inode
				byPath[p] = stamp
			}
		}
	}
	if err := b.loadInventory(); err != nil {
		return nil, fmt.Errorf("read the baseline in %s: %w", dir, err)
	}
	return b, nil
}

// Head is the commit that was checked out when the baseline was taken.
func (b *Baseline) Head() worktree.CommitID { return b.state.Head }

func (b *Baseline) indexFile() string { return filepath.Join(b.dir, "index") }

// trackedFile names the tree that counts as tracked, while the index is behind that.
func (b *Baseline) trackedFile() string { return filepath.Join(b.dir, "tracked") }

func (b *Baseline) manifestFile() string { return filepath.Join(b.dir, manifestName) }

// trackedTree is "" if the index has it.
func (b *Baseline) trackedTree() worktree.TreeID {
	tree, _ := os.ReadFile(b.trackedFile())
	return worktree.TreeID(tree)
}

// saveIndex has later snapshots start from ix. The manifest is absent meanwhile, so a kill cannot leave a stale one.
func (b *Baseline) saveIndex(ix *index) error {
	if !ix.fileHoldsTree && disk.Exists(b.indexFile()) && ix.manifest != nil && !ix.manifest.unsaved {
		return nil
	}
	if err := os.RemoveAll(b.manifestFile()); err != nil {
		return err
	}
	if ix.fileHoldsTree || !disk.Exists(b.indexFile()) {
		partial := b.indexFile() + ".partial"
		_ = os.Remove(partial)
		// git never writes an index in place, so one that only Coppice can reach may be shared.
		if err := disk.Share(cmp.Or(ix.source, ix.file()), partial); err != nil {
			return err
		}
		if err := disk.Publish(partial, b.indexFile()); err != nil {
			return err
		}
		_ = os.Remove(partial) // a rename does nothing if both names are of one file
	}
	if ix.fileHoldsTree {
		if err := os.RemoveAll(b.trackedFile()); err != nil {
			return err
		}
	} else if err := atomicwriter.WriteFile(b.trackedFile(), []byte(ix.tree), 0o600); err != nil {
		return err
	}
	ix.manifest.save(b.manifestFile())
	return nil
}

// openIndex returns the index of the last checkpoint.
func (b *Baseline) openIndex(ctx context.Context) (*index, error) {
	ix, err := b.frozenIndex(ctx, b.repo, b.indexFile())
	if err != nil {
		return nil, err
	}
	ix.useStamps(b.state.Settings)
	ix.tree = b.trackedTree()
	ix.fileHoldsTree, ix.submodules = ix.tree == "", fromRaw(b.state.Submodules)
	if m := readManifest(b.manifestFile()); m != nil && (ix.fileHoldsTree || m.Tree == ix.tree) {
		ix.resume(m)
	}
	return ix, nil
}

// tracksSinceIndex reports whether a checkpoint that the index is behind has, or may have, something at path.
func (b *Baseline) tracksSinceIndex(ctx context.Context, path string) bool {
	objects := b.repo.Reader(ctx)
	defer objects.Close()
	entry, err := objects.Entry(b.trackedTree(), strings.TrimSuffix(path, "/"))
	return err != nil || entry.ID != ""
}

func stampAll(r worktree.Repo, paths []string) map[rawPath]disk.Stamp {
	stamps := make(map[rawPath]disk.Stamp, len(paths))
	for _, path := range paths {
		stamps[rawPath{path}] = disk.StampOf(r.Abs(path))
	}
	return stamps
}

// frozenIndex returns the index that a file of r holds. Its git uses frozenSettings.
func (b *Baseline) frozenIndex(ctx context.Context, r worktree.Repo, source string) (*index, error) {
	settings, err := b.frozenSettings(ctx, r)
	if err != nil {
		return nil, err
	}
	ix, err := newIndex(r, source, r.StateDir)
	if err != nil {
		return nil, err
	}
	ix.git = ix.git.Config(settings...)
	return ix, nil
}

// frozenSettings returns the baseline's git settings, and switches off every filter that r has defined since.
func (b *Baseline) frozenSettings(ctx context.Context, r worktree.Repo) (settings []string, err error) {
	now, err := r.ContentSettings(ctx)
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

// Apply turns the checkout's files into the tree to. from must be the tree of the last Checkpoint, but for files
// that are to stay as they are.
func (b *Baseline) Apply(ctx context.Context, from, to worktree.TreeID) error {
	ix, err := b.openIndex(ctx)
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
	if err := ix.load(ctx); err != nil {
		return err
	}
	if err := ix.git.CheckOut(ctx, string(from), string(to)); err != nil {
		return err
	}
	ix.manifest = nil
	return b.saveIndex(ix)
}
