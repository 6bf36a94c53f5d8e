//go:build !linux

package proc

// AdoptOrphans does nothing on this system, where orphans are found by their mark and their session.
func AdoptOrphans() {}

func reapOrphans(int) (stop func()) { return func() {} }

func childless() bool { return false }
