package config

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadText reads a file that a person saved: with or without a byte order mark,
// in UTF-8 or UTF-16, with either line ending.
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
	wrongType = regexp.MustCompile(`cannot decode TOML (\w+) into .*`)
	secret    = regexp.MustCompile(`whsec_[\w+/=]*`)
)

// DecodeFile reads TOML into v. Its errors name the file, the line and the key.
func DecodeFile(path string, v any) error {
	data, err := ReadText(path)
	if err != nil {
		return err
	}
	if err := Decode(data, v); err != nil {
		return fmt.Errorf("%s, %w", path, err)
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
		source := strings.Split(string(data), "\n")
		problem := wrongType.ReplaceAllString(strings.TrimPrefix(malformed.Error(), "toml: "), "this key does not take a value of type $1")
		// Quoting shows a stray carriage return or no-break space for what it is.
		return fmt.Errorf("line %d: %s, in %.120q", line, problem, secret.ReplaceAllString(source[min(line, len(source))-1], "whsec_…"))
	}
	return err
}
