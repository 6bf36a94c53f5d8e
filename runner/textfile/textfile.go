// Package textfile reads what people type and save: text, and the keys of JSON and TOML with their lines.
// Of Coppice it imports only text.
package textfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the usual limit on a file or on stdin.
const MaxBytes = 8 << 20

// ReadFile is Read for a file. Its errors name the file.
func ReadFile(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := Read(file, limit)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return content, nil
}

// Read decodes all of r. It refuses more than limit bytes, and does not read on to the end of those.
func Read(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if len(data) > limit {
		return nil, fmt.Errorf("it is over the limit of %d MiB", limit>>20)
	}
	return Decode(data)
}

// Decode returns text as UTF-8 with no byte order mark and LF line ends. It takes UTF-8, and UTF-16
// with a byte order mark, and refuses anything else.
func Decode(data []byte) ([]byte, error) {
	content, err := DecodeUnchecked(data)
	if err != nil {
		return nil, err
	}
	return content, CheckUTF8(content)
}

// DecodeUnchecked is Decode for a file that is another program's to judge. Bytes that are not text stay as they are.
func DecodeUnchecked(data []byte) ([]byte, error) {
	content, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")), err
}

// CheckUTF8 names the first line that is not UTF-8 text.
func CheckUTF8(content []byte) error {
	number := 0
	for line := range bytes.Lines(content) {
		number++
		if bytes.IndexByte(line, 0) >= 0 {
			return fmt.Errorf("line %d: it is not UTF-8 text: it has a NUL byte, as UTF-16 and binary files do; "+
				"save it as UTF-8", number)
		}
		if !utf8.Valid(line) {
			return fmt.Errorf("line %d: it is not UTF-8 text, but in another encoding, such as Windows-1252; "+
				"save it as UTF-8", number)
		}
	}
	return nil
}
