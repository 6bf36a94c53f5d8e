//go:build unix

package worktree

import "golang.org/x/sys/unix"

// stampOf uses the inode's change time, which no program can set back.
func stampOf(path string) stamp {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil {
		return stamp{}
	}
	return stamp{Changed: st.Ctim.Nano(), Size: st.Size}
}
