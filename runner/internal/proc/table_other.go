//go:build !linux && !darwin

package proc

import (
	"context"
	"errors"
)

func processes() ([]process, error) { return nil, errors.ErrUnsupported }
func lookUp(int) (process, bool)    { return process{}, false }
func arguments(int) []string        { return nil }
func environment(int) []string      { return nil }
func owner(int) int                 { return -1 }

// Listeners finds no ports on this system.
func Listeners(context.Context, int) []int { return nil }
