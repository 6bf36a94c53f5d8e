package worktree

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"github.com/coppice/coppice/worktree/internal/git"
)

// writeBinary writes a section in git's binary form: the way forward, and the way back.
func (p *patcher) writeBinary(head header, v versions) error {
	if _, err := io.WriteString(p.out, head.lines+"GIT binary patch\n"); err != nil {
		return err
	}
	if err := p.writeBinaryHunk(v.before, v.after); err != nil {
		return err
	}
	return p.writeBinaryHunk(v.after, v.before)
}

func (p *patcher) writeBinaryHunk(from, to string) error {
	size, err := p.after.Size(to)
	if err != nil {
		return err
	}
	delta, err := p.delta(from, to)
	if err != nil {
		return err
	}
	if len(delta) > 0 && int64(len(delta)) < size/2 {
		return p.binary.hunk(p.out, "delta", int64(len(delta)), bytes.NewReader(delta))
	}
	return p.binary.hunk(p.out, "literal", size, p.after.Open(to))
}

// delta returns nil unless both versions exist, and fit in memory.
func (p *patcher) delta(from, to string) ([]byte, error) {
	const limit = 2 * git.LargeFile
	if from == "" || to == "" {
		return nil, nil
	}
	source, _, err := p.after.Small(from, limit)
	if err != nil || len(source) == 0 {
		return nil, err
	}
	target, _, err := p.after.Small(to, limit)
	if err != nil || len(target) == 0 {
		return nil, err
	}
	return packfile.DiffDelta(source, target), nil
}

// A binaryWriter deflates hunks into lines of git's base 85. It keeps its buffers from one hunk to the next.
type binaryWriter struct {
	out     bufio.Writer
	deflate *zlib.Writer
	line    []byte
}

const bytesInLine = 52

func (w *binaryWriter) hunk(out io.Writer, kind string, size int64, data io.Reader) error {
	if w.deflate == nil {
		w.deflate, _ = zlib.NewWriterLevel(w, zlib.BestSpeed) // the level is valid
	}
	w.deflate.Reset(w)
	w.out.Reset(out)
	_, _ = fmt.Fprintln(&w.out, kind, size)
	_, err := io.Copy(w.deflate, data)
	return errors.Join(err, w.deflate.Close(), w.endLine(), w.out.WriteByte('\n'), w.out.Flush())
}

// Write takes the deflated bytes.
func (w *binaryWriter) Write(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		taken := min(len(p)-n, bytesInLine-len(w.line))
		if w.line, n = append(w.line, p[n:n+taken]...), n+taken; len(w.line) == bytesInLine {
			err = w.endLine()
		}
	}
	return n, err
}

func (w *binaryWriter) endLine() error {
	const (
		lengths = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
		digits  = "0123456789" + lengths + "!#$%&()*+-;<=>?@^_`{|}~"
	)
	if len(w.line) == 0 {
		return nil
	}
	encoded := append(w.out.AvailableBuffer(), lengths[len(w.line)-1])
	for group := range slices.Chunk(w.line, 4) {
		var padded [4]byte
		copy(padded[:], group)
		n := binary.BigEndian.Uint32(padded[:])
		encoded = append(encoded,
			digits[n/(85*85*85*85)], digits[n/(85*85*85)%85], digits[n/(85*85)%85], digits[n/85%85], digits[n%85])
	}
	w.line = w.line[:0]
	_, err := w.out.Write(append(encoded, '\n'))
	return err
}
