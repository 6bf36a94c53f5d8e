package disk

import "golang.org/x/sys/unix"

// cloneFile makes a copy that shares the source's blocks, where APFS can.
func cloneFile(source, target string) bool {
	return unix.Clonefile(source, target, unix.CLONE_NOFOLLOW) == nil
}
