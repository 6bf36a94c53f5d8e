package diff

import (
	"context"
	"slices"

	"github.com/coppice/coppice/worktree"
)

// maxTrialSize is the largest file that a forecast merges. git may need 40 times a file's size in memory for that.
const maxTrialSize = 8 << 20

// A trial makes the merges of one forecast.
type trial struct {
	repo   worktree.Repo
	reader *worktree.Reader
	// untried lists the files that were left out.
	untried []string
}

// withoutLarge takes out of Theirs its changes to the large files that Ours has changed in another way.
func (t *trial) withoutLarge(ctx context.Context, trees worktree.ThreeWay) (worktree.ThreeWay, error) {
	ours, err := t.repo.Changes(ctx, trees.Base, trees.Ours)
	if err != nil || len(ours) == 0 {
		return trees, err
	}
	oursByPath := map[string]worktree.Change{}
	for _, c := range ours {
		oursByPath[c.Path] = c
	}
	reverse, err := t.repo.Changes(ctx, trees.Theirs, trees.Base)
	if err != nil {
		return trees, err
	}
	var large []worktree.Change
	for _, back := range reverse {
		our, both := oursByPath[back.Path]
		if !both || our.NewID == back.OldID {
			continue
		}
		size, err := t.largest(our, back)
		if err != nil {
			return trees, err
		}
		if size > maxTrialSize {
			if large = append(large, back); !slices.Contains(t.untried, back.Path) {
				t.untried = append(t.untried, back.Path)
			}
		}
	}
	trees.Theirs, err = t.repo.EditTree(ctx, trees.Theirs, large)
	return trees, err
}

// largest returns the size of the largest version, given our change and the reverse of theirs.
func (t *trial) largest(our, back worktree.Change) (largest int64, err error) {
	versions := map[string]bool{our.NewID: our.WritesFile(), our.OldID: our.WasFile(), back.OldID: back.WasFile()}
	for id, isFile := range versions {
		if !isFile {
			continue
		}
		size, err := t.reader.Size(id)
		if err != nil {
			return 0, err
		}
		largest = max(largest, size)
	}
	return largest, nil
}

func (t *trial) merge(ctx context.Context, trees worktree.ThreeWay) (_ worktree.TreeID, conflicts []string, err error) {
	if trees, err = t.withoutLarge(ctx, trees); err != nil {
		return "", nil, err
	}
	return t.repo.Merge(ctx, trees)
}

func (t *trial) overlay(ctx context.Context, trees worktree.ThreeWay) (tree worktree.TreeID, err error) {
	if trees, err = t.withoutLarge(ctx, trees); err != nil {
		return "", err
	}
	tree, _, err = t.repo.Overlay(ctx, trees)
	return tree, err
}
