//go:build !darwin

package disk

// cloneFile leaves the work to CopyFile: on Linux io.Copy uses copy_file_range, which
// shares blocks where the file system can.
func cloneFile(_, _ string) bool { return false }
