package worktree

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// An Attribute is one of git's attributes of one file.
type Attribute struct {
	Path, Name string
	// Value is "set", "unset", "unspecified", or what follows the "=".
	Value string
}

// AttributesIn returns the named attributes of some paths, by the .gitattributes files of a tree.
func (r Repo) AttributesIn(ctx context.Context, tree TreeID, paths []string, names ...string) ([]Attribute, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	rules, err := r.attributeFiles(ctx, tree, paths)
	if err != nil {
		return nil, err
	}
	scratch, err := disk.Scratch(r.StateDir)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	g := r.Git().WithIndex(filepath.Join(scratch, "index"))
	if len(rules) > 0 {
		if err := setEntries(ctx, g, rules); err != nil {
			return nil, err
		}
	}
	fields, err := g.StdinFields(paths).Fields(ctx, append([]string{"check-attr", "--cached", "-z", "--stdin"}, names...)...)
	if err != nil {
		return nil, err
	}
	var found []Attribute
	for f := range slices.Chunk(fields, 3) {
		found = append(found, Attribute{f[0], f[1], f[2]})
	}
	return found, nil
}

// attributeFiles returns, as additions, those that can apply to some paths.
func (r Repo) attributeFiles(ctx context.Context, tree TreeID, paths []string) (files []Change, err error) {
	folders := pathset.Folders(paths)
	folders["."] = true
	reader := r.Reader(ctx)
	defer reader.Close()
	for folder := range folders {
		file := path.Join(folder, ".gitattributes")
		entry, err := reader.Entry(tree, file)
		if err != nil {
			return nil, err
		}
		if entry.IsFile() {
			files = append(files, Change{Path: file, NewMode: "100644", NewID: entry.ID})
		}
	}
	return files, nil
}
