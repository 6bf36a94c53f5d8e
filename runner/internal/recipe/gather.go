package recipe

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/coppice/coppice/audit"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/secret"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// largestRead bounds a file's size, since the whole file is searched for keys even if only its start is used.
const largestRead = 32 << 20

// A selection is the files that a digest reads, and those that it leaves out.
type selection struct {
	pieces            []piece
	whole, truncated  []task.Ingested
	withheld, skipped []task.Omitted
	// room is what is left of the total size limit, and crowdedOut counts the files that did not fit.
	room, crowdedOut int
}

func gather(ctx context.Context, c config.Config, req task.DigestRequest) (*selection, error) {
	cwd, err := c.WorkDir(req.Cwd)
	if err != nil {
		return nil, err
	}
	root, visible, err := listFiles(ctx, c, cwd)
	if err != nil {
		return nil, err
	}
	sel := &selection{room: cmp.Or(req.MaxTotalBytes, 2_000_000)}
	chosen, err := sel.choose(ctx, root, cwd, visible, req)
	if err != nil {
		return nil, err
	}
	for _, path := range chosen {
		if !c.Permits(filepath.Join(root, filepath.FromSlash(path))) {
			return nil, task.Invalid("paths", "%q is outside AGY_MCP_ROOT (%s)", path, c.Root)
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		sel.take(root, path, cmp.Or(req.MaxBytesPerFile, 200_000))
	}
	if len(sel.pieces) == 0 {
		var reasons []string
		for _, file := range slices.Concat(sel.withheld, sel.skipped) {
			reasons = append(reasons, fmt.Sprintf("%s (%s)", file.Path, file.Reason))
		}
		return nil, task.Invalid("paths", "no file is left to read: %s",
			cmp.Or(text.Some(reasons), "extensions and exclude leave none"))
	}
	return sel, nil
}

// listFiles returns the files that are not ignored: those of the checkout or, outside git, those under cwd.
func listFiles(ctx context.Context, c config.Config, cwd string) (root string, visible []string, err error) {
	repo, err := worktree.Open(ctx, cwd, c.Home)
	switch {
	case errors.Is(err, worktree.ErrNotRepository):
		visible, err = walk(ctx, cwd)
		return cwd, visible, err
	case err != nil:
		return "", nil, err
	case repo.Root == "":
		return "", nil, task.Invalid("cwd", "%s has no files to read", cwd)
	}
	visible, err = repo.Visible(ctx)
	return repo.Root, visible, err
}

// walk lists the files of a folder that is in no repository, but still obeys its .gitignore files.
func walk(ctx context.Context, cwd string) (visible []string, err error) {
	rules := []gitignore.Pattern{gitignore.ParsePattern(".git", nil)}
	err = fs.WalkDir(os.DirFS(cwd), ".", func(path string, entry fs.DirEntry, err error) error {
		segments := slices.DeleteFunc(strings.Split(path, "/"), func(segment string) bool { return segment == "." })
		switch ignored := err != nil || gitignore.NewMatcher(rules).Match(segments, entry.IsDir()); {
		case ignored && (entry == nil || entry.IsDir()):
			return fs.SkipDir
		case entry.IsDir():
			lines, _ := config.ReadText(filepath.Join(cwd, path, ".gitignore"))
			for line := range strings.SplitSeq(string(lines), "\n") {
				if strings.TrimSpace(line) != "" && line[0] != '#' {
					rules = append(rules, gitignore.ParsePattern(line, segments))
				}
			}
		case !ignored:
			visible = append(visible, path)
		}
		return ctx.Err()
	})
	return visible, err
}

// choose keeps the order of paths, so that the caller decides what a cap leaves out.
func (sel *selection) choose(
	ctx context.Context, root, cwd string, visible []string, req task.DigestRequest,
) (chosen []string, err error) {
	subdir, _ := config.Within(root, cwd)
	scope := func(patterns ...string) (audit.Scope, error) {
		for i, pattern := range patterns {
			if filepath.IsAbs(pattern) {
				resolved := filepath.Join(config.Resolve(filepath.Dir(pattern)), filepath.Base(pattern))
				patterns[i], _ = filepath.Rel(cwd, resolved)
			}
		}
		return audit.ParseScope(filepath.ToSlash(subdir), patterns)
	}
	excludes := slices.Clone(req.Exclude)
	for _, pattern := range req.Exclude {
		if !strings.Contains(strings.TrimSuffix(pattern, "/"), "/") {
			excludes = append(excludes, "**/"+pattern)
		}
	}
	excluded, err := scope(excludes...)
	if err != nil {
		return nil, task.About("exclude", err)
	}
	seen := map[string]bool{}
	for _, pattern := range req.Paths {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		wanted, err := scope(pattern)
		if err != nil {
			return nil, task.About("paths", err)
		}
		if strings.HasPrefix(pattern, "!") {
			return nil, task.Invalid("paths", "a pattern cannot start with !").Give("exclude", "", "to leave files out")
		}
		matches := slices.DeleteFunc(slices.Clone(visible), func(path string) bool { return !wanted.Allows(path) })
		if len(matches) == 0 {
			sel.skip(task.Path(pattern), "it matches no file, or only ignored ones")
		}
		for _, path := range matches {
			if !seen[path] && hasExtension(path, req.Extensions) && (!excluded.Limited() || !excluded.Allows(path)) {
				chosen, seen[path] = append(chosen, path), true
			}
		}
	}
	return chosen, nil
}

func hasExtension(path string, extensions []string) bool {
	all := strings.Split(strings.Join(extensions, ","), ",")
	return len(extensions) == 0 || slices.ContainsFunc(all, func(extension string) bool {
		return strings.HasSuffix(strings.ToLower(path), "."+strings.ToLower(strings.TrimLeft(extension, "*. ")))
	})
}

func (sel *selection) skip(path task.Path, why string) {
	sel.skipped = append(sel.skipped, task.Omitted{Path: path, Reason: why})
}

func (sel *selection) withhold(path task.Path, why string) {
	sel.withheld = append(sel.withheld, task.Omitted{Path: path, Reason: why})
}

func (sel *selection) take(root, name string, most int) {
	path := task.Path(name)
	read := func() ([]byte, bool) {
		content, problem := readText(filepath.Join(root, name))
		return content, problem == ""
	}
	if why := secret.ByFile(filepath.Join(filepath.Base(root), name), read); why != "" {
		sel.withhold(path, why)
		return
	}
	if sel.room <= 0 {
		sel.crowdedOut++
		sel.skip(path, "max_total_bytes was reached")
		return
	}
	content, problem := readText(filepath.Join(root, name))
	if why := secret.ByContent(content); why != "" {
		sel.withhold(path, why)
		return
	}
	if problem != "" {
		sel.skip(path, problem)
		return
	}
	allowed := min(most, sel.room)
	p := piece{head: fmt.Sprintf("<file path=%q>\n", string(path)),
		body: cut(string(content), allowed), foot: "\n</file>\n",
	}
	if len(p.body) < len(content) {
		p.head += "(only the start of it)\n"
		sel.truncated = append(sel.truncated, task.Ingested{Path: path, Bytes: len(p.body), Truncated: true})
	} else {
		sel.whole = append(sel.whole, task.Ingested{Path: path, Bytes: len(p.body)})
	}
	sel.room -= min(allowed, len(content))
	sel.pieces = append(sel.pieces, p)
}

func readText(file string) (content []byte, problem string) {
	switch info, err := os.Lstat(file); {
	case err != nil:
		return nil, "it is not there"
	case info.Mode()&fs.ModeSymlink != 0, config.Resolve(file) != file:
		return nil, "it is a symlink, or behind one"
	case !info.Mode().IsRegular():
		return nil, "it is a nested repository, or no plain file"
	case info.Size() > largestRead:
		return nil, fmt.Sprintf("it is over %d MiB", largestRead>>20)
	}
	content, err := config.ReadText(file)
	if err != nil {
		return nil, "it cannot be read"
	} else if bytes.IndexByte(content, 0) >= 0 {
		return nil, "it is binary"
	}
	return bytes.ToValidUTF8(content, []byte("\ufffd")), ""
}
