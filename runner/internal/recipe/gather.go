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
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// largestRead bounds a file, all of which is searched for keys however little is taken.
const largestRead = 32 << 20

// A haul is the files that a digest takes, and those that it does not.
type haul struct {
	pieces            []piece
	whole, truncated  []task.Ingested
	withheld, skipped []task.Omitted
	// room is what is left of max_total_bytes, and crowdedOut counts the files that found none.
	room, crowdedOut int
}

func gather(ctx context.Context, c config.Config, req task.DigestRequest) (*haul, error) {
	cwd, err := c.WorkDir(req.Cwd)
	if err != nil {
		return nil, err
	}
	root, visible, err := listFiles(ctx, c, cwd)
	if err != nil {
		return nil, err
	}
	h := &haul{room: cmp.Or(req.MaxTotalBytes, 2_000_000)}
	chosen, err := h.choose(root, cwd, visible, req)
	if err != nil {
		return nil, err
	}
	for _, path := range chosen {
		if file := filepath.Join(root, filepath.FromSlash(path)); !c.Permits(file) {
			return nil, fmt.Errorf("paths: %q is outside AGY_MCP_ROOT (%s)", path, c.Root)
		} else if ctx.Err() == nil {
			h.take(root, path, cmp.Or(req.MaxBytesPerFile, 200_000))
		}
	}
	if len(h.pieces) == 0 {
		var reasons []string
		for _, file := range slices.Concat(h.withheld, h.skipped) {
			reasons = append(reasons, fmt.Sprintf("%s (%s)", file.Path, file.Reason))
		}
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("paths: no file is left to read: %s", cmp.Or(text.Some(reasons), "extensions and exclude leave none")))
	}
	return h, ctx.Err()
}

// listFiles returns what is not ignored in the checkout, or outside git in cwd.
func listFiles(ctx context.Context, c config.Config, cwd string) (root string, visible []string, err error) {
	repo, err := worktree.Open(ctx, cwd, c.Home)
	if err == nil && repo.Root != "" {
		visible, err = repo.Visible(ctx)
		return repo.Root, visible, err
	} else if !errors.Is(err, worktree.ErrNotRepository) {
		return "", nil, cmp.Or(err, fmt.Errorf("cwd: %s has no files to read", cwd))
	}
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
	return cwd, visible, err
}

// choose keeps the order of paths, so that the caller decides what a cap leaves out.
func (h *haul) choose(root, cwd string, visible []string, req task.DigestRequest) (chosen []string, err error) {
	subdir, _ := config.Within(root, cwd)
	scope := func(patterns ...string) (audit.Scope, error) {
		for i, pattern := range patterns {
			if filepath.IsAbs(pattern) {
				patterns[i], _ = filepath.Rel(cwd, filepath.Join(config.Resolve(filepath.Dir(pattern)), filepath.Base(pattern)))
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
		return nil, fmt.Errorf("exclude: %w", err)
	}
	seen := map[string]bool{}
	for _, pattern := range req.Paths {
		wanted, err := scope(pattern)
		if err != nil || strings.HasPrefix(pattern, "!") {
			return nil, fmt.Errorf("paths: %w", cmp.Or(err, errors.New("give what to leave out in exclude")))
		}
		matches := slices.DeleteFunc(slices.Clone(visible), func(path string) bool { return !wanted.Allows(path) })
		if len(matches) == 0 {
			h.skip(task.Path(pattern), "it matches no file, or only ignored ones")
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
	return len(extensions) == 0 || slices.ContainsFunc(strings.Split(strings.Join(extensions, ","), ","), func(extension string) bool {
		return strings.HasSuffix(strings.ToLower(path), "."+strings.ToLower(strings.TrimLeft(extension, "*. ")))
	})
}

func (h *haul) skip(path task.Path, why string) {
	h.skipped = append(h.skipped, task.Omitted{Path: path, Reason: why})
}

func (h *haul) take(root, name string, most int) {
	var content []byte
	path, file := task.Path(name), filepath.Join(root, name)
	why, problem := secret.ByName(filepath.Join(filepath.Base(root), name)), ""
	switch {
	case why == "" && h.room <= 0:
		h.crowdedOut++
		problem = "max_total_bytes was reached"
	case why == "":
		content, problem = readText(file)
		why = secret.ByContent(content)
	}
	if why != "" {
		h.withheld = append(h.withheld, task.Omitted{Path: path, Reason: why})
		return
	} else if problem != "" {
		h.skip(path, problem)
		return
	}
	allowed := min(most, h.room)
	p := piece{head: fmt.Sprintf("<file path=%q>\n", string(path)), body: cut(string(content), allowed), foot: "\n</file>\n"}
	if len(p.body) < len(content) {
		p.head += "(only the start of it)\n"
		h.truncated = append(h.truncated, task.Ingested{Path: path, Bytes: len(p.body), Truncated: true})
	} else {
		h.whole = append(h.whole, task.Ingested{Path: path, Bytes: len(p.body)})
	}
	h.room -= min(allowed, len(content))
	h.pieces = append(h.pieces, p)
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

func (h *haul) warnings() []string {
	if len(h.truncated)+h.crowdedOut == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the answer rests on part of the files: the size caps cut %d and left out %d", len(h.truncated), h.crowdedOut)}
}
