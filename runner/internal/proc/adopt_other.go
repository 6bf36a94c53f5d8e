//go:build !linux

package proc

// Adopt does nothing on this system, where orphans are found by their mark and their session.
func Adopt() {}

func reapOrphans(int) (stop func()) { return func() {} }

func childless() bool { return false }
