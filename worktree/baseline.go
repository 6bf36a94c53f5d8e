package worktree

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// A Baseline remembers a checkout as it was handed to an agent, so that later
// snapshots depend on nothing that the agent can change: not its index, its
// HEAD or its git settings. It lives in a folder, where any process can open it.
type Baseline struct {
	repo  Repo
	dir   string
	state baselineState
}

const baselineVersion = 1

type baselineState struct {
	Version int    `json:"version"`
	Tree    string `json:"tree"`
	Head    string `json:"head"`
	// Refs is a digest of a nested repository's refs, which die with its worktree.
	Refs string `json:"refs,omitempty"`
	// Since is when the baseline was taken, by the file system's clock.
	Since    int64             `json:"since"`
	Settings map[string]string `json:"settings"`
	// Ignored and Oversized are outside Tree, so a stamp stands for their content.
	Ignored   map[rawPath]stamp `json:"ignored"`
	Oversized map[rawPath]stamp `json:"oversized"`
	// Private paths enter no snapshot, whatever becomes of the ignore rules.
	Private    []rawPath `json:"private"`
	Submodules []rawPath `json:"submodules"`
	// Nested repositories, submodules among them, have baselines of their own.
	Nested []rawPath `json:"nested"`
}

// A stamp changes whenever its file does. The zero stamp is an absent file.
type stamp struct {
	Changed int64 `json:"changed"`
	Size    int64 `json:"size"`
}

// SaveBaseline stores the snapshot in dir, in place of whatever was there.
func (f *Files) SaveBaseline(ctx context.Context, dir string) (*Baseline, error) {
	return f.saveBaseline(ctx, dir, "")
}

func (f *Files) saveBaseline(ctx context.Context, dir, refs string) (*Baseline, error) {
	r := f.index.repo
	settings, err := r.contentSettings(ctx)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	b := &Baseline{repo: r, dir: dir, state: baselineState{
		Version: baselineVersion, Tree: f.Tree, Head: f.Head, Refs: refs, Settings: settings,
		Ignored: r.stamps(f.Ignored), Oversized: r.stamps(f.Oversized),
		Private: toRaw(f.Private), Submodules: toRaw(f.submodules),
	}}
	for _, path := range slices.Concat(f.submodules, f.Repos) {
		if err := b.addNested(ctx, path); err != nil {
			return nil, err
		}
	}
	if err := b.keep(f.index); err != nil {
		return nil, err
	}
	b.state.Since = stampOf(b.indexFile()).Changed
	data, err := json.Marshal(b.state)
	if err != nil {
		return nil, err
	}
	partial := filepath.Join(dir, "partial")
	if err := os.WriteFile(partial, data, 0o600); err != nil {
		return nil, err
	}
	return b, publish(partial, filepath.Join(dir, "baseline.json"))
}

// OpenBaseline reads the baseline in dir. The error is fs.ErrNotExist if none
// was saved there.
func (r Repo) OpenBaseline(dir string) (*Baseline, error) {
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
	return b, nil
}

func (b *Baseline) indexFile() string { return filepath.Join(b.dir, "index") }

// keep makes ix the index that later snapshots start from.
func (b *Baseline) keep(ix *index) error {
	partial := b.indexFile() + ".partial"
	_ = os.Remove(partial)
	if err := copyFile(ix.file(), partial); err != nil {
		return err
	}
	return publish(partial, b.indexFile())
}

func (r Repo) stamps(paths []string) map[rawPath]stamp {
	stamps := make(map[rawPath]stamp, len(paths))
	for _, path := range paths {
		stamps[rawPath{path}] = stampOf(r.abs(path))
	}
	return stamps
}
