package recipe

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/coppice/coppice/runner/internal/secret"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// A diff is the part of a change that a reviewer is shown, and what was left out.
type diff struct {
	pieces            []piece
	shown             map[task.Path][][2]int
	withheld, skipped []task.Omitted
}

var hunkHeader = text.Pattern(`(?m)^@@ -\S+ \+(\d+)(?:,(\d+))? @@`)

func readDiff(ctx context.Context, c Change) (d diff, err error) {
	changes, err := c.Repo.Diff(ctx, c.From, c.To, c.Paths)
	if err != nil {
		return d, err
	}
	patches, err := c.Repo.TextPatches(ctx, c.From, c.To, c.Paths)
	if err != nil {
		return d, err
	}
	if len(patches) != len(changes) {
		return d, fmt.Errorf("git gave %d patches for %d files", len(patches), len(changes))
	}
	reasons, err := findKeys(ctx, c, changes)
	if err != nil {
		return d, err
	}
	findCredentials(ctx, c, changes, patches, reasons)
	d.shown = map[task.Path][][2]int{}
	for i, change := range changes {
		path, patch := task.Path(change.Path), patches[i]
		if why := cmp.Or(reasons[change.Path], reasons[change.OldPath]); why != "" {
			d.withheld = append(d.withheld, task.Omitted{Path: path, Reason: why})
		} else if strings.ContainsRune(patch, 0) || change.Binary && !utf8.ValidString(patch) {
			d.skipped = append(d.skipped, task.Omitted{Path: path, Reason: "it is binary"})
		} else {
			head, body, _ := strings.Cut(strings.ToValidUTF8(patch, "\ufffd"), "\n")
			d.pieces = append(d.pieces, piece{head: head + "\n", body: body, resume: resumeHunk})
			d.shown[path] = hunks(patch)
		}
	}
	for _, path := range c.Beyond {
		d.skipped = append(d.skipped, task.Omitted{Path: task.Path(path),
			Reason: "it is in a submodule or nested repository, or too large",
		})
	}
	return d, nil
}

// findCredentials adds to reasons the files that are named like credentials, and new files that have lines
// of a deleted one, since git does not see a rename with many edits as a rename.
func findCredentials(ctx context.Context, c Change, changes []worktree.Change, patches []string, reasons map[string]string) {
	const shortestSecret = 8
	moved := map[string]bool{}
	for i, change := range changes {
		why := c.whyCredential(ctx, change)
		reasons[change.Path] = cmp.Or(why, reasons[change.Path])
		if why == "" || change.Status != 'D' {
			continue
		}
		for line := range strings.Lines(patches[i]) {
			if content, removed := strings.CutPrefix(line, "-"); removed && len(content) > shortestSecret {
				moved["+"+content] = true
			}
		}
	}
	wasRemoved := func(line string) bool { return moved[line] }
	for i, change := range changes {
		if len(moved) > 0 && change.Status == 'A' &&
			slices.ContainsFunc(slices.Collect(strings.Lines(patches[i])), wasRemoved) {
			reasons[change.Path] = cmp.Or(reasons[change.Path], "it has lines of a credential file that was deleted")
		}
	}
}

// resumeHunk returns a hunk header for the rest of a patch whose start was sent in an earlier part.
func resumeHunk(sent string) string {
	next := 0
	for line := range strings.Lines(sent) {
		if header := hunkHeader().FindStringSubmatch(line); header != nil {
			next, _ = strconv.Atoi(header[1])
		} else if (line[0] == '+' || line[0] == ' ') && strings.HasSuffix(line, "\n") {
			next++
		}
	}
	return fmt.Sprintf("@@ goes on at new line %d @@\n", next)
}

// findKeys reads whole files, since a hunk can show part of a key without its header.
func findKeys(ctx context.Context, c Change, changes []worktree.Change) (map[string]string, error) {
	var paths []string
	for _, change := range changes {
		paths = append(paths, change.Path, cmp.Or(change.OldPath, change.Path))
	}
	keys, paths := map[string]string{}, slices.Compact(paths)
	for _, tree := range []worktree.TreeID{c.From, c.To} {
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

// hunks returns the first and last new line of each hunk. For a deleted file, every line counts as shown.
func hunks(section string) (ranges [][2]int) {
	for _, match := range hunkHeader().FindAllStringSubmatch(section, -1) {
		first, _ := strconv.Atoi(match[1])
		count, _ := strconv.Atoi(cmp.Or(match[2], "1"))
		if count == 0 {
			count = math.MaxInt32
		}
		ranges = append(ranges, [2]int{first, first + count - 1})
	}
	return ranges
}
