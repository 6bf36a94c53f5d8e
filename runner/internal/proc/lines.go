package proc

import (
	"bytes"
	"errors"
	"io"
	"os"
	"time"
)

// MaxLine is the length in bytes at which a line of output is cut.
const MaxLine = 4 << 20

// A Line is one line of a program's output, without its newline.
type Line struct {
	Text   string
	Stderr bool
	// Cut says that the line was longer than MaxLine, and the rest is dropped.
	Cut bool
}

// A splitter turns writes into lines in bounded memory.
type splitter struct {
	stderr  bool
	deliver func(Line)
	active  func()
	partial []byte
	cut     bool
}

func (s *splitter) Write(p []byte) (int, error) {
	if s.active != nil {
		s.active()
	}
	for rest, ended := p, true; ended; {
		var piece []byte
		piece, rest, ended = bytes.Cut(rest, []byte("\n"))
		if room := MaxLine - len(s.partial); len(piece) > room {
			piece, s.cut = piece[:room], true
		}
		s.partial = append(s.partial, piece...)
		if ended {
			s.flush()
		}
	}
	return len(p), nil
}

func (s *splitter) flush() {
	s.deliver(Line{Text: string(s.partial), Stderr: s.stderr, Cut: s.cut})
	s.partial, s.cut = s.partial[:0], false
}

// drain reads a pipe to its end. After Run has expired the pipe's deadline, it takes only what is already
// buffered, since a process that could not be ended may hold the other end open for ever.
func (s *splitter) drain(pipe *os.File) {
	const largestPipe = 1 << 20
	if _, err := io.Copy(s, struct{ io.Reader }{pipe}); errors.Is(err, os.ErrDeadlineExceeded) {
		_, _ = io.CopyN(s, shortWaitReader{pipe}, largestPipe)
	}
	if len(s.partial) > 0 {
		s.flush()
	}
}

type shortWaitReader struct{ pipe *os.File }

func (r shortWaitReader) Read(p []byte) (int, error) {
	_ = r.pipe.SetReadDeadline(time.Now().Add(250 * time.Millisecond))
	return r.pipe.Read(p)
}
