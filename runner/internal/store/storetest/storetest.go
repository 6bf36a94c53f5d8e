// Package storetest holds stored documents to the keys that releases have written.
package storetest

import (
	"cmp"
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

// KeysStay fails if the documents no longer read a key that file lists, or have one that
// it lacks. Add a line for a new key. A line that a release had must never go; it may end in
// " (derived)" once its value is worked out from other keys and no longer read.
func KeysStay(t *testing.T, file string, documents map[string]reflect.Type) {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	listed := strings.Split(strings.TrimSpace(string(data)), "\n")
	var present []string
	for name, document := range documents {
		present = append(present, keys(name, document)...)
	}
	slices.Sort(present)
	present = slices.Compact(present)
	for _, key := range listed {
		if !slices.Contains(present, key) && !strings.HasSuffix(key, " (derived)") {
			t.Errorf("stored documents may hold this, and it would be dropped: %s", key)
		}
	}
	for _, key := range present {
		if !slices.Contains(listed, key) {
			t.Errorf("add this to %s: %s", file, key)
		}
	}
}

// keys gives the path and kind of each value, as in "record.turns[].prompt string".
func keys(path string, t reflect.Type) (found []string) {
	switch {
	case t == reflect.TypeFor[time.Time](), t == reflect.TypeFor[json.RawMessage]():
		return []string{path + " " + t.Name()}
	case t.Kind() == reflect.Pointer:
		return keys(path, t.Elem())
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Map:
		return keys(path+"[]", t.Elem())
	case t.Kind() != reflect.Struct:
		return []string{path + " " + t.Kind().String()}
	}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "":
			found = append(found, keys(path, field.Type)...)
		case field.IsExported() && name != "-":
			found = append(found, keys(path+"."+cmp.Or(name, field.Name), field.Type)...)
		}
	}
	return found
}
