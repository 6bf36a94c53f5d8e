package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
)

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
	if err := decodeFile(path, v, decode); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
