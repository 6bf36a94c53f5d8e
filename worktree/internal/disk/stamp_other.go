//go:build !unix

package disk

import "os"

// StampOf uses the modification time, for want of a change time.
func StampOf(path string) Stamp {
	info, err := os.Lstat(path)
	if err != nil {
		return Stamp{}
	}
	return Stamp{Changed: info.ModTime().UnixNano(), Size: info.Size()}
}
