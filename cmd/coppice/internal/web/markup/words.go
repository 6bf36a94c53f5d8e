package markup

import (
	"slices"
	"time"
	"unicode"

	"github.com/sergi/go-diff/diffmatchpatch"
)

// MarkChanges marks the words in which a line differs from the one that replaces it, unless most of them do.
func MarkChanges(before, after *Line) {
	if max(len(before.text), len(after.text)) > longestColoured {
		return
	}
	words := vocabulary{symbols: map[string]rune{}}
	differ := diffmatchpatch.New()
	differ.DiffTimeout = time.Millisecond
	var inBefore, inAfter []bool
	shared := 0
	for _, part := range differ.DiffMainRunes(words.encode(before.text), words.encode(after.text), false) {
		size, changed := words.size(part.Text), part.Type != diffmatchpatch.DiffEqual
		if part.Type != diffmatchpatch.DiffInsert {
			inBefore = append(inBefore, slices.Repeat([]bool{changed}, size)...)
		}
		if part.Type != diffmatchpatch.DiffDelete {
			inAfter = append(inAfter, slices.Repeat([]bool{changed}, size)...)
		}
		if !changed {
			shared += size
		}
	}
	if 5*shared >= len(before.text)+len(after.text) {
		before.changed, after.changed = inBefore, inAfter
	}
}

// A vocabulary gives each word one symbol, since the library compares character by character.
type vocabulary struct {
	symbols map[string]rune
	words   []string
}

// encode takes each character that is not in a word as a word of its own.
func (v *vocabulary) encode(text string) (symbols []rune) {
	start, afterWord := 0, false
	for i, r := range text + " " {
		inWord := unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_'
		if word := text[start:i]; word != "" && (!inWord || !afterWord) {
			if _, known := v.symbols[word]; !known {
				v.symbols[word], v.words = rune(len(v.words)), append(v.words, word)
			}
			symbols, start = append(symbols, v.symbols[word]), i
		}
		afterWord = inWord
	}
	return symbols
}

// size returns how many bytes some symbols stand for.
func (v *vocabulary) size(symbols string) (bytes int) {
	for _, symbol := range symbols {
		bytes += len(v.words[symbol])
	}
	return bytes
}
