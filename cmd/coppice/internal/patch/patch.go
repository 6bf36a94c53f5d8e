// Package patch reads the lines of one file's patch, with their numbers. It imports nothing of Coppice's.
package patch

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
)

// A Kind is a line's first character.
type Kind byte

// The kinds of line. Binary stands for data in place of hunks, and is the last line.
const (
	Hunk      Kind = '@'
	Context   Kind = ' '
	Added     Kind = '+'
	Removed   Kind = '-'
	NoNewline Kind = '\\'
	Binary    Kind = 'G'
)

// A Position is a place between two lines of a patch, with the numbers of the next line of each side.
type Position struct {
	Offset   int64
	Old, New int
}

// Start is the first Position.
func Start() Position { return Position{Old: 1, New: 1} }

// A Line is one line of a hunk, or its header.
type Line struct {
	Kind Kind
	// Text has the line's first character too. Cut counts the bytes that were left out at its end.
	Text string
	Cut  int
	// Old and New count from 1. On a side that lacks the line, they are those of the next line there.
	Old, New int
	// At is where to start in order to read this line again.
	At Position
}

// Lines yields the lines from a position on, without git's headers. It keeps the first longest bytes of each.
func Lines(patch *io.SectionReader, at Position, longest int) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		reader := bufio.NewReaderSize(io.NewSectionReader(patch, at.Offset, patch.Size()-at.Offset), longest)
		for inHunk := at.Offset > 0; ; {
			text, cut, size, err := ReadLine(reader)
			line := Line{Text: text, Cut: cut, At: at}
			if at.Offset += int64(size); errors.Is(err, io.EOF) && size == 0 {
				return
			} else if err != nil && !errors.Is(err, io.EOF) {
				yield(line, err)
				return
			}
			switch {
			case strings.HasPrefix(line.Text, "@@ -"):
				at.Old, at.New = hunkStarts(line.Text)
				inHunk = true
			case line.Text == "GIT binary patch":
				yield(Line{Kind: Binary}, nil)
				return
			case !inHunk, strings.HasPrefix(line.Text, "diff --git "): // a change of type has two headers
				inHunk = false
				continue
			}
			line.Kind, line.Old, line.New = Kind((line.Text + " ")[0]), at.Old, at.New
			if !yield(line, nil) {
				return
			}
			at = at.after(line.Kind)
		}
	}
}

func (p Position) after(kind Kind) Position {
	if kind == Context || kind == Removed {
		p.Old++
	}
	if kind == Context || kind == Added {
		p.New++
	}
	return p
}

// ReadLine returns as much of a line as fits the reader's buffer. cut counts the rest, and size all that was read.
func ReadLine(reader *bufio.Reader) (text string, cut, size int, err error) {
	piece, err := reader.ReadSlice('\n')
	text, size = string(bytes.TrimSuffix(piece, []byte("\n"))), len(piece)
	for errors.Is(err, bufio.ErrBufferFull) {
		piece, err = reader.ReadSlice('\n')
		cut, size = cut+len(bytes.TrimSuffix(piece, []byte("\n"))), size+len(piece)
	}
	return text, cut, size, err
}

func hunkStarts(header string) (oldStart, newStart int) {
	_, _ = fmt.Sscanf(header, "@@ -%d", &oldStart)
	_, newRange, _ := strings.Cut(header, " +")
	_, _ = fmt.Sscanf(newRange, "%d", &newStart)
	return oldStart, newStart
}
