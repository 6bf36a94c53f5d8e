// Package confine has the kernel refuse a program's writes outside given places.
package confine

import (
	"errors"
	"os"
	"slices"
)

// Command is the first argument of this binary when it stands between a parent
// and a program to confine. A restriction cannot be lifted, so the parent cannot
// take it on itself.
const Command = "_confine"

// Wrap returns the command line that runs argv with only the given files and
// folders writable.
func Wrap(writable, argv []string) ([]string, error) {
	self, err := os.Executable()
	return slices.Concat([]string{self, Command}, writable, []string{"--"}, argv), err
}

// Main takes the arguments after Command, and returns only if it fails.
func Main(args []string) error {
	split := slices.Index(args, "--")
	if split < 0 || split == len(args)-1 {
		return errors.New("no program to confine")
	}
	return restrictAndRun(args[:split], args[split+1:])
}
