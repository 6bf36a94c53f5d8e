// Package textfiletest saves a text in the ways that editors do, for tests. It imports nothing of Coppice's.
package textfiletest

import (
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// Readable returns the forms of text that must read as it does, by name.
func Readable(text string) map[string]string {
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	return map[string]string{
		"plain":           text,
		"CRLF":            windows,
		"byte order mark": "\ufeff" + windows,
		"UTF-16 LE":       encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), windows),
		"UTF-16 BE":       encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), text),
	}
}

// Unreadable returns the forms of text that must be refused, by name. text needs an accented letter.
func Unreadable(text string) map[string]string {
	return map[string]string{
		"Windows-1252":              encode(charmap.Windows1252, text),
		"Windows-1252 after a mark": "\ufeff" + encode(charmap.Windows1252, text),
		"Mac Roman":                 encode(charmap.Macintosh, text),
		"UTF-16 with no mark":       encode(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), text),
		"UTF-32":                    encode(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), text),
	}
}

func encode(as encoding.Encoding, text string) string {
	encoded, err := as.NewEncoder().String(text)
	if err != nil {
		panic(err)
	}
	return encoded
}
