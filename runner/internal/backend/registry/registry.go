// Package registry finds back ends by name.
package registry

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/agy"
	"github.com/coppice/coppice/runner/internal/backend/command"
	"github.com/coppice/coppice/runner/internal/config"
)

// Exec is the name of the back end that runs one shell command from the CLI.
const Exec = "command"

// types has one line for each type of back end. Every type but Exec is also a
// built-in back end of the same name.
var types = map[string]func(config.Config, string, config.Backend) (backend.Backend, error){
	"agy": agy.New,
	Exec:  command.New,
}

// Open returns the named back end, or one that runs the shell command exec.
func Open(c config.Config, name, exec string) (backend.Backend, error) {
	table, configured := c.Backends[name]
	switch {
	case exec != "":
		table = config.Backend{Type: Exec, Argv: []string{"sh", "-c", "--", exec}}
	case !slices.Contains(Names(c), name):
		return nil, fmt.Errorf("there is no back end %q: use %s, or add [backends.%s] to %s", name, strings.Join(Names(c), ", "), name, c.Path)
	case !configured:
		table.Type = name
	}
	build, known := types[table.Type]
	if !known {
		return nil, fmt.Errorf("type must be one of %s, not %q", strings.Join(slices.Sorted(maps.Keys(types)), ", "), table.Type)
	}
	return build(c, name, table)
}

// Names lists the back ends that a call can name.
func Names(c config.Config) []string {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(types)), func(name string) bool { return name == Exec })
	names = slices.AppendSeq(names, maps.Keys(c.Backends))
	slices.Sort(names)
	return slices.Compact(names)
}

// Check finds mistakes in the config's back ends.
func Check(c config.Config) error {
	for _, name := range slices.Sorted(maps.Keys(c.Backends)) {
		if _, err := Open(c, name, ""); err != nil {
			return fmt.Errorf("%s: backends.%s: %w", c.Path, name, err)
		}
	}
	if _, err := Open(c, c.DefaultBackend, ""); err != nil {
		return fmt.Errorf("COPPICE_BACKEND or default_backend: %w", err)
	}
	return nil
}

// Advise adds, to the error for an agent that is not installed, the other back
// ends that the caller could name.
func Advise(c config.Config, name string, err error) error {
	if !errors.Is(err, backend.ErrNotInstalled) {
		return err
	}
	others := slices.DeleteFunc(Names(c), func(other string) bool { return other == name })
	if len(others) == 0 {
		return fmt.Errorf("%w. Or make any program a back end in %s, or use coppice run --exec", err, c.Path)
	}
	return fmt.Errorf("%w. Or set backend to one of: %s", err, strings.Join(others, ", "))
}
