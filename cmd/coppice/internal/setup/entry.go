package setup

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/textfile"
)

// An entry is one server in a client's config. It has the keys of every client's format.
type entry struct {
	Type string `json:"type,omitempty" toml:"-"`
	// Command is a string. For OpenCode it is a list that holds the arguments too, and Args is nil.
	Command     any               `json:"command" toml:"command"`
	Args        []string          `json:"args,omitempty" toml:"args"`
	TimeoutMS   int               `json:"timeout,omitempty" toml:"-"`
	TimeoutS    int               `json:"-" toml:"tool_timeout_sec"`
	PassOn      []string          `json:"-" toml:"env_vars"`
	Env         map[string]string `json:"env,omitempty" toml:"env,omitempty"`
	Environment map[string]string `json:"environment,omitempty" toml:"-"`
}

// An existingEntry is what a config says of Coppice already. Its own fields replace those of
// entry that have the same JSON keys.
type existingEntry struct {
	entry
	Command   json.RawMessage `json:"command"`
	TimeoutMS float64         `json:"timeout"`
	TimeoutS  float64         `json:"tool_timeout_sec"`
	URL       string          `json:"url"`
	HTTPURL   string          `json:"httpUrl"`
	ServerURL string          `json:"serverUrl"`
	Enabled   *bool           `json:"enabled"`
	Disabled  bool            `json:"disabled"`
}

// commandLine reads a command that is a list, or a string with Args.
func (e existingEntry) commandLine() (program string, args []string) {
	if json.Unmarshal(e.Command, &args) == nil && len(args) > 0 {
		return args[0], args[1:]
	}
	_ = json.Unmarshal(e.Command, &program)
	return program, e.Args
}

// readEntry decodes an existing entry. keys are those of its file.
func (r *Registration) readEntry(existing []byte, keys textfile.Keys) (old existingEntry, err error) {
	if err := r.checkLetterCase(keys); err != nil {
		return old, err
	}
	err = json.Unmarshal(existing, &old)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		path := []string{r.section, serverName}
		if wrong.Field != "" {
			path = append(path, strings.TrimPrefix(wrong.Field, "entry."))
		}
		return old, fmt.Errorf("line %d: %s",
			keys.Line(path...), textfile.WrongType(strings.Join(path, "."), wrong.Value, wrong.Type.String()))
	}
	return old, err
}

// entryOver returns the entry to write over an existing one, which is given as JSON. The user's
// arguments and variables stay, since they may limit the server, and so do longer time-outs.
func (r *Registration) entryOver(existing []byte, keys textfile.Keys) (entry, error) {
	old, err := r.readEntry(existing, keys)
	if err != nil {
		return entry{}, err
	}
	e := r.entry
	switch program, args := old.commandLine(); {
	case old.URL+old.HTTPURL+old.ServerURL != "":
		return e, errors.New("it has Coppice at a URL")
	case old.Disabled, old.Enabled != nil && !*old.Enabled:
		return e, errors.New("it has Coppice turned off")
	case program != "" && program != r.program && strings.TrimSuffix(filepath.Base(program), ".exe") != serverName:
		return e, fmt.Errorf("it starts Coppice through %s", program)
	case len(args) > 0 && e.Args == nil:
		e.Command = append([]string{r.program}, args...)
	case len(args) > 0:
		e.Args = args
	}
	e.TimeoutMS, e.TimeoutS = max(e.TimeoutMS, int(old.TimeoutMS)), max(e.TimeoutS, int(old.TimeoutS))
	e.Env, e.Environment = r.withoutOverridden(e.Env, old.Env), r.withoutOverridden(e.Environment, old.Environment)
	return e, nil
}

// withoutOverridden leaves out the variables that have another value in the file, and warns of
// each. A back end that the user has just named is the exception.
func (r *Registration) withoutOverridden(ours, theirs map[string]string) map[string]string {
	ours = maps.Clone(ours)
	for _, name := range slices.Sorted(maps.Keys(ours)) {
		value, set := theirs[name]
		if !set || value == ours[name] || name == backendVariable && r.backendGiven {
			continue
		}
		remedy := "remove it there and run setup again"
		if name == backendVariable {
			remedy = "pass --backend"
		}
		// The file's value is not shown, since it may be a secret.
		r.Warnings = append(r.Warnings,
			fmt.Sprintf("%s keeps the value that it has in the file; for %s, %s", name, ours[name], remedy))
		delete(ours, name)
	}
	return ours
}
