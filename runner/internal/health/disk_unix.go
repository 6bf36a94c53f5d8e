//go:build linux || darwin

package health

import "golang.org/x/sys/unix"

func freeBytes(path string) (uint64, error) {
	var disk unix.Statfs_t
	err := unix.Statfs(path, &disk)
	return disk.Bavail * uint64(disk.Bsize), err
}
