package detached

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"unicode/utf8"

	"github.com/coppice/coppice/runner/text"
)

// A Value is a request or a reply as JSON, with what JSON alone would lose. Both maps are by place, such as
// ".Tasks.2.Problem". What is inside a Go map gets plain JSON.
type Value struct {
	JSON json.RawMessage `json:"json,omitempty"`
	// Hidden has the fields that are tagged "-", such as a reply's Problem.
	Hidden map[string]json.RawMessage `json:"hidden,omitempty"`
	// Bytes has the strings that are not UTF-8, as a file's name may be.
	Bytes map[string][]byte `json:"bytes,omitempty"`
}

// Encode takes plain data.
func Encode(data any) Value {
	v := Value{JSON: text.JSON(data), Hidden: map[string]json.RawMessage{}, Bytes: map[string][]byte{}}
	walk(reflect.Indirect(reflect.ValueOf(data)), "", false, func(part reflect.Value, place string, hidden bool) {
		if hidden && !part.IsZero() {
			v.Hidden[place] = text.JSON(part.Interface())
		}
		if part.Kind() == reflect.String && !utf8.ValidString(part.String()) {
			v.Bytes[place] = []byte(part.String())
		}
	})
	return v
}

// Decode fills in what a pointer points to. A field that it lacks is an error: after an upgrade, a running server
// starts the new program, which must not drop an argument that was renamed.
func (v Value) Decode(pointer any) error {
	err := decodeStrictly(v.JSON, pointer)
	walk(reflect.ValueOf(pointer).Elem(), "", false, func(part reflect.Value, place string, _ bool) {
		if data, found := v.Hidden[place]; found {
			err = errors.Join(err, decodeStrictly(data, part.Addr().Interface()))
		}
		if data, found := v.Bytes[place]; found && part.Kind() == reflect.String {
			part.SetString(string(data))
		}
	})
	if err != nil {
		return fmt.Errorf("%w: %w", errOtherVersion, err)
	}
	return nil
}

// walk visits a value, and then its exported fields or its elements.
func walk(v reflect.Value, place string, hidden bool, visit func(_ reflect.Value, place string, hidden bool)) {
	visit(v, place, hidden)
	switch v.Kind() {
	case reflect.Pointer:
		walk(v.Elem(), place+"*", false, visit)
	case reflect.Slice:
		for i := range v.Len() {
			walk(v.Index(i), place+"."+strconv.Itoa(i), false, visit)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() {
				walk(v.Field(i), place+"."+field.Name, field.Tag.Get("json") == "-", visit)
			}
		}
	}
}

func decodeStrictly(data []byte, pointer any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(pointer)
}
