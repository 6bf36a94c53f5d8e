package setup

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// An earlier is what matters of an entry that the config has already.
type earlier struct {
	URL         string            `json:"url" toml:"url"`
	HTTPURL     string            `json:"httpUrl" toml:"-"`
	ServerURL   string            `json:"serverUrl" toml:"-"`
	Command     json.RawMessage   `json:"command" toml:"-"`
	Program     string            `json:"-" toml:"command"`
	Args        []string          `json:"args" toml:"args"`
	TimeoutMS   float64           `json:"timeout" toml:"-"`
	TimeoutS    float64           `json:"-" toml:"tool_timeout_sec"`
	Enabled     *bool             `json:"enabled" toml:"enabled"`
	Disabled    bool              `json:"disabled" toml:"-"`
	Env         map[string]string `json:"env" toml:"env"`
	Environment map[string]string `json:"environment" toml:"-"`
}

// commandLine is the same whichever way the client spells it.
func (e earlier) commandLine() (program string, args []string) {
	var list []string
	if json.Unmarshal(e.Command, &list) == nil && len(list) > 0 {
		return list[0], list[1:]
	}
	program = e.Program
	_ = json.Unmarshal(e.Command, &program)
	return program, e.Args
}

// respecting returns the entry to write over an earlier one. The user's arguments and
// variables stay, since they may limit the server, and so do longer time-outs.
func (r *Registration) respecting(old earlier) (entry, error) {
	e := r.entry
	program, args := old.commandLine()
	switch {
	case old.URL+old.HTTPURL+old.ServerURL != "":
		return e, errors.New("it has Coppice at a URL")
	case old.Disabled, old.Enabled != nil && !*old.Enabled:
		return e, errors.New("it has Coppice turned off")
	case program != "" && program != e.Program && strings.TrimSuffix(filepath.Base(program), ".exe") != serverName:
		return e, fmt.Errorf("it starts Coppice through %s", program)
	case len(args) == 0:
	case e.Args == nil: // the command is one list
		e.Command = toJSON(append([]string{e.Program}, args...))
	default:
		e.Args = args
	}
	e.TimeoutMS, e.TimeoutS = max(e.TimeoutMS, int(old.TimeoutMS)), max(e.TimeoutS, int(old.TimeoutS))
	e.Env, e.Environment = r.without(e.Env, old.Env), r.without(e.Environment, old.Environment)
	return e, nil
}

// without leaves out the variables that the user has given another value, except the one
// that --backend asks for.
func (r *Registration) without(ours, theirs map[string]string) map[string]string {
	ours = maps.Clone(ours)
	for _, name := range slices.Sorted(maps.Keys(ours)) {
		if value, set := theirs[name]; set && value != ours[name] && name != backendVariable {
			delete(ours, name)
			r.Warnings = append(r.Warnings, name+" keeps the value that it has in the file, which differs from this terminal's")
		}
	}
	return ours
}
