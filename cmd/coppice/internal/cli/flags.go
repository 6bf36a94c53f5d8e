package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner/param"
)

// forPeople rewords the help that was written for a model calling the server.
var forPeople = strings.NewReplacer(
	"the server's", "the current one", "list_models", "coppice models", "list_agents", "coppice agents",
	"diff_task", "coppice diff --json", "edit_scope", "the task's scope", "task_ids", "tasks", "task_id", "a task")

// addFlags gives cmd a flag for each of a request's arguments, but for those that
// it takes by position or leaves out.
func addFlags(cmd *cobra.Command, request any, except ...string) {
	flags := cmd.Flags()
	flags.SortFlags = false
	for _, p := range param.Of(request) {
		if slices.Contains(except, p.Name) {
			continue
		}
		name, help := words.FlagName(p.Name), forPeople.Replace(p.Help)
		switch field := p.Field.(type) {
		case *string:
			if len(p.Enum) > 0 {
				help += " (" + strings.Join(p.Enum, ", ") + ")"
			}
			flags.StringVar(field, name, *field, help)
			if len(p.Enum) > 0 {
				_ = cmd.RegisterFlagCompletionFunc(name, oneOf(p.Enum...))
			}
		case *bool:
			flags.BoolVar(field, name, *field, help)
		case *int:
			flags.IntVar(field, name, *field, help)
		case *[]string:
			flags.StringArrayVar(field, name, nil, help+" Repeatable.")
		case **bool:
			flags.BoolFunc(name, help, setPointer(field, strconv.ParseBool, "true or false"))
		case **int:
			flags.Var(funcValue{"int", setPointer(field, strconv.Atoi, "a whole number")}, name, help)
		case *json.RawMessage:
			flags.Var(funcValue{"json", setJSON(field)}, name, help+" Inline, or a file's path.")
		}
	}
}

// shortNames has --batch stand for --batch-id.
func shortNames(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	if name == "batch-id" {
		return "batch"
	}
	return pflag.NormalizedName(name)
}

type funcValue struct {
	typeName string
	set      func(string) error
}

func (v funcValue) Type() string          { return v.typeName }
func (v funcValue) Set(text string) error { return v.set(text) }
func (funcValue) String() string          { return "" }

func setPointer[T any](field **T, parse func(string) (T, error), wanted string) func(string) error {
	return func(text string) error {
		value, err := parse(text)
		if err != nil {
			return errors.New("it must be " + wanted)
		}
		*field = &value
		return nil
	}
}

func setJSON(field *json.RawMessage) func(string) error {
	return func(text string) (err error) {
		if *field = []byte(text); !strings.HasPrefix(strings.TrimSpace(text), "{") {
			*field, err = os.ReadFile(text)
		}
		*field = bytes.TrimPrefix(*field, []byte("\ufeff"))
		return err
	}
}
