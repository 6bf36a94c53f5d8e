package worktree

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/coppice/coppice/worktree/internal/disk"
)

// A LineRange has the lines from Start up to End. They count from 0, and End is not among them.
type LineRange struct{ Start, End int }

// Has reports whether a line is in the range.
func (r LineRange) Has(line int) bool { return r.Start <= line && line < r.End }

// A LineEdit replaces some lines of a file's old version with some of its new one.
type LineEdit struct{ Old, New LineRange }

// A Hunk is one of those that Patch shows. Its ranges include the lines of context.
type Hunk struct {
	LineEdit
	// Edits are its runs of changed lines.
	Edits []LineEdit
	// Text is the start of the hunk, as the patch has it.
	Text string
}

// maxQuoted bounds, in bytes, the Text of a hunk and what Lines returns.
const maxQuoted = 2000

// ErrNoLines is the error for a change that has no hunks to speak of.
var ErrNoLines = errors.New("it is binary, a submodule or a change of type")

// Hunks returns those of one of the changes between two trees.
func (r Repo) Hunks(ctx context.Context, from, to TreeID, c Change) ([]Hunk, error) {
	changes, patch, err := r.Patch(ctx, PatchRequest{From: from, To: to, Paths: c.Ends(), Form: ToRead})
	if err != nil {
		return nil, err
	}
	var start int64
	for _, shown := range changes {
		switch {
		case shown.Path != c.Path || shown.OldPath != c.OldPath:
			start += shown.PatchSize
		case shown.Binary || shown.Status == 'T' || shown.Submodule() || shown.WasSubmodule():
			return nil, ErrNoLines
		default:
			return readHunks(bufio.NewReader(io.NewSectionReader(patch, start, shown.PatchSize)))
		}
	}
	return nil, fmt.Errorf("git diff-tree: no patch of %q", c.Path)
}

// readHunks reads the patch of one file.
func readHunks(patch *bufio.Reader) (hunks []Hunk, err error) {
	var oldLine, newLine int
	for {
		line := &prefix{}
		if copied, err := copyLines(line, patch, 1); copied == 0 {
			return hunks, err
		}
		sign := line.kept[0]
		if sign == '@' {
			ranges := strings.Fields(string(line.kept))
			hunk := Hunk{LineEdit: LineEdit{parseRange(ranges[1]), parseRange(ranges[2])}}
			hunks, oldLine, newLine = append(hunks, hunk), hunk.Old.Start, hunk.New.Start
		} else if len(hunks) == 0 {
			continue
		}
		hunk := &hunks[len(hunks)-1]
		hunk.Text += string(line.kept[:min(len(line.kept), maxQuoted-len(hunk.Text))])
		switch sign {
		case ' ':
			oldLine, newLine = oldLine+1, newLine+1
		case '-':
			hunk.editAt(oldLine, newLine).Old.End++
			oldLine++
		case '+':
			hunk.editAt(oldLine, newLine).New.End++
			newLine++
		}
	}
}

// editAt returns the edit that ends at these lines, which is a new one after a line of context.
func (h *Hunk) editAt(oldLine, newLine int) *LineEdit {
	if n := len(h.Edits); n == 0 || h.Edits[n-1].Old.End != oldLine {
		h.Edits = append(h.Edits, LineEdit{LineRange{oldLine, oldLine}, LineRange{newLine, newLine}})
	}
	return &h.Edits[len(h.Edits)-1]
}

// parseRange reads "-3,4" or "+3". An empty range names the line before it.
func parseRange(field string) LineRange {
	first, length, hasLength := strings.Cut(field[1:], ",")
	start, _ := strconv.Atoi(first)
	count := 1
	if hasLength {
		count, _ = strconv.Atoi(length)
	}
	if count > 0 {
		start--
	}
	return LineRange{start, start + count}
}

// A prefix keeps the first maxQuoted bytes that are written to it.
type prefix struct{ kept []byte }

func (p *prefix) Write(data []byte) (int, error) {
	p.kept = append(p.kept, data[:min(len(data), maxQuoted-len(p.kept))]...)
	return len(data), nil
}

// copyLines copies up to n lines of any length, and returns how many there were.
func copyLines(to io.Writer, from *bufio.Reader, n int) (copied int, err error) {
	for partial := false; copied < n; {
		piece, err := from.ReadSlice('\n')
		if _, err := to.Write(piece); err != nil {
			return copied, err
		}
		switch {
		case err == nil:
			copied, partial = copied+1, false
		case errors.Is(err, bufio.ErrBufferFull):
			partial = true
		case !errors.Is(err, io.EOF):
			return copied, err
		case partial || len(piece) > 0:
			return copied + 1, nil
		default:
			return copied, nil
		}
	}
	return copied, nil
}

// Lines returns the start of some lines of a file, and whether the file has them all.
func (r *Reader) Lines(id string, lines LineRange) (quoted string, found bool, err error) {
	file, kept := bufio.NewReader(r.Open(id)), &prefix{}
	if _, err := copyLines(io.Discard, file, lines.Start); err != nil {
		return "", false, err
	}
	copied, err := copyLines(kept, file, lines.End-lines.Start)
	return string(bytes.TrimRight(kept.kept, "\r\n")), copied == lines.End-lines.Start, err
}

// WithoutHunks stores the new version of a changed file with some of its hunks reversed, and returns its id. The hunks
// must be in order.
func (r Repo) WithoutHunks(ctx context.Context, c Change, hunks []Hunk) (id string, err error) {
	dir, err := disk.Scratch(r.StateDir)
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	file, err := os.Create(filepath.Join(dir, "file"))
	if err != nil {
		return "", err
	}
	defer file.Close()
	oldReader, newReader := r.Reader(ctx), r.Reader(ctx)
	defer oldReader.Close()
	defer newReader.Close()
	before := lineCursor{text: bufio.NewReader(oldReader.Open(c.OldID))}
	after := lineCursor{text: bufio.NewReader(newReader.Open(c.NewID))}
	out := bufio.NewWriter(file)
	for _, h := range hunks {
		after.copyUpTo(h.New.Start, out)
		after.copyUpTo(h.New.End, io.Discard)
		before.copyUpTo(h.Old.Start, io.Discard)
		before.copyUpTo(h.Old.End, out)
	}
	after.copyUpTo(math.MaxInt, out)
	if err := errors.Join(before.err, after.err, out.Flush()); err != nil {
		return "", err
	}
	return r.Git().Line(ctx, "hash-object", "-w", "--no-filters", "--", file.Name())
}

// A lineCursor goes through a text, and stops at its first error.
type lineCursor struct {
	text *bufio.Reader
	line int
	err  error
}

func (c *lineCursor) copyUpTo(line int, out io.Writer) {
	if c.err == nil {
		_, c.err = copyLines(out, c.text, line-c.line)
		c.line = line
	}
}
