package owncode

import (
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"github.com/coppice/coppice/runner/internal/config"
)

// A Folder is one of a checkout's, with the names of its entries.
type Folder struct {
	// Path is from the checkout's root.
	Path  string
	Names []string
	// Links lists its symbolic links, from the root too.
	Links []string
	// Nested says that it is in a submodule, or another repository inside the checkout.
	Nested bool
}

// MaxFolders bounds the time that Folders adds to a start in a large repository.
const MaxFolders = 500

// Folders yields the folders from root to dir, and then the nearest others. It enters no hidden folder, and none of
// installed packages.
func Folders(root, dir string) iter.Seq[Folder] {
	return func(yield func(Folder) bool) {
		var queue []string
		for _, folder := range ancestors(dir) {
			if relative, inside := config.Within(root, folder); inside {
				queue = append(queue, relative)
			}
		}
		slices.Reverse(queue)
		first, nested := slices.Clone(queue), map[string]bool{}
		for i := 0; i < min(len(queue), MaxFolders); i++ {
			folder := Folder{Path: queue[i], Nested: nested[filepath.Dir(queue[i])]}
			entries, _ := os.ReadDir(filepath.Join(root, folder.Path))
			for _, entry := range entries {
				name := entry.Name()
				folder.Names = append(folder.Names, name)
				folder.Nested = folder.Nested || name == ".git" && folder.Path != "."
				if entry.Type() == fs.ModeSymlink {
					folder.Links = append(folder.Links, filepath.Join(folder.Path, name))
				}
				if !entry.IsDir() || name[0] == '.' || name == "node_modules" || name == "site-packages" {
					continue
				}
				if path := filepath.Join(folder.Path, name); !slices.Contains(first, path) {
					queue = append(queue, path)
				}
			}
			if nested[folder.Path] = folder.Nested; !yield(folder) {
				return
			}
		}
	}
}
