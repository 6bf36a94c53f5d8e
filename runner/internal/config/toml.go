package config

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/coppice/coppice/runner/text"
)

// ReadText reads a text file however an editor saved it: with or without a byte order mark, in UTF-8 or
// UTF-16, with either line ending.
func ReadText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return DecodeText(data)
}

// DecodeText is ReadText for a file's content.
func DecodeText(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), err
}

var (
	wrongType = text.Pattern(`cannot decode TOML (\w+) into .*`)
	secret    = text.Pattern(`whsec_[\w+/=]*`)
)

// DecodeFile reads TOML into v, and refuses unknown keys. Its errors name the file, the line and the key.
func DecodeFile(path string, v any) error { return decodeFile(path, v, Decode) }

func decodeFile(path string, v any, decode func([]byte, any) error) error {
	data, err := ReadText(path)
	if err != nil {
		return err
	}
	if err := decode(data, v); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Decode is DecodeFile for a file's text.
func Decode(data []byte, v any) error {
	err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(v)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return fmt.Errorf("line %d: unknown key %q", line, strings.Join(unknown.Errors[0].Key(), "."))
	}
	if malformed, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := malformed.Position()
		lines := strings.Split(string(data), "\n")
		source := secret().ReplaceAllString(lines[min(line, len(lines))-1], "whsec_…")
		problem := wrongType().ReplaceAllString(malformed.Error(), "this key does not take a value of type $1")
		// Quoting makes a stray carriage return or no-break space visible.
		return fmt.Errorf("line %d: %s, in %.120q", line, strings.TrimPrefix(problem, "toml: "), source)
	}
	return err
}
