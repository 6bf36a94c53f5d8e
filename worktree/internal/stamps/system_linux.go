package stamps

import "golang.org/x/sys/unix"

// Now reads the clock that files get their times from.
func Now() Time {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // it cannot fail for this clock
	return Time(now.Nano())
}

// isReliable knows the file systems that keep true change times, by this machine's clock. Those of a network, of
// FUSE or of Windows may not.
func isReliable(system *unix.Statfs_t) bool {
	const zfs = 0x2fc12fc1
	switch uint32(system.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.BCACHEFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfs:
		return true
	}
	return false
}

// onlyToLook opens a folder for asking about its entries.
const onlyToLook = unix.O_PATH
