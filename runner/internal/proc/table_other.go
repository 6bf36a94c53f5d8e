//go:build !linux && !darwin

package proc

import "errors"

func processes() ([]process, error) { return nil, errors.ErrUnsupported }
func lookUp(int) (process, bool)    { return process{}, false }
func arguments(int) []string        { return nil }
func environment(int) []string      { return nil }
