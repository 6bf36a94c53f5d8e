package secret

import (
	"bytes"
	"slices"
	"strings"
)

// A KeyFinder is ByContent for a text of any length, which is written to it piece by piece.
type KeyFinder struct {
	// Why is ByContent's answer for all that has been written.
	Why  string
	tail []byte
}

// Write never fails.
func (f *KeyFinder) Write(piece []byte) (int, error) {
	const overlap = 1024 // more than ByContent needs to see of a key
	if f.Why != "" {
		return len(piece), nil
	}
	f.tail = append(f.tail, piece...)
	hinted := func(hint string) bool { return bytes.Contains(f.tail, []byte(hint)) }
	if slices.ContainsFunc(strings.Split(KeyHint, "|"), hinted) { // a hundred times quicker than the patterns
		f.Why = ByContent(f.tail)
	}
	f.tail = append(f.tail[:0], f.tail[max(0, len(f.tail)-overlap):]...)
	return len(piece), nil
}
