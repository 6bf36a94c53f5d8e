package param

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/task"
)

// Type returns the argument's JSON type, and the same in words.
func (p Param) Type() (name, inWords string) {
	switch p.Field.(type) {
	case *bool, **bool:
		return "boolean", "true or false"
	case *int, **int:
		return "integer", "a whole number"
	case *[]string:
		return "array", "a list of strings"
	case *[]task.BatchTask, *[]task.NewComment:
		return "array", "a list of objects"
	case *json.RawMessage:
		return "object", "an object"
	}
	return "string", "a string"
}

// Decode fills the params' fields from a JSON object. It is stricter than encoding/json,
// which takes nulls, repeated keys and keys in any letter case, and names what it refuses.
func Decode(raw json.RawMessage, params []Param) error {
	given, err := members(raw)
	if err != nil {
		return err
	}
	names := Names(params)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		i := slices.Index(names, name)
		if i < 0 {
			return task.Refuse(task.RefusedInvalid,
				"unknown argument: %.100s; this call takes %s", name, strings.Join(names, ", "))
		}
		if err := params[i].decode(given[name]); err != nil {
			return err
		}
	}
	return nil
}

// members splits a JSON object by key. Null or nothing is an empty object.
func members(raw json.RawMessage) (map[string]json.RawMessage, error) {
	if len(raw) == 0 {
		return nil, nil
	}
	notAnObject := task.Refuse(task.RefusedInvalid, "arguments must be a JSON object")
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if start, err := decoder.Token(); err != nil || start != nil && start != json.Delim('{') {
		return nil, notAnObject
	}
	given := map[string]json.RawMessage{}
	for decoder.More() {
		key, err := decoder.Token()
		name, isName := key.(string)
		var value json.RawMessage
		if err != nil || !isName || decoder.Decode(&value) != nil {
			return nil, notAnObject
		}
		if given[name] != nil {
			return nil, task.Refuse(task.RefusedInvalid, "repeated argument: %.100s", name)
		}
		given[name] = value
	}
	return given, nil
}

func (p Param) decode(value json.RawMessage) error {
	kind, inWords := p.Type()
	wrong := task.Invalid(p.Name, "it must be %s, not %.100s", inWords, value)
	var number float64
	var items []json.RawMessage
	list, isList := p.objects()
	switch {
	case string(value) == "null", kind == "object" && value[0] != '{':
		return wrong
	case kind == "integer" && json.Unmarshal(value, &number) == nil && number == math.Trunc(number):
		value = fmt.Appendf(nil, "%.0f", number) // 5e3 and 5000.0 are whole numbers too
	case isList && json.Unmarshal(value, &items) == nil:
		if len(items) > maxItems { // refused here, since decoding them all would be slow
			return task.Invalid(p.Name, "it has %d entries; the limit is %d", len(items), p.mostItems())
		}
		list.Set(reflect.MakeSlice(list.Type(), len(items), len(items)))
		for i, item := range items {
			if err := Decode(item, Of(list.Index(i).Addr().Interface())); err != nil {
				return task.Within(fmt.Sprintf("%s[%d]", p.Name, i), err)
			}
		}
		return nil
	}
	if json.Unmarshal(value, p.Field) != nil {
		return wrong
	}
	return nil
}

// mostItems is the limit on a list of objects.
func (p Param) mostItems() int {
	if _, isBatch := p.Field.(*[]task.BatchTask); isBatch {
		return task.MaxBatchTasks
	}
	return maxItems
}
