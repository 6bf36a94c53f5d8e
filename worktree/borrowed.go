package worktree

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"hash/maphash"
	"io"
	"strings"
	"unicode"
)

// Borrowed finds the files of work that have lines which one of sources added: its own file with any such line, and
// another file that also has most of that source. It returns each with its source's path.
func (r Repo) Borrowed(ctx context.Context, work, sources []Change) (map[string]string, error) {
	found := map[string]string{}
	if len(sources) == 0 {
		return found, nil
	}
	reader := r.Reader(ctx)
	defer reader.Close()
	seed := maphash.MakeSeed()
	type holder struct {
		path  string
		isNew bool
	}
	holders := map[uint64][]holder{}
	for _, c := range work {
		before, after, err := reader.lineSets(seed, c)
		if err != nil {
			return nil, err
		}
		for line := range after {
			holders[line] = append(holders[line], holder{c.Path, before[line] == 0})
		}
	}
	for _, source := range sources {
		before, after, err := reader.lineSets(seed, source)
		if err != nil {
			return nil, err
		}
		whole, shared, gained := 0, map[string]int{}, map[string]bool{}
		for line, size := range after {
			whole += size
			for _, h := range holders[line] {
				shared[h.path] += size
				gained[h.path] = gained[h.path] || h.isNew && before[line] == 0
			}
		}
		for path, size := range shared {
			if gained[path] && (path == source.Path || 2*size > whole) {
				found[path] = source.Path
			}
		}
	}
	return found, nil
}

// A lineSet has the length of each of a file's lines, by its hash. It leaves out those with no letter or digit.
type lineSet map[uint64]int

func (r *Reader) lineSets(seed maphash.Seed, c Change) (before, after lineSet, err error) {
	if before, err = r.lineSet(seed, c.OldID, c.OldMode); err != nil {
		return nil, nil, err
	}
	after, err = r.lineSet(seed, c.NewID, c.NewMode)
	return before, after, err
}

func (r *Reader) lineSet(seed maphash.Seed, id, mode string) (lineSet, error) {
	set := lineSet{}
	if !strings.HasPrefix(mode, "10") { // no file, a link or a submodule
		return set, nil
	}
	for text := bufio.NewReader(r.open(id)); ; {
		line, _, err := text.ReadLine() // a long one comes in pieces
		if errors.Is(err, io.EOF) {
			return set, nil
		} else if err != nil {
			return nil, err
		}
		if line = bytes.TrimSpace(line); bytes.ContainsFunc(line, func(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) }) {
			set[maphash.Bytes(seed, line)] = len(line)
		}
	}
}
