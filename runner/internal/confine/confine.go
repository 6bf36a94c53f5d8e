// Package confine has the kernel refuse a program's writes outside given places. It imports nothing of Coppice's.
package confine

import (
	"errors"
	"os"
	"slices"
)

// Command is the first argument of this binary when it restricts itself and then execs the program to confine.
// The parent cannot do that itself, since a restriction can never be lifted.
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
