package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner/param"
)

// flagHelp replaces the help of those arguments whose own is about tools and the server.
var flagHelp = map[string]string{
	"agent":                  "A name from coppice agents.",
	"allow_scope_violations": "Land files outside the task's scope too.",
	"ask":                    "Wait for an answer where it would be denied, or has a question.",
	"batch_id":               "A whole batch, in place of a task.",
	"confine":                "Linux: refuse writes outside the worktree. On for --tool explore.",
	"cwd":                    "The folder to act in. Default: the current one.",
	"from_turn":              "Start from the files and conversation at the end of this turn; 0 is the start.",
	"model":                  "Id or label from coppice models.",
	"revision":               "From coppice diff: refuse if the work has changed since.",
	"findings":               "Add the findings of the latest coppice review as drafts.",
	"stream_file":            "In place of a task.",
	"sync":                   "With --continue-task: first merge the target in.",
}

// addFlags gives cmd a flag for each of a request's arguments, but for those that
// it takes by position or leaves out.
func addFlags(cmd *cobra.Command, request any, except ...string) {
	flags := cmd.Flags()
	flags.SortFlags = false
	for _, p := range param.Of(request) {
		if slices.Contains(except, p.Name) {
			continue
		}
		name, help := words.FlagName(p.Name), cmp.Or(flagHelp[p.Name], p.Help)
		switch field := p.Field.(type) {
		case *string:
			flags.StringVar(field, name, *field, help)
			if len(p.Enum) > 0 {
				flags.Lookup(name).Usage += " (" + strings.Join(p.Enum, ", ") + ")"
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

// addOnlyFlags is addFlags for the named arguments alone.
func addOnlyFlags(cmd *cobra.Command, request any, names ...string) {
	var others []string
	for _, p := range param.Of(request) {
		if !slices.Contains(names, p.Name) {
			others = append(others, p.Name)
		}
	}
	addFlags(cmd, request, others...)
}

// shortNames makes --batch-id another name for --batch.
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
		*field, err = readJSON(text)
		return err
	}
}
