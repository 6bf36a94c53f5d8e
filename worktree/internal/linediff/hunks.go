package linediff

import (
	"bufio"
	"errors"
	"fmt"
	"io"
)

const contextLines = 3

// WriteHunks writes the diff in the unified form. It reads the two texts again.
func (d *Diff) WriteHunks(out io.Writer, before, after io.Reader) error {
	w := bufio.NewWriterSize(out, bufferSize)
	a := cursor{text: bufio.NewReaderSize(before, bufferSize), out: w}
	b := cursor{text: bufio.NewReaderSize(after, bufferSize), out: w}
	for rest := d.edits; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].oldStart-rest[n-1].oldEnd <= 2*contextLines {
			n++
		}
		first, last := rest[0], rest[n-1]
		above, below := min(contextLines, first.oldStart), min(contextLines, d.oldLines-last.oldEnd)
		_, _ = fmt.Fprintf(w, "@@ -%s +%s @@\n",
			span(first.oldStart-above, last.oldEnd+below), span(first.newStart-above, last.newEnd+below))
		a.advance(first.oldStart-above, "")
		for _, e := range rest[:n] {
			a.advance(e.oldStart, " ")
			a.advance(e.oldEnd, "-")
			b.advance(e.newStart, "")
			b.advance(e.newEnd, "+")
		}
		a.advance(last.oldEnd+below, " ")
		rest = rest[n:]
	}
	return errors.Join(a.err, b.err, w.Flush())
}

// span words a range of lines as git does.
func span(start, end int) string {
	switch end - start {
	case 0:
		return fmt.Sprint(start, ",0")
	case 1:
		return fmt.Sprint(end)
	}
	return fmt.Sprint(start+1, ",", end-start)
}

// A cursor goes through a text, and stops at its first error. Those of out are left for Flush.
type cursor struct {
	text *bufio.Reader
	out  *bufio.Writer
	line int
	err  error
}

// advance writes the lines before end, each after the sign. With no sign it skips them.
func (c *cursor) advance(end int, sign string) {
	for ; c.line < end && c.err == nil; c.line++ {
		_, _ = c.out.WriteString(sign)
		c.err = readLine(c.text, func(piece []byte) {
			if sign != "" {
				_, _ = c.out.Write(piece)
			}
		})
		if errors.Is(c.err, io.EOF) {
			_, c.err = c.out.WriteString("\n\\ No newline at end of file\n")
		}
	}
}
