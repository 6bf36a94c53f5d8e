package recipe

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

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

// A reviewer is shown at most so many bytes of one file's patch, and of all. They are more than an agent can judge.
const (
	maxFilePatch = 2 << 20
	maxPatch     = 8 << 20
)

func readDiff(ctx context.Context, c Change) (d diff, err error) {
	reader := c.Repo.Reader(ctx)
	defer reader.Close()
	changes, whole, err := c.Repo.Patch(ctx,
		worktree.PatchRequest{From: c.From, To: c.To, Paths: c.Paths, Form: worktree.ToRead, Reader: reader})
	if err != nil {
		return d, err
	}
	reasons := make([]string, len(changes))
	for i, change := range changes {
		reasons[i] = whyCredential(reader, change)
	}
	patches, err := readPatches(whole, changes, reasons)
	if err != nil {
		return d, err
	}
	findMovedCredentials(changes, patches, reasons)
	d.shown = map[task.Path][][2]int{}
	for i, change := range changes {
		path, patch := task.Path(change.Path), patches[i]
		if reasons[i] == "" {
			if reasons[i], err = whyKey(reader, change); err != nil {
				return d, err
			}
		}
		switch {
		case reasons[i] != "":
			d.withheld = append(d.withheld, task.Omitted{Path: path, Reason: reasons[i]})
		case change.Binary && patch == "", isBinary(change, patch):
			d.skipped = append(d.skipped, task.Omitted{Path: path, Reason: "it is binary"})
		case patch == "":
			d.skipped = append(d.skipped, task.Omitted{Path: path, Reason: "the change is too large"})
		default:
			head, body, _ := strings.Cut(strings.ToValidUTF8(patch, "\ufffd"), "\n")
			d.pieces = append(d.pieces, piece{head: head + "\n", body: body, resume: resumeHunk})
			d.shown[path] = hunks(patch)
		}
	}
	for _, path := range c.OutsideTree {
		d.skipped = append(d.skipped, task.Omitted{Path: task.Path(path),
			Reason: "it is in a submodule or nested repository, or too large",
		})
	}
	return d, nil
}

func isBinary(change worktree.Change, patch string) bool {
	return strings.ContainsRune(patch, 0) || change.Binary && !utf8.ValidString(patch)
}

// readPatches returns the patch of each change, and "" for one that is too large. A deleted credential file is always
// read, to find where its lines went.
func readPatches(whole io.ReaderAt, changes []worktree.Change, reasons []string) ([]string, error) {
	patches, start, room := make([]string, len(changes)), int64(0), int64(maxPatch)
	for i, change := range changes {
		deletedSecret := reasons[i] != "" && change.Status == 'D'
		if deletedSecret || reasons[i] == "" && change.PatchSize <= min(maxFilePatch, room) {
			patch, err := io.ReadAll(io.NewSectionReader(whole, start, change.PatchSize))
			if err != nil {
				return nil, err
			}
			if patches[i] = string(patch); !deletedSecret && isBinary(change, patches[i]) {
				patches[i] = "\x00" // enough to tell
			}
			room -= int64(len(patches[i]))
		}
		start += change.PatchSize
	}
	return patches, nil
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
