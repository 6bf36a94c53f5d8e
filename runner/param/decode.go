package param

import (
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
// which takes nulls and keys in any letter case, and names what it refuses.
func Decode(raw json.RawMessage, params []Param) error {
	var given map[string]json.RawMessage
	if len(raw) > 0 && json.Unmarshal(raw, &given) != nil {
		return task.Refuse(task.RefusedInvalid, "arguments must be a JSON object")
	}
	var names []string
	for _, p := range params {
		names = append(names, p.Name)
	}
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
