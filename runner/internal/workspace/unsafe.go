package workspace

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// maxFileSize is where git hosts begin to warn of a file, or to refuse it.
const maxFileSize = 50 << 20

// An Edit is the changes that lead from one tree to another.
type Edit struct {
	From, To worktree.TreeID
	Changes  []worktree.Change
}

// UnsafeFiles returns the files of an edit that must not land unless the user names them, sorted by path.
func (w Workspace) UnsafeFiles(ctx context.Context, edit Edit) ([]task.UnsafeFile, error) {
	reader := w.repo.Reader(ctx)
	defer reader.Close()
	return w.UnsafeFilesWith(ctx, reader, edit)
}

// UnsafeFilesWith is UnsafeFiles through the caller's reader.
func (w Workspace) UnsafeFilesWith(ctx context.Context, reader *worktree.Reader, edit Edit) ([]task.UnsafeFile, error) {
	files, err := w.screenWith(ctx, reader).Unsafe(edit)
	if err != nil {
		return nil, err
	}
	clashes, err := caseClashes(reader, edit)
	return JoinUnsafe(files, clashes), err
}

// JoinUnsafe sorts lists into one, with the first reason for each file.
func JoinUnsafe(lists ...[]task.UnsafeFile) []task.UnsafeFile {
	files := slices.Concat(lists...)
	slices.SortStableFunc(files, func(a, b task.UnsafeFile) int { return strings.Compare(string(a.Path), string(b.Path)) })
	return slices.CompactFunc(files, func(a, b task.UnsafeFile) bool { return a.Path == b.Path })
}

// DescribeUnsafe names the first files for a message, each with its reason.
func DescribeUnsafe(files []task.UnsafeFile) string {
	const shown = 10
	var named []string
	for _, file := range files[:min(len(files), shown)] {
		named = append(named, fmt.Sprintf("%s (%s)", text.Line(file.Path.String(), 200), file.Reason))
	}
	if len(files) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(named, ", "), len(files)-shown)
	}
	return strings.Join(named, ", ")
}

// Unsafe returns the files of an edit that are unsafe by themselves, whatever lies beside them.
func (s *Screen) Unsafe(edit Edit) ([]task.UnsafeFile, error) {
	return s.find(edit, func(c worktree.Change) (string, error) {
		if c.Link() {
			return s.whyBadLink(c)
		}
		if why, err := s.whyTooLarge(c); why != "" || err != nil {
			return why, err
		}
		return s.whySecret(c)
	})
}

func (s *Screen) whyTooLarge(c worktree.Change) (string, error) {
	if !c.WritesFile() {
		return "", nil
	}
	size, err := s.reader.Size(c.NewID)
	if err != nil || size <= maxFileSize {
		return "", err
	}
	return s.unlessCommitted(c, fmt.Sprintf("it has %.1f MiB, which is over %d", float64(size)/(1<<20), maxFileSize>>20))
}

// whyBadLink judges a link that leaves the tree by where it leads: from the worktree, and once it has landed.
func (s *Screen) whyBadLink(c worktree.Change) (string, error) {
	content, _, err := s.reader.Small(c.NewID, 4096)
	if err != nil {
		return "", err
	}
	target, own := string(content), s.worktree().Path
	ends := []string{target}
	if !filepath.IsAbs(target) {
		fromRoot := path.Join(path.Dir(c.Path), target)
		if filepath.IsLocal(fromRoot) {
			return "", nil
		}
		ends = []string{filepath.Join(s.repo.Root, fromRoot), filepath.Join(own, fromRoot)}
	}
	type place struct{ dir, name string }
	places := []place{
		{own, "the task's worktree"}, {s.store.Config.Home, "the state folder"},
		{s.repo.Root, "your checkout"}, {s.repo.CommonDir, "your repository"},
	}
	for _, checkout := range s.repo.Checkouts() {
		places = append(places, place{checkout.Root, "your checkout"})
	}
	for _, end := range ends {
		for _, p := range places {
			_, asWritten := config.Within(p.dir, end)
			if _, resolved := config.Within(config.Resolve(p.dir), config.Resolve(end)); asWritten || resolved {
				return fmt.Sprintf("it links into %s, as %s", p.name, text.Line(target, 200)), nil
			}
		}
	}
	return "", nil
}
