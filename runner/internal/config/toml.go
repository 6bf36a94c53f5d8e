package config

import (
	"fmt"
	"reflect"

	"github.com/coppice/coppice/runner/textfile"
)

// DecodeFile reads a TOML file into the struct that v points to. It refuses a key that is unknown,
// repeated or under the wrong table. Its errors name the file, the line and the key.
func DecodeFile(path string, v any) error {
	content, err := textfile.ReadFile(path, textfile.MaxBytes)
	if err != nil {
		return err
	}
	if err := Decode(content, v); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Decode is DecodeFile for a file's text.
func Decode(content []byte, v any) error {
	if err := checkKeys(textfile.TOMLKeys(content), reflect.TypeOf(v).Elem()); err != nil {
		return err
	}
	return textfile.TOML(content, v)
}

// Where names a TOML file, and the line of a key if the file has it, for the start of an error.
func Where(path string, key ...string) string {
	content, _ := textfile.ReadFile(path, textfile.MaxBytes)
	if line := textfile.TOMLKeys(content).Line(key...); line > 0 {
		return fmt.Sprintf("%s: line %d", path, line)
	}
	return path
}
