package snapshot

import (
	"context"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/git"
	"github.com/coppice/coppice/worktree/internal/pathset"
	"github.com/coppice/coppice/worktree/internal/stamps"
)

// look finds how the checkout differs from the index: by the manifest's stamps where those are sure to give what
// git would, and else by a full scan, after which it takes a new manifest.
func (ix *index) look(ctx context.Context) (status, error) {
	if ix.manifest != nil {
		c := &comparison{ctx: ctx, ix: ix, m: ix.manifest, objects: ix.repo.Reader(ctx)}
		defer c.close()
		if found, sure := c.run(); sure {
			ix.leaveFileBehind() // git compares whole seconds, so it could pass over what was found
			return found, nil
		}
	}
	var began stamps.Time
	if ix.rules != "" {
		began = stamps.NextTick()
	}
	found, err := ix.scanInFull(ctx)
	if err != nil {
		return found, err
	}
	if err := ix.scanReplacedFiles(ctx, &found); err != nil {
		return found, err
	}
	if ix.tree == "" && ix.rules != "" && !found.unusual {
		if ix.tree, err = stagedTree(ctx, ix.repo, found.head, found.stagedChanges); err != nil {
			return found, err
		}
	}
	ix.takeManifest(found, began)
	return found, nil
}

// stagedTree returns the tree of an index that has some changes to a commit.
func stagedTree(
	ctx context.Context, r worktree.Repo, head worktree.CommitID, staged []worktree.Change,
) (worktree.TreeID, error) {
	point, err := r.PointAt(ctx, head)
	if err != nil {
		return "", err
	}
	return r.EditTree(ctx, point.Tree, staged)
}

// A comparison works out a status from the entries whose stamps differ from a manifest's.
type comparison struct {
	ctx         context.Context
	ix          *index
	m           *manifest
	objects     *worktree.Reader
	checkIgnore *git.Session

	// untracked and ignored have the new entries of those kinds.
	untracked, ignored []string
	// doubt is set once anything is met that takes a full scan.
	doubt bool
}

func (c *comparison) close() {
	c.objects.Close()
	if c.checkIgnore != nil {
		_ = c.checkIgnore.Close()
	}
}

func (c *comparison) run() (found status, sure bool) {
	m := c.m
	c.doubt = m.Rules != c.ix.rules
	difference, err := m.Root.Compare(c.ix.repo.Root, c.sortNewEntry)
	if err != nil || c.doubt || slices.ContainsFunc(difference.Paths, isRuleFile) {
		return found, false
	}
	if found.head, err = c.ix.repo.Resolve(c.ctx, "HEAD"); err != nil {
		return found, false
	}
	edited := setOf(difference.Paths)
	for _, path := range m.Ignored {
		if !edited[path] {
			c.ignored = append(c.ignored, path)
		}
		delete(edited, path)
	}
	found.ignored = pathset.Union(c.ignored)
	for _, path := range m.retracked {
		edited[path] = true
		c.sortRetracked(path)
	}
	c.sortPaths(&found, edited)
	m.Changed, m.Untracked = slices.Concat(found.changed, found.touched), slices.Clone(found.untracked)
	m.Ignored, m.retracked, m.unsaved = slices.Clone(found.ignored), nil, m.unsaved || difference.Any
	return found, !c.doubt
}

// sortPaths adds to found each path that is edited now, or differed from the tree before.
func (c *comparison) sortPaths(found *status, edited map[string]bool) {
	m := c.m
	untracked, changed := setOf(slices.Concat(m.Untracked, c.untracked)), setOf(m.Changed)
	for _, path := range pathset.Union(slices.Collect(maps.Keys(edited)), m.Changed, m.Untracked, c.ix.submodules) {
		entry := c.entry(path)
		if strings.HasSuffix(path, "/") || path == ".git" {
			continue
		}
		isFile, isStorable := c.onDisk(path)
		c.doubtIf(!isStorable)
		c.doubtIf(!isFile && entry.Mode.IsFile() && c.ix.maySkipFiles)
		switch {
		case entry.Mode == filemode.Empty || entry.Mode == filemode.Dir:
			c.doubtIf(!untracked[path]) // git knows it by another name
			if isFile {
				found.untracked = append(found.untracked, path)
			}
		case entry.Mode != filemode.Submodule && changed[path] && !edited[path]:
			found.changed = append(found.changed, path)
		default:
			found.touched = append(found.touched, path)
		}
	}
}

// sortRetracked classifies a path that the user has added to their index, changed there, or dropped from it.
func (c *comparison) sortRetracked(path string) {
	if mode := c.entry(path).Mode; mode != filemode.Empty && mode != filemode.Dir {
		return
	}
	if isFile, _ := c.onDisk(path); isFile {
		ignored, err := c.isIgnored(path)
		c.doubtIf(ignored || err != nil)
	}
	c.untracked = append(c.untracked, path)
}

func (c *comparison) doubtIf(doubt bool) { c.doubt = c.doubt || doubt }

// setOf differs from pathset.New in keeping a folder's slash, which tells it from a file that has taken its place.
func setOf(paths []string) map[string]bool {
	set := make(map[string]bool, len(paths))
	for _, path := range paths {
		set[path] = true
	}
	return set
}

// entry returns what is tracked at a path.
func (c *comparison) entry(path string) worktree.Entry {
	path = strings.TrimSuffix(path, "/")
	entry, err := c.objects.Entry(c.m.Tree, path)
	isUnknownSubmodule := entry.Mode == filemode.Submodule && !slices.Contains(c.ix.submodules, path)
	c.doubtIf(err != nil || entry.OtherCase || isUnknownSubmodule)
	return entry
}

// onDisk reports whether anything but a folder is at path, and whether git could store what is there.
func (c *comparison) onDisk(path string) (isFile, isStorable bool) {
	info, err := c.ix.repo.Lstat(path)
	if disk.IsGone(err) || err == nil && info.IsDir() {
		return false, true
	}
	return true, err == nil && info.Mode().Type()&^fs.ModeSymlink == 0 && !isUnreadable(c.ix.repo.Abs(path))
}

// sortNewEntry reports whether git would look at a new file, or into a new folder.
func (c *comparison) sortNewEntry(path string) (watch bool) {
	name, isFolder := strings.CutSuffix(path, "/")
	if name == ".git" {
		return false
	}
	gitRespells := c.ix.settings["core.precomposeunicode"] != "false" && utf8.RuneCountInString(name) != len(name)
	entry := c.entry(name)
	c.doubtIf(isGitEntry(name) || isRuleFile(name) || gitRespells)
	switch isTracked := entry.Mode != filemode.Empty && (entry.Mode == filemode.Dir) == isFolder; {
	case entry.Mode == filemode.Submodule:
		return false
	case isTracked:
		return true
	case c.doubt:
		return false
	}
	ignored, err := c.isIgnored(name)
	c.doubtIf(err != nil)
	if ignored {
		c.ignored = append(c.ignored, path)
	} else if !isFolder {
		c.untracked = append(c.untracked, path)
	}
	return !ignored
}

// isIgnored asks one git process about each new entry in turn.
func (c *comparison) isIgnored(path string) (_ bool, err error) {
	if c.checkIgnore == nil {
		// check-ignore refuses literal pathspecs, and a colon would begin magic.
		c.checkIgnore, err = c.ix.git.Env("GIT_LITERAL_PATHSPECS=0", "GIT_FLUSH=1").
			Start(c.ctx, "check-ignore", "--no-index", "--verbose", "--non-matching", "-z", "--stdin")
		if err != nil {
			return false, err
		}
	}
	answer, err := c.checkIgnore.AskFields("./"+path, 4) // the rule's file, line and pattern, and the path
	if err != nil {
		return false, err
	}
	return answer[2] != "" && !strings.HasPrefix(answer[2], "!"), nil
}
