//go:build unix

package disk

import "golang.org/x/sys/unix"

// StampOf uses the inode's change time, which no program can set back.
func StampOf(path string) Stamp {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil {
		return Stamp{}
	}
	return Stamp{Changed: st.Ctim.Nano(), Size: st.Size, Inode: st.Ino}
}
