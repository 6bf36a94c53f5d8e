//go:build !darwin

package worktree

// cloneFile leaves it to copyFile: on Linux io.Copy uses copy_file_range, which
// shares blocks where the file system can.
func cloneFile(_, _ string) bool { return false }
