package snapshot

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/pathset"
)

// A CopyRequest picks ignored files to copy from one checkout to another.
type CopyRequest struct {
	From, To worktree.Repo
	// Patterns is in gitignore syntax.
	Patterns []byte
	// Paths names more files and folders, which is quicker than a pattern.
	Paths []string
}

// Copied says what CopyIgnored did.
type Copied struct {
	// Sources lists the ignored files and folders that it copied from.
	Sources []string
	// New lists what To did not have.
	New []string
	// Shared lists the links that still lead to a folder of the user's, which was not fit to copy.
	Shared []string
}

type copier struct {
	CopyRequest
	Copied
	ctx     context.Context
	ignored pathset.Set
	// wanted has all that is to be copied, and the folders above that.
	wanted pathset.Set
	// following lists the folders that links have led the copy to.
	following []string
}

// CopyIgnored copies the files that From ignores and that the request picks. It overwrites nothing.
func CopyIgnored(ctx context.Context, req CopyRequest) (Copied, error) {
	c := &copier{CopyRequest: req, ctx: ctx, wanted: pathset.Set{}}
	matched, err := c.matchPatterns()
	if err != nil {
		return Copied{}, err
	}
	named, err := c.matchPaths()
	if err != nil {
		return Copied{}, err
	}
	paths := slices.Concat(matched, named)
	for _, path := range paths {
		c.wanted[path] = true
		for parent := range pathset.Ancestors(path) {
			c.wanted[parent] = true
		}
	}
	for _, path := range paths {
		if err := c.copyPath(path); err != nil {
			return Copied{}, err
		}
	}
	c.Sources = pathset.Union(c.Sources)
	return c.Copied, nil
}

func (c *copier) matchPatterns() (paths []string, err error) {
	if len(c.Patterns) == 0 {
		return nil, nil
	}
	dir, err := disk.Scratch(c.From.StateDir)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "patterns")
	if err := os.WriteFile(file, c.Patterns, 0o600); err != nil {
		return nil, err
	}
	matched, err := c.From.Git().Fields(c.ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-from="+file)
	if err != nil || len(matched) == 0 {
		return nil, err
	}
	found, err := scan(c.ctx, c.From.Git(), "all")
	if err != nil {
		return nil, err
	}
	c.ignored = pathset.New(found.ignored)
	for _, path := range matched {
		if source, isIgnored := c.ignored.Covering(path); isIgnored {
			paths, c.Sources = append(paths, strings.TrimSuffix(path, "/")), append(c.Sources, source)
		}
	}
	return paths, nil
}

// matchPaths returns those of Paths that git ignores.
func (c *copier) matchPaths() (paths []string, err error) {
	var asked []string
	for _, path := range c.Paths {
		asked = append(asked, "./"+path) // check-ignore refuses literal pathspecs
	}
	if len(asked) == 0 {
		return nil, nil
	}
	// It also fails if nothing is ignored, and on a path in a submodule. It has answered for those before that.
	ignored, _ := c.From.Git().Env("GIT_LITERAL_PATHSPECS=0").StdinFields(asked).Fields(c.ctx, "check-ignore", "-z", "--stdin")
	for _, path := range ignored {
		paths = append(paths, strings.TrimPrefix(path, "./"))
	}
	c.Sources = append(c.Sources, paths...)
	return paths, c.ctx.Err()
}

func (c *copier) copyPath(path string) error {
	isNew := false
	for parent := range pathset.Ancestors(path) {
		// A link among the parent folders could lead the copy out of the worktree.
		if info, err := os.Lstat(c.To.Abs(parent)); err == nil && !info.IsDir() {
			return nil
		} else if err != nil {
			if err := disk.CopyEntry(c.From.Abs(parent), c.To.Abs(parent)); err != nil {
				return err
			}
			if !isNew {
				c.New, isNew = append(c.New, parent), true
			}
		}
	}
	if disk.Exists(c.To.Abs(path)) {
		return nil
	}
	if last := len(c.New) - 1; last < 0 || !strings.HasPrefix(path, c.New[last]+"/") {
		c.New = append(c.New, path)
	}
	return c.copyTree(c.From.Abs(path), path)
}

// copyTree copies a file, a link or a whole folder to a path of the worktree.
func (c *copier) copyTree(top, path string) error {
	return filepath.WalkDir(top, func(source string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return unlessGone(err)
		case c.ctx.Err() != nil:
			return c.ctx.Err()
		case entry.Type() == fs.ModeSymlink:
			return unlessGone(c.copyLink(source, path+source[len(top):]))
		}
		return unlessGone(disk.CopyEntry(source, c.To.Abs(path+source[len(top):])))
	})
}

// unlessGone drops the error for a file that was deleted meanwhile, as happens in caches.
func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
