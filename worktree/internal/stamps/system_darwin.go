package stamps

import (
	"time"

	"golang.org/x/sys/unix"
)

// Now returns a time that no file will get from now on.
func Now() Time { return Time(time.Now().Add(-time.Millisecond).UnixNano()) }

func isReliable(system *unix.Statfs_t) bool {
	return unix.ByteSliceToString(system.Fstypename[:]) == "apfs"
}

const onlyToLook = unix.O_RDONLY
