//go:build !unix

package worktree

import "os"

func stampOf(path string) stamp {
	info, err := os.Lstat(path)
	if err != nil {
		return stamp{}
	}
	return stamp{Changed: info.ModTime().UnixNano(), Size: info.Size()}
}
