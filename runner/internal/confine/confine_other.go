//go:build !linux

package confine

import "errors"

// Check says why this machine cannot confine.
func Check() error { return errors.New("it needs Linux") }

func restrictAndRun(_, _ []string) error { return Check() }
