package worktree

import (
	"bytes"
	"io"
	"os"
	"path/filepath"

	"github.com/coppice/coppice/worktree/internal/disk"
)

// A spool holds what is written to it: in memory while that is little, and then in a file with no name, which goes
// when the last reader of it is collected.
type spool struct {
	stateDir string
	// size may be lowered, to take back the end.
	size  int64
	small []byte
	file  *os.File
}

func (s *spool) Write(p []byte) (n int, err error) {
	const inMemory = 1 << 20
	if s.file == nil && s.size+int64(len(p)) <= inMemory {
		s.small, s.size = append(s.small[:s.size], p...), s.size+int64(len(p))
		return len(p), nil
	}
	if s.file == nil {
		if err := s.moveToDisk(); err != nil {
			return 0, err
		}
	}
	n, err = s.file.WriteAt(p, s.size)
	s.size += int64(n)
	return n, err
}

func (s *spool) moveToDisk() error {
	dir, err := disk.Scratch(s.stateDir)
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if s.file, err = os.Create(filepath.Join(dir, "patch")); err != nil {
		return err
	}
	_, err = s.file.Write(s.small)
	s.small = nil
	return err
}

func (s *spool) reader() *io.SectionReader {
	if s.file == nil {
		return io.NewSectionReader(bytes.NewReader(s.small), 0, s.size)
	}
	return io.NewSectionReader(s.file, 0, s.size)
}
