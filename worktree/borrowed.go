package worktree

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"hash/maphash"
	"io"
	"maps"
	"strings"
	"unicode"
)

// Borrowed finds the files of work that have gained lines which one of sources added, and which no file of public has.
// So that a coincidence does not count, those must be in the source's own file, or be most of what either side added.
// It returns each such file with its source's path.
func (r Repo) Borrowed(ctx context.Context, public TreeID, work, sources []Change) (map[string]string, error) {
	if len(sources) == 0 {
		return nil, nil
	}
	reader := lineReader{r.Reader(ctx), maphash.MakeSeed()}
	defer reader.Close()
	gained, err := reader.addedLines(work)
	if err != nil {
		return nil, err
	}
	added, err := reader.addedLines(sources)
	if err != nil || len(findBorrowed(gained, added)) == 0 {
		return nil, err
	}
	// Only now is it worth reading every file.
	files, err := reader.Changes("", public)
	if err != nil {
		return nil, err
	}
	private := lineSet{}
	for _, lines := range added {
		maps.Copy(private, lines)
	}
	for _, file := range files {
		if err := reader.eachLine(file.NewID, file.NewMode, func(line uint64, _ int) { delete(private, line) }); err != nil {
			return nil, err
		}
	}
	for _, lines := range added {
		maps.DeleteFunc(lines, func(line uint64, _ int) bool { return private[line] == 0 })
	}
	return findBorrowed(gained, added), nil
}

func findBorrowed(work, sources map[string]lineSet) map[string]string {
	holders, sizes := map[uint64][]string{}, map[string]int{}
	for path, lines := range work {
		for line, size := range lines {
			holders[line], sizes[path] = append(holders[line], path), sizes[path]+size
		}
	}
	found := map[string]string{}
	for source, lines := range sources {
		whole, taken, shared := 0, 0, map[string]int{}
		for line, size := range lines {
			if whole += size; len(holders[line]) > 0 {
				taken += size
			}
			for _, path := range holders[line] {
				shared[path] += size
			}
		}
		for path, size := range shared {
			if path == source || 2*taken > whole || 2*size > sizes[path] {
				found[path] = max(found[path], source)
			}
		}
	}
	return found
}

// A lineSet has the lengths of some lines, by their hashes.
type lineSet map[uint64]int

type lineReader struct {
	*Reader
	seed maphash.Seed
}

// addedLines returns, by path, the lines that only the new side of a change has.
func (r lineReader) addedLines(changes []Change) (map[string]lineSet, error) {
	byPath := map[string]lineSet{}
	for _, c := range changes {
		lines := lineSet{}
		maps.Copy(lines, byPath[c.Path])
		if err := r.eachLine(c.NewID, c.NewMode, func(line uint64, size int) { lines[line] = size }); err != nil {
			return nil, err
		}
		if err := r.eachLine(c.OldID, c.OldMode, func(line uint64, _ int) { delete(lines, line) }); err != nil {
			return nil, err
		}
		byPath[c.Path] = lines
	}
	return byPath, nil
}

// eachLine visits a file's lines from their first letter or digit to their last, so that indentation, line endings and
// comment marks do not count.
func (r lineReader) eachLine(id, mode string, visit func(hash uint64, size int)) error {
	if !strings.HasPrefix(mode, "10") { // no file, a link or a submodule
		return nil
	}
	isMark := func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }
	for text := bufio.NewReader(r.Open(id)); ; {
		line, _, err := text.ReadLine() // a long one comes in pieces
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if line = bytes.TrimFunc(line, isMark); len(line) > 0 {
			visit(maphash.Bytes(r.seed, line), len(line))
		}
	}
}
