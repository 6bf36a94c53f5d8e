package agy

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// A cli is an installed agy and the flags that its help lists.
type cli struct {
	backend.Program
	path  string
	flags []string
}

func (c cli) has(flag string) bool { return slices.Contains(c.flags, flag) }

var flagInHelp = text.Pattern(`(?m)(?:^[ \t]*|, )--?([a-z][a-z-]*)`)

// probe asks each build of agy for its help once. agy updates itself in place,
// so the cache goes by the file's size and time as well as its path.
func (a agy) probe(ctx context.Context) (cli, error) {
	path, err := a.Locate()
	if err != nil {
		return cli{}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return cli{}, err
	}
	build := sha256.Sum256(fmt.Append(nil, config.Resolve(path), info.Size(), info.ModTime().UnixNano()))
	cache := filepath.Join(a.cacheDir, fmt.Sprintf("agy-%x.json", build[:8]))
	c := cli{Program: a.Program, path: path}
	if data, err := os.ReadFile(cache); err == nil && json.Unmarshal(data, &c.flags) == nil {
		return c, nil
	}
	stdout, stderr, err := proc.Ask(ctx, proc.Command{
		Argv: []string{path, "--help"}, Dir: os.TempDir(), Env: append(worktree.Environ(), a.Env...),
	})
	for _, match := range flagInHelp().FindAllStringSubmatch(stdout+stderr, -1) {
		c.flags = append(c.flags, match[1])
	}
	switch {
	case c.has("output-format"):
		_ = backend.WriteAtomically(cache, text.JSON(c.flags), 0o600) // the cache only saves time
		return c, nil
	case err != nil:
		return cli{}, fmt.Errorf("%s --help failed (%w); try it in a terminal, and check AGY_BIN. %s",
			path, err, text.Line(stderr, 500))
	}
	return cli{}, fmt.Errorf(
		"%s has no --output-format: update the Antigravity CLI to 1.1.8 or newer, or set AGY_BIN to it", path)
}
