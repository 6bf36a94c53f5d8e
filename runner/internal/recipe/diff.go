package recipe

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice/coppice/runner/internal/secret"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A diff is a change as a reviewer may see it.
type diff struct {
	pieces            []piece
	shown             map[task.Path][][2]int
	withheld, skipped []task.Omitted
}

var (
	sectionStart = regexp.MustCompile(`(?m)^diff --git `)
	hunkHeader   = regexp.MustCompile(`(?m)^@@ -\S+ \+(\d+)(?:,(\d+))? @@`)
)

func readDiff(ctx context.Context, c Change) (d diff, err error) {
	changes, err := c.Repo.Diff(ctx, c.From, c.To, nil)
	if err != nil {
		return d, err
	}
	patch, err := c.Repo.Patch(ctx, c.From, c.To, nil)
	if err != nil {
		return d, err
	}
	keys, err := findKeys(ctx, c, changes)
	if err != nil {
		return d, err
	}
	// The patch has a section for each change in order, and two where the type changed.
	sections := sectionStart.Split(patch, -1)[1:]
	d.shown = map[task.Path][][2]int{}
	for _, change := range changes {
		path, count := task.Path(change.Path), map[bool]int{false: 1, true: 2}[change.Status == 'T']
		if len(sections) < count {
			return d, fmt.Errorf("git's patch has no section for %s", path)
		}
		section := "diff --git " + strings.Join(sections[:count], "diff --git ")
		sections = sections[count:]
		if why := cmp.Or(secret.ByName(change.Path), secret.ByName(change.OldPath), keys[change.Path], keys[change.OldPath]); why != "" {
			d.withheld = append(d.withheld, task.Omitted{Path: path, Reason: why})
		} else if change.Binary || strings.Contains(section, "\nGIT binary patch\n") || strings.ContainsRune(section, 0) {
			d.skipped = append(d.skipped, task.Omitted{Path: path, Reason: "it is binary, or not UTF-8"})
		} else {
			head, body, _ := strings.Cut(section, "\n")
			d.pieces, d.shown[path] = append(d.pieces, piece{head: head + "\n", body: body}), hunks(section)
		}
	}
	for _, path := range c.Beyond {
		d.skipped = append(d.skipped, task.Omitted{Path: task.Path(path), Reason: "it is in a nested repository, or too large"})
	}
	return d, nil
}

// findKeys reads whole files, since a hunk can show part of a key without its header.
func findKeys(ctx context.Context, c Change, changes []worktree.Change) (map[string]string, error) {
	var paths []string
	for _, change := range changes {
		paths = append(paths, change.Path, cmp.Or(change.OldPath, change.Path))
	}
	keys, paths := map[string]string{}, slices.Compact(paths)
	for _, tree := range []string{c.From, c.To} {
		suspects, err := c.Repo.Grep(ctx, tree, secret.KeyHint, paths)
		if err != nil {
			return nil, err
		}
		for _, path := range suspects {
			content, err := c.Repo.Read(ctx, tree, path)
			if err != nil {
				return nil, err
			}
			keys[path] = cmp.Or(keys[path], secret.ByContent(content))
		}
	}
	return keys, nil
}

// hunks counts every line of a deleted file as shown.
func hunks(section string) (ranges [][2]int) {
	for _, match := range hunkHeader.FindAllStringSubmatch(section, -1) {
		first, _ := strconv.Atoi(match[1])
		count, _ := strconv.Atoi(cmp.Or(match[2], "1"))
		if count == 0 {
			count = math.MaxInt32
		}
		ranges = append(ranges, [2]int{first, first + count - 1})
	}
	return ranges
}
