package diff

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A place is where a page of a diff starts. It names both trees, so that the
// pages make one patch even while the agent goes on editing.
type place struct {
	from, to worktree.TreeID
	// change counts the entries, and offset the bytes of patch, already sent.
	change, offset int
}

var placePattern = regexp.MustCompile(`^([0-9a-f]{40,64})\.([0-9a-f]{40,64})\.(\d{1,9})\.(\d{1,12})$`)

func (p place) String() string { return fmt.Sprintf("%s.%s.%d.%d", p.from, p.to, p.change, p.offset) }

func parsePlace(cursor string) (p place, ok bool) {
	match := placePattern.FindStringSubmatch(cursor)
	if match == nil {
		return p, false
	}
	p.from, p.to = worktree.TreeID(match[1]), worktree.TreeID(match[2])
	p.change, _ = strconv.Atoi(match[3])
	p.offset, _ = strconv.Atoi(match[4])
	return p, true
}

// cutPage cuts diff, which holds everything from at on, down to one reply.
func cutPage(diff *task.Diff, at place) {
	changes, patch := diff.Changes, diff.Patch
	diff.Changes, diff.Patch, diff.NextCursor = changes[:0], "", at.String()
	diff.Changes = text.Fit(changes, text.ReplyBytes-len(text.JSON(diff)))
	if len(diff.Changes) == 0 {
		diff.Changes = changes[:min(1, len(changes))]
	}
	if len(diff.Changes) == len(changes) {
		diff.Patch = fitText(patch, text.ReplyBytes-len(text.JSON(diff)))
	}
	at.change, at.offset = at.change+len(diff.Changes), at.offset+len(diff.Patch)
	diff.NextCursor = at.String()
	if len(diff.Changes) == len(changes) && len(diff.Patch) == len(patch) {
		diff.NextCursor = ""
	}
}

// fitText returns the start of s that takes at most room bytes of JSON, in whole
// lines where it can.
func fitText(s string, room int) string {
	end := min(len(s), max(room, 0))
	for ; end > 0; end = end * 9 / 10 {
		for end < len(s) && end > 0 && !utf8.RuneStart(s[end]) {
			end--
		}
		if len(text.JSON(s[:end])) <= room {
			break
		}
	}
	if line := strings.LastIndexByte(s[:end], '\n'); end < len(s) && line >= 0 {
		end = line + 1
	}
	return s[:end]
}
