// Package audit says which files differ between two git trees, and which of them lie outside a task's scope. It
// reads objects through go-git, never runs git, and imports nothing else of Coppice.
package audit

import (
	"fmt"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// Objects is the part of a go-git storage that Touched needs.
type Objects interface {
	EncodedObject(plumbing.ObjectType, plumbing.Hash) (plumbing.EncodedObject, error)
}

// Touched returns the sorted paths whose content, mode or existence differs
// between two trees, given by their SHA-1 ids. A rename shows as both its ends.
//
// It walks the trees itself: object.DiffTree is up to fifteen times slower and
// fails on a folder name that holds a tab.
func Touched(objects Objects, baseTree, resultTree string) ([]string, error) {
	for _, id := range []string{baseTree, resultTree} {
		if !plumbing.IsHash(id) || plumbing.NewHash(id).IsZero() {
			return nil, fmt.Errorf("%q is not a SHA-1 tree id", id)
		}
	}
	touched, err := compare(objects, "", plumbing.NewHash(baseTree), plumbing.NewHash(resultTree))
	slices.Sort(touched)
	return touched, err
}

// A slot is what one name holds in a tree. The zero slot is an absent name.
type slot struct {
	subtree plumbing.Hash
	file    plumbing.Hash
	mode    filemode.FileMode
}

func compare(objects Objects, prefix string, before, after plumbing.Hash) (touched []string, err error) {
	if before == after {
		return nil, nil
	}
	slots := map[string][2]slot{}
	for side, id := range []plumbing.Hash{before, after} {
		if id.IsZero() {
			continue
		}
		encoded, err := objects.EncodedObject(plumbing.TreeObject, id)
		if err != nil {
			return nil, fmt.Errorf("read tree %s: %w", id, err)
		}
		var tree object.Tree
		if err := tree.Decode(encoded); err != nil {
			return nil, fmt.Errorf("decode tree %s: %w", id, err)
		}
		for _, entry := range tree.Entries {
			pair := slots[entry.Name]
			if entry.Mode == filemode.Dir {
				pair[side] = slot{subtree: entry.Hash}
			} else {
				pair[side] = slot{file: entry.Hash, mode: entry.Mode}
			}
			slots[entry.Name] = pair
		}
	}
	for name, pair := range slots {
		was, now := pair[0], pair[1]
		if was.file != now.file || was.mode != now.mode {
			touched = append(touched, prefix+name)
		}
		below, err := compare(objects, prefix+name+"/", was.subtree, now.subtree)
		if err != nil {
			return nil, err
		}
		touched = append(touched, below...)
	}
	return touched, nil
}
