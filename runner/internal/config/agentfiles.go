package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"github.com/coppice/coppice/runner/textfile"
)

// ReadText reads a file that is not Coppice's own, such as an agent's settings. It refuses no content.
func ReadText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return textfile.DecodeUnchecked(data)
}

// DecodeJSON reads JSON that may have comments and trailing commas. Blank text sets nothing.
func DecodeJSON(data []byte, v any) error {
	if len(bytes.TrimSpace(data)) == 0 {
		return nil
	}
	standard, err := hujson.Standardize(append(bytes.Clone(data), '\n'))
	if err != nil {
		return err
	}
	return json.Unmarshal(standard, v)
}

// ReadJSON is DecodeJSON for an agent's settings file, which may be absent. Its errors name the file.
func ReadJSON(path string, v any) error { return readOptional(path, v, DecodeJSON) }

// ReadTOML is ReadJSON for TOML. It ignores the keys that v lacks.
func ReadTOML(path string, v any) error { return readOptional(path, v, toml.Unmarshal) }

func readOptional(path string, v any, decode func([]byte, any) error) error {
	data, err := ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := decode(data, v); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
