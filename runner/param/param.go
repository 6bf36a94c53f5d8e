// Package param describes the arguments of the request types in package task.
// Tool schemas, command-line flags and range checks all come from this one
// description, so they cannot drift apart. Of Coppice it imports only task.
package param

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice/coppice/runner/task"
)

// The bounds on every list, and on a string that sets no other.
const maxItems, defaultMaxBytes = 256, 4096

// A Param is one argument: a struct field that has a help tag.
type Param struct {
	Name string
	// Help is for flags and the manual. Short is for tool schemas, which have room for only a few words.
	Help, Short string
	Required    bool
	// Editing marks an argument that only a task that may edit can take.
	Editing bool
	Enum    []string
	// Max bounds a number, or a string's length in bytes; 0 sets no bound.
	Max int
	// Field points into the request. It is a *string, *bool, **bool, *int, **int,
	// *[]string, *json.RawMessage, or a pointer to a list of structs that have arguments of their own.
	Field any
}

// Of lists the arguments of a pointer to a request, in their declared order.
func Of(request any) []Param {
	var params []Param
	value := reflect.ValueOf(request).Elem()
	for _, field := range reflect.VisibleFields(value.Type()) {
		help, isParam := field.Tag.Lookup("help")
		if !isParam {
			continue
		}
		pointer := value.FieldByIndex(field.Index).Addr()
		if field.Type.Kind() == reflect.String {
			pointer = pointer.Convert(reflect.TypeFor[*string]()) // an enum is a string here
		}
		p := Param{Help: help, Short: field.Tag.Get("short"), Field: pointer.Interface()}
		p.Name, _, _ = strings.Cut(field.Tag.Get("json"), ",")
		p.Required, p.Editing = field.Tag.Get("is") == "required", field.Tag.Get("is") == "editing"
		p.Enum = strings.Fields(field.Tag.Get("enum"))
		p.Max, _ = strconv.Atoi(field.Tag.Get("max"))
		params = append(params, p)
	}
	return params
}

// Names lists the names of params.
func Names(params []Param) []string {
	var names []string
	for _, p := range params {
		names = append(names, p.Name)
	}
	return names
}

// objects returns the argument's value, if that is a list of structs.
func (p Param) objects() (list reflect.Value, isList bool) {
	list = reflect.ValueOf(p.Field).Elem()
	return list, list.Kind() == reflect.Slice && list.Type().Elem().Kind() == reflect.Struct
}

// ItemParams lists the arguments of each item, if the argument is a list of structs.
func (p Param) ItemParams() []Param {
	list, isList := p.objects()
	if !isList {
		return nil
	}
	return Of(reflect.New(list.Type().Elem()).Interface())
}

// Given reports whether the request has a value for the argument.
func (p Param) Given() bool { return !reflect.ValueOf(p.Field).Elem().IsZero() }

// Check returns a task.Problem that names the first argument which is missing or out
// of range.
func Check(request any) error {
	for _, p := range Of(request) {
		if text, isText := p.Field.(*string); p.Required && (!p.Given() || isText && strings.TrimSpace(*text) == "") {
			return task.Refuse(task.RefusedInvalid, "missing required argument: %s", p.Name)
		}
		if !p.Given() {
			continue
		}
		if problem := p.problem(); problem != "" {
			return task.Invalid(p.Name, "it %s", problem)
		}
		if list, isList := p.objects(); isList {
			for i := range list.Len() {
				if err := Check(list.Index(i).Addr().Interface()); err != nil {
					return task.Within(fmt.Sprintf("%s[%d]", p.Name, i), err)
				}
			}
		}
	}
	return nil
}

func (p Param) problem() string {
	switch field := p.Field.(type) {
	case *int:
		return p.numberProblem(*field)
	case **int:
		return p.numberProblem(**field)
	case *string:
		return p.textProblem(*field)
	case *[]task.NewComment:
		if len(*field) > maxItems {
			return fmt.Sprintf("has %d entries; the limit is %d", len(*field), maxItems)
		}
	case *[]string:
		if len(*field) > maxItems {
			return fmt.Sprintf("has %d entries; the limit is %d", len(*field), maxItems)
		}
		for _, item := range *field {
			if problem := p.textProblem(item); problem != "" {
				return "has an entry that " + problem
			}
		}
	}
	return ""
}

func (p Param) numberProblem(n int) string {
	switch {
	case p.Max > 0 && (n < 0 || n > p.Max):
		return fmt.Sprintf("must be from 0 to %d, not %d", p.Max, n)
	case n < 0:
		return fmt.Sprintf("must be 0 or more, not %d", n)
	}
	return ""
}

func (p Param) textProblem(text string) string {
	limit := cmp.Or(p.Max, defaultMaxBytes)
	switch {
	case strings.TrimSpace(text) == "":
		return "is blank"
	case len(text) > limit:
		return fmt.Sprintf("is %d bytes long; the limit is %d", len(text), limit)
	case strings.ContainsRune(text, 0):
		return "holds a NUL byte"
	case len(p.Enum) > 0 && !slices.Contains(p.Enum, text):
		return fmt.Sprintf("must be one of %s, not %q", strings.Join(p.Enum, ", "), text)
	}
	return ""
}

// Inherit fills in the arguments that a request leaves out from another of its type. An
// empty list is given, not left out.
func Inherit[Request any](given, defaults Request) Request {
	fallback := Of(&defaults)
	for i, p := range Of(&given) {
		if !p.Given() {
			reflect.ValueOf(p.Field).Elem().Set(reflect.ValueOf(fallback[i].Field).Elem())
		}
	}
	return given
}
