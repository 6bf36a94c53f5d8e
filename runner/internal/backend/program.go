package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/moby/sys/atomicwriter"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/mkdir"
)

// A Program is an agent's executable, as the config describes it.
type Program struct {
	// Name is the back end's, for messages.
	Name string
	Bin  string
	// Args are added to the command line of each turn, and Env to every process.
	Args, Env []string
	// Install and SignIn tell the user what to do if it is missing or signed out.
	Install, SignIn string
	// Lacks has the JSON names of the arguments that it cannot honour.
	Lacks []string
	// RetryLimit is how long it may keep retrying a service that has failed.
	RetryLimit time.Duration
}

// Configured returns p with a config table's settings applied.
func (p Program) Configured(name string, table config.Backend) Program {
	p.Name, p.Bin, p.Args = name, config.ExpandHome(cmp.Or(table.Bin, p.Bin)), slices.Concat(p.Args, table.Args)
	p.Env, p.RetryLimit = slices.Clone(p.Env), time.Duration(cmp.Or(table.RetryPatienceMS, 90_000))*time.Millisecond
	for _, variable := range slices.Sorted(maps.Keys(table.Env)) {
		p.Env = append(p.Env, variable+"="+config.ExpandHome(table.Env[variable]))
	}
	return p
}

// Locate returns the executable's path.
func (p Program) Locate() (string, error) {
	path, err := exec.LookPath(p.Bin)
	if err != nil {
		return "", fmt.Errorf("the program %q of the %s back end was %w: %s", p.Bin, p.Name, ErrNotInstalled, p.Install)
	}
	return path, nil
}

// Ask runs the program briefly, outside any task, and returns its output.
func (p Program) Ask(ctx context.Context, dir, stdin string, args ...string) (string, error) {
	path, err := p.Locate()
	if err != nil {
		return "", err
	}
	stdout, stderr, err := proc.Ask(ctx, proc.Command{
		Argv: append([]string{path}, args...), Dir: dir,
		Env: slices.Concat(worktree.Environ(), []string{"PWD=" + dir}, p.Env), Stdin: strings.NewReader(stdin),
	})
	if err != nil {
		words := text.Line(stderr+stdout, 1000)
		if Diagnose(words) == task.Auth {
			words += ". " + p.SignIn
		}
		return "", fmt.Errorf("%s %s: %w: %s", p.Name, args[0], err, words)
	}
	return strings.TrimSpace(stdout), nil
}

// Variable returns a variable's value in the program's environment.
func (p Program) Variable(name string) string {
	for _, entry := range slices.Backward(p.Env) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return os.Getenv(name)
}

// Folder returns the folder that a variable names or, if that is unset, underHome in the user's home.
func (p Program) Folder(variable, underHome string) string {
	return cmp.Or(p.Variable(variable), filepath.Join(p.Variable("HOME"), underHome))
}

// UsualDirs returns those of the program's conventional state folders that exist.
func (p Program) UsualDirs() []string {
	name := filepath.Base(p.Bin)
	return Existing(append([]string{filepath.Join(p.Variable("HOME"), "."+name)}, p.XDGDirs(name)...)...)
}

// Existing returns those of the paths that exist.
func Existing(paths ...string) []string {
	return slices.DeleteFunc(paths, func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
}

// XDGDirs returns the data, state, cache and config folders of the given name.
func (p Program) XDGDirs(name string) []string {
	return []string{
		filepath.Join(p.Folder("XDG_DATA_HOME", ".local/share"), name),
		filepath.Join(p.Folder("XDG_STATE_HOME", ".local/state"), name),
		filepath.Join(p.Folder("XDG_CACHE_HOME", ".cache"), name),
		filepath.Join(p.Folder("XDG_CONFIG_HOME", ".config"), name),
	}
}

// FirstSet returns the name of the first of the variables that has a value.
func (p Program) FirstSet(names ...string) string {
	for _, name := range names {
		if p.Variable(name) != "" {
			return name
		}
	}
	return ""
}

// WriteAtomically replaces a file at once, since another task's agent may be reading it.
func WriteAtomically(path string, content []byte, mode os.FileMode) error {
	if err := mkdir.All(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicwriter.WriteFile(path, content, mode)
}

// Inspect finds the program and its version.
func (p Program) Inspect(ctx context.Context) Inspection {
	version, err := p.Ask(ctx, os.TempDir(), "", "--version")
	return Inspection{Found: !errors.Is(err, ErrNotInstalled), Version: text.Line(version, 60), Problem: err}
}

// Agents lists nothing. A back end whose program has custom agents overrides it.
func (Program) Agents(context.Context, string) (string, error) { return "", nil }

// CutFlag takes a flag out of a command line, in any of its spellings, and returns its last value.
func CutFlag(args []string, name string) (rest []string, value string) {
	for i := 0; i < len(args); i++ {
		flag, joined, isJoined := strings.Cut(args[i], "=")
		switch {
		case flag != "-"+name && flag != "--"+name:
			rest = append(rest, args[i])
		case isJoined:
			value = joined
		case i+1 < len(args):
			i++
			value = args[i]
		}
	}
	return rest, value
}
