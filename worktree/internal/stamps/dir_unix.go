//go:build linux || darwin

package stamps

import (
	"cmp"

	"golang.org/x/sys/unix"
)

// A dir is an open folder. Asking it about a name spares the system the walk along a whole path.
type dir struct {
	fd   int
	path string
}

const folderFlags = onlyToLook | unix.O_DIRECTORY | unix.O_CLOEXEC

func openRoot(path string) (*dir, error) {
	var system unix.Statfs_t
	if unix.Statfs(path, &system) != nil || !isReliable(&system) {
		return nil, errUnreliable
	}
	fd, err := unix.Open(path, folderFlags, 0)
	return &dir{fd: fd, path: path}, err
}

func (d *dir) open(path string) (*dir, error) {
	fd, err := unix.Openat(d.fd, cmp.Or(path, "."), folderFlags, 0)
	return &dir{fd: fd}, err
}

func (d *dir) close() { _ = unix.Close(d.fd) }

func (d *dir) stat(name string) (info, error) {
	var st unix.Stat_t
	err := unix.Fstatat(d.fd, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	//nolint:unconvert // the types differ between systems
	return info{changed: Time(st.Ctim.Nano()), device: uint64(st.Dev), inode: st.Ino, size: uint64(st.Size)}, err
}
