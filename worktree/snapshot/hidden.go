package snapshot

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/git"
)

// uncoverEdits takes out of the private file whatever would make git pass over an edit, and reports whether there
// was any. It also notes the submodules.
func (ix *index) uncoverEdits(ctx context.Context) (uncovered bool, err error) {
	listing, _, err := ix.git.Capture(ctx, "ls-files", "-z", "--stage", "-v", "--debug")
	if err != nil {
		return false, err
	}
	// inputs has, for each flag of git update-index, what it is to be given.
	inputs, submodules := map[string][]string{}, []string{}
	for listing != "" {
		var e indexEntry
		e, listing = cutIndexEntry(listing)
		if strings.HasPrefix(e.staged, git.GitlinkMode) {
			submodules = append(submodules, e.path)
		}
		switch {
		case e.hasMisleadingTimes(ix.repo):
			inputs["--index-info"] = append(inputs["--index-info"], e.staged+"\t"+e.path) // which also clears its flags
		case e.tag == 'h' || e.tag == 's':
			inputs["--no-assume-unchanged"] = append(inputs["--no-assume-unchanged"], e.path)
		}
		switch {
		case e.tag != 'S' && e.tag != 's':
		case disk.Exists(ix.repo.Abs(e.path)):
			inputs["--no-skip-worktree"] = append(inputs["--no-skip-worktree"], e.path)
		default:
			ix.skipsFiles = true // it keeps its flag, since it was not deleted
		}
	}
	for flag, input := range inputs {
		args := []string{"update-index", "-z", flag, "--stdin"}
		if flag == "--index-info" {
			args = args[:3]
		}
		if err := ix.git.StdinFields(input).Run(ctx, args...); err != nil {
			return false, err
		}
	}
	ix.submodules, ix.mayHideEdits = slices.Compact(submodules), false // one with a conflict has several entries
	return len(inputs) > 0, nil
}

// An indexEntry is what git ls-files --stage -v --debug says of a file.
type indexEntry struct {
	tag byte
	// staged is its mode, id and stage.
	staged, path string
	// The times are seconds and nanoseconds, with a colon between.
	changed, modified string
}

func cutIndexEntry(listing string) (e indexEntry, rest string) {
	line, rest, _ := strings.Cut(listing, "\x00")
	e.tag = line[0]
	e.staged, e.path, _ = strings.Cut(line[2:], "\t")
	for strings.HasPrefix(rest, "  ") {
		line, rest, _ = strings.Cut(rest, "\n")
		switch name, value, _ := strings.Cut(line, ": "); name {
		case "  ctime":
			e.changed = value
		case "  mtime":
			e.modified = value
		}
	}
	return e, rest
}

// hasMisleadingTimes reports whether a file has changed within the second that the entry has, which is all that git
// compares. git makes up for that by itself, unless the file's modification time had been set back.
func (e indexEntry) hasMisleadingTimes(r worktree.Repo) bool {
	second, fraction, _ := strings.Cut(e.changed, ":")
	if strings.HasPrefix(e.modified, second+":") || fraction == "0" || !strings.HasSuffix(e.staged, " 0") {
		return false
	}
	now := time.Unix(0, disk.StampOf(r.Abs(e.path)).Changed)
	return strconv.FormatInt(now.Unix(), 10) == second && strconv.Itoa(now.Nanosecond()) != fraction
}
