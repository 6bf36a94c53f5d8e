//go:build !linux

package proc

// Adopt does nothing here: orphans are found by their mark and their session.
func Adopt() {}

func reapOrphans(int) (stop func()) { return func() {} }
