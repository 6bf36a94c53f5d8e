package web

import (
	"path"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/task"
)

// A branch of the file tree is a file, or else a folder with its entries.
type branch struct {
	Name    task.Path
	File    *file
	Entries []*branch
}

// treeOf keeps the files' order, and gives a folder that holds only a folder one row with it.
func treeOf(files []file) []*branch {
	root := &branch{}
	for i, f := range files {
		folder := root
		folders, name := path.Split(string(f.Path))
		for name := range strings.FieldsFuncSeq(folders, func(r rune) bool { return r == '/' }) {
			at := slices.IndexFunc(folder.Entries, func(b *branch) bool { return b.File == nil && b.Name == task.Path(name) })
			if at < 0 {
				at, folder.Entries = len(folder.Entries), append(folder.Entries, &branch{Name: task.Path(name)})
			}
			folder = folder.Entries[at]
		}
		folder.Entries = append(folder.Entries, &branch{Name: task.Path(name), File: &files[i]})
	}
	return joinFolders(root.Entries)
}

func joinFolders(entries []*branch) []*branch {
	for _, b := range entries {
		for len(b.Entries) == 1 && b.Entries[0].File == nil {
			b.Name, b.Entries = b.Name+"/"+b.Entries[0].Name, b.Entries[0].Entries
		}
		joinFolders(b.Entries)
	}
	return entries
}
