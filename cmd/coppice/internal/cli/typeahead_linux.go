package cli

import "golang.org/x/sys/unix"

// dropTypeahead discards what has been typed on the terminal and not yet read.
func dropTypeahead() { _ = unix.IoctlSetInt(unix.Stdin, unix.TCFLSH, unix.TCIFLUSH) }
