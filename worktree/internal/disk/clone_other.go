//go:build !darwin

package disk

// cloneFile leaves it to CopyFile: on Linux io.Copy uses copy_file_range, which
// shares blocks where the file system can.
func cloneFile(_, _ string) bool { return false }
