package backend

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A Program is an agent's executable, as the config describes it.
type Program struct {
	// Name is the back end's, for messages.
	Name string
	Bin  string
	// Args are added to the command line of each turn, and Env to every process.
	Args, Env []string
	// Install and SignIn say what to do if it is missing or signed out.
	Install, SignIn string
	// Patience is how long it may wait for a service that has failed.
	Patience time.Duration
}

// Configured returns p with what a config table says of it.
func (p Program) Configured(name string, table config.Backend) Program {
	p.Name, p.Bin, p.Args = name, config.ExpandHome(cmp.Or(table.Bin, p.Bin)), slices.Concat(p.Args, table.Args)
	p.Env, p.Patience = slices.Clone(p.Env), time.Duration(cmp.Or(table.RetryPatienceMS, 90_000))*time.Millisecond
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

// Ask runs the program for a listing.
func (p Program) Ask(ctx context.Context, dir, stdin string, args ...string) (string, error) {
	path, err := p.Locate()
	if err != nil {
		return "", err
	}
	stdout, stderr, err := proc.Ask(ctx, proc.Command{
		Argv: append([]string{path}, args...), Dir: dir, Env: slices.Concat(worktree.Environ(), []string{"PWD=" + dir}, p.Env), Stdin: strings.NewReader(stdin),
	})
	if err == nil {
		return strings.TrimSpace(stdout), nil
	}
	words := text.Line(stderr+stdout, 1000)
	if Diagnose(words) == task.Auth {
		words += ". " + p.SignIn
	}
	return "", fmt.Errorf("%s %s: %w: %s", p.Name, args[0], err, words)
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

// Place returns the folder that a variable names, or else the one below the user's home.
func (p Program) Place(variable, underHome string) string {
	return cmp.Or(p.Variable(variable), filepath.Join(p.Variable("HOME"), underHome))
}

// UsualDirs returns the folders that programs commonly keep their files in, where this one has them.
func (p Program) UsualDirs() []string {
	name := filepath.Base(p.Bin)
	dirs := []string{filepath.Join(p.Variable("HOME"), "."+name)}
	return slices.DeleteFunc(append(dirs, p.XDGDirs(name)...), func(dir string) bool {
		_, err := os.Stat(dir)
		return err != nil
	})
}

// XDGDirs returns the data, state, cache and config folders of the given name.
func (p Program) XDGDirs(name string) []string {
	return []string{
		filepath.Join(p.Place("XDG_DATA_HOME", ".local/share"), name), filepath.Join(p.Place("XDG_STATE_HOME", ".local/state"), name),
		filepath.Join(p.Place("XDG_CACHE_HOME", ".cache"), name), filepath.Join(p.Place("XDG_CONFIG_HOME", ".config"), name),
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

// Publish writes a file that another task's agent may be reading.
func Publish(path string, content []byte, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft := path + "." + rand.Text()
	defer os.RemoveAll(draft)
	if err := os.WriteFile(draft, content, mode); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// Inspect finds the program and its version.
func (p Program) Inspect(ctx context.Context) Inspection {
	version, err := p.Ask(ctx, os.TempDir(), "", "--version")
	return Inspection{Found: !errors.Is(err, ErrNotInstalled), Version: text.Line(version, 60), Problem: err}
}
