package worktree

import (
	"context"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/ianaindex"
)

// A commitEncoding is the value of i18n.commitEncoding. git only labels a commit with it, and converts nothing.
// The zero value is UTF-8, which also stands in for an encoding that is not known: git reads both.
type commitEncoding struct {
	name string
	encoding.Encoding
}

// iconvNames turns the spellings that iconv takes into IANA's.
var iconvNames = strings.NewReplacer("latin-", "latin", "iso8859", "iso-8859", "cp125", "windows-125",
	"sjis", "shift_jis", "shift-jis", "shift_jis", "eucjp", "euc-jp", "euckr", "euc-kr")

func encodingNamed(name string) commitEncoding {
	standard := iconvNames.Replace(strings.ToLower(name))
	found, err := ianaindex.IANA.Encoding(standard)
	if err != nil || found == nil || strings.HasPrefix(standard, "utf") {
		return commitEncoding{}
	}
	return commitEncoding{name, found}
}

// encode converts UTF-8. It returns the text as it is, and false, if the encoding cannot hold it.
func (e commitEncoding) encode(text string) (_ string, fits bool) {
	if e.Encoding == nil {
		return text, true
	}
	encoded, err := e.NewEncoder().String(text)
	if err != nil {
		return text, false
	}
	return encoded, true
}

func (e commitEncoding) encodeAll(texts []string) (encoded []string, fits bool) {
	for _, text := range texts {
		if text, fits = e.encode(text); !fits {
			return nil, false
		}
		encoded = append(encoded, text)
	}
	return encoded, true
}

// decode converts to UTF-8 what a person or a program wrote, in this encoding or in UTF-8.
func (e commitEncoding) decode(text string) string {
	const shift = "\x1b" // ISO-2022 text is valid UTF-8 too
	if e.Encoding == nil || utf8.ValidString(text) && !strings.Contains(text, shift) {
		return text
	}
	if decoded, err := e.NewDecoder().String(text); err == nil {
		return decoded
	}
	return text
}

// repair takes text that git has converted from this encoding, and undoes that if it was UTF-8 all along, as it is
// when an agent commits. Only in an encoding of single bytes is that unlikely to happen by chance.
func (e commitEncoding) repair(text string) string {
	if _, singleBytes := e.Encoding.(*charmap.Charmap); !singleBytes {
		return text
	}
	lines := strings.Split(text, "\n") // a hook may have added one in the right encoding
	for i, line := range lines {
		if raw, fits := e.encode(line); fits && utf8.ValidString(raw) {
			lines[i] = raw
		}
	}
	return strings.Join(lines, "\n")
}

// messageForHooks returns a message as hooks expect it in their file, and a function that reads it back once they
// have edited it.
func (r Repo) messageForHooks(ctx context.Context, message string) (encoded string, decode func(edited string) string) {
	name, _ := r.Git().Lookup(ctx, "config", "i18n.commitEncoding") // a config that cannot be read stops the hooks too
	e := encodingNamed(name)
	encoded, fits := e.encode(message)
	lines := map[string]string{}
	for line := range strings.SplitSeq(message, "\n") {
		if written, _ := e.encode(line); fits {
			lines[written] = line
		}
	}
	return encoded, func(edited string) string {
		read := strings.Split(edited, "\n")
		for i, line := range read {
			if original, unchanged := lines[line]; unchanged {
				read[i] = original
			} else {
				read[i] = e.decode(line)
			}
		}
		return strings.Join(read, "\n")
	}
}
