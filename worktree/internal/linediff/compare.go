// Package linediff compares texts of any size in bounded memory, which git cannot do. Its edits are always right, but
// not always the fewest. It imports nothing else of Coppice.
package linediff

import (
	"bufio"
	"errors"
	"hash/maphash"
	"io"
)

const (
	// window is how many lines of each text are in view. After a longer insertion, all that follows counts as changed.
	window = 1 << 17
	// longestRun is how many equal lines show that the texts are in step again. One may be just a closing brace.
	longestRun = 16
	// maxEdits bounds the memory. The last edit takes in all later ones.
	maxEdits   = 1 << 18
	bufferSize = 16 << 10
)

// A Diff leads from one text to another.
type Diff struct {
	edits []edit
	// oldLines and newLines count the lines that have been compared.
	oldLines, newLines int
}

// An edit replaces one range of lines with another. They count from 0, and exclude their ends.
type edit struct{ oldStart, oldEnd, newStart, newEnd int }

// Compare reads both texts to their ends.
func Compare(before, after io.Reader) (*Diff, error) {
	d := &Diff{}
	a := source{text: bufio.NewReaderSize(before, bufferSize)}
	b := source{text: bufio.NewReaderSize(after, bufferSize)}
	for {
		if err := errors.Join(a.fill(), b.fill()); err != nil || len(a.lines)+len(b.lines) == 0 {
			return d, err
		}
		i, j := d.step(a.lines, b.lines, longestRun)
		a.lines, b.lines = a.lines[i:], b.lines[j:]
	}
}

// Counts returns the numbers of lines.
func (d *Diff) Counts() (added, deleted int) {
	for _, e := range d.edits {
		added, deleted = added+e.newEnd-e.newStart, deleted+e.oldEnd-e.oldStart
	}
	return added, deleted
}

// step takes from the front of both lists either their equal lines, or all up to the next run of equal lines.
func (d *Diff) step(a, b []line, run int) (i, j int) {
	for i < min(len(a), len(b)) && a[i] == b[i] {
		i++
	}
	if i > 0 {
		d.oldLines, d.newLines = d.oldLines+i, d.newLines+i
		return i, i
	}
	if i, j = nearestRun(a, b, run); run == 1 || i == 0 || j == 0 {
		d.replace(i, j)
		return i, j
	}
	for a, b = a[:i], b[:j]; len(a)+len(b) > 0; {
		m, n := d.step(a, b, run/4)
		a, b = a[m:], b[n:]
	}
	return i, j
}

func (d *Diff) replace(deleted, added int) {
	if n := len(d.edits); n == 0 || n < maxEdits && d.edits[n-1].oldEnd < d.oldLines {
		d.edits = append(d.edits, edit{oldStart: d.oldLines, newStart: d.newLines})
	}
	d.oldLines, d.newLines = d.oldLines+deleted, d.newLines+added
	last := &d.edits[len(d.edits)-1]
	last.oldEnd, last.newEnd = d.oldLines, d.newLines
}

// nearestRun returns the first places where the lists have the same run of lines, or else their ends.
func nearestRun(a, b []line, run int) (i, j int) {
	if len(a) == 0 || len(b) == 0 {
		return len(a), len(b)
	}
	lists, seen := [2][]line{a, b}, [2]map[uint64]int32{{}, {}}
	for at := range max(len(a), len(b)) {
		for side, lines := range lists {
			if at >= len(lines) {
				continue
			}
			var key uint64
			for _, l := range lines[at:min(at+run, len(lines))] {
				key = key*mixer + l[0]
			}
			if there, found := seen[1-side][key]; found && lists[1-side][there] == lines[at] {
				if side == 0 {
					return at, int(there)
				}
				return int(there), at
			}
			if _, again := seen[side][key]; !again {
				seen[side][key] = int32(at)
			}
		}
	}
	return len(a), len(b)
}

// A line is known by a hash of 128 bits, so its length costs no memory.
type line [2]uint64

const mixer = 0x9e3779b97f4a7c15

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// A source is a text with its next lines.
type source struct {
	text  *bufio.Reader
	lines []line
	ended bool
}

func (s *source) fill() error {
	for len(s.lines) < window && !s.ended {
		var l line
		err := readLine(s.text, func(piece []byte) {
			for i, seed := range seeds {
				l[i] = l[i]*mixer + maphash.Bytes(seed, piece)
			}
		})
		if s.ended = errors.Is(err, io.EOF); err != nil && !s.ended {
			return err
		}
		if l != (line{}) {
			s.lines = append(s.lines, l)
		}
	}
	return nil
}

// readLine gives use the next line, piece by piece. It returns io.EOF if the text ends before a line break.
func readLine(text *bufio.Reader, use func(piece []byte)) error {
	for {
		piece, err := text.ReadSlice('\n')
		if len(piece) > 0 {
			use(piece)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}
