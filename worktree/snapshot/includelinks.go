package snapshot

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
)

// maxLinkedFolder is the size in bytes up to which a folder that an included link leads to is copied.
const maxLinkedFolder = 100 << 20

// copyLink copies a link so that a write to it reaches nothing of the user's. It leads to the worktree's own file
// where there is one, and is otherwise replaced by a copy. Installed packages and programs stay links, since they
// work only where they are.
func (c *copier) copyLink(source, path string) error {
	text, err := os.Readlink(source)
	if err != nil {
		return err
	}
	next := text
	if !filepath.IsAbs(text) {
		next = filepath.Join(filepath.Dir(source), text)
	}
	if relative, inside := c.inCheckout(next); inside && c.wanted[relative] {
		return c.linkInside(path, relative)
	}
	end, err := filepath.EvalSymlinks(source)
	if err != nil {
		if relative, inside := c.inCheckout(next); inside {
			return c.linkInside(path, relative)
		}
		return nil // it leads nowhere, and a write would make a file there
	}
	info, err := os.Stat(end)
	if err != nil {
		return err
	}
	relative, inside := c.inCheckout(end)
	isPackage := strings.Contains("/"+path, "/node_modules/") || strings.Contains(path, "/site-packages/")
	isProgram := !info.IsDir() && (info.Mode()&0o111 != 0 || !info.Mode().IsRegular())
	switch {
	case inside && (isPackage || c.wanted[relative] || c.isCode(relative)):
		return c.linkInside(path, relative)
	case isPackage, isProgram && !inside:
		return os.Symlink(next, c.To.Abs(path))
	case !info.IsDir() || c.fits(end):
		c.following = append(c.following, end)
		defer func() { c.following = c.following[:len(c.following)-1] }()
		return c.copyTree(end, path)
	case inside:
		return c.linkInside(path, relative)
	}
	c.Shared = append(c.Shared, path)
	return os.Symlink(end, c.To.Abs(path))
}

// isCode reports whether a path is one that the worktree has, or lacks because its tree does.
func (c *copier) isCode(path string) bool {
	return disk.Exists(c.To.Abs(path)) || c.ignored != nil && !c.ignored.Covers(path)
}

// fits reports whether a folder that a link leads to can be copied in its place.
func (c *copier) fits(folder string) bool {
	holds := func(other string) bool { return strings.HasPrefix(other+"/", folder+"/") }
	return !holds(c.From.Root) && !holds(c.To.Root) && !slices.ContainsFunc(c.following, holds) &&
		!disk.Exists(filepath.Join(folder, "pyvenv.cfg")) && worktree.SizeOf(folder, maxLinkedFolder) <= maxLinkedFolder
}

func (c *copier) inCheckout(file string) (path string, inside bool) {
	relative, err := filepath.Rel(c.From.Root, file)
	return filepath.ToSlash(relative), err == nil && filepath.IsLocal(relative)
}

// linkInside makes a relative link from one path of the worktree to another.
func (c *copier) linkInside(path, target string) error {
	text, err := filepath.Rel(filepath.Dir(c.To.Abs(path)), c.To.Abs(target))
	if err != nil {
		return err
	}
	return os.Symlink(text, c.To.Abs(path))
}
