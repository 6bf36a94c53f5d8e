// Package opencode runs OpenCode headless.
package opencode

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/text"
)

type opencode struct{ backend.Program }

// New returns the back end that a config table describes.
func New(_ config.Config, name string, table config.Backend) (backend.Backend, error) {
	p := backend.Program{
		Bin: "opencode", Env: Logging, Install: "npm install -g opencode-ai", SignIn: "Run opencode auth login in a terminal, then try again",
	}.Configured(name, table)
	return headless.New(p, opencode{p}), nil
}

func (o opencode) Invoke(r backend.Request) (headless.Invocation, error) {
	// A title saves the call that would make one up.
	call := headless.Invocation{
		Args:    []string{"run", "--format=json", "--title=Coppice task"},
		Message: r.Message(r.ShellAdvice()), StateDirs: o.stateDirs(),
	}
	rules, err := permissions(r)
	if err := cmp.Or(r.Refuse(o.Name, "mode", "project", "sandbox"), err); err != nil {
		return call, err
	}
	call.Set("dir", r.Dir)
	call.Set("session", r.ConversationID)
	call.Set("model", r.Model)
	call.Set("variant", r.Effort)
	call.Set("agent", r.Agent)
	if r.AutoApprove {
		call.Args = append(call.Args, "--auto")
	} else {
		call.Env = []string{"OPENCODE_PERMISSION=" + rules}
	}
	return call, nil
}

func (o opencode) stateDirs() (dirs []string) {
	for _, place := range [][2]string{{"XDG_DATA_HOME", ".local/share"}, {"XDG_STATE_HOME", ".local/state"}, {"XDG_CACHE_HOME", ".cache"}, {"XDG_CONFIG_HOME", ".config"}} {
		dirs = append(dirs, filepath.Join(o.Place(place[0], place[1]), "opencode"))
	}
	return dirs
}

// permissions denies outright: a question that nobody can answer would end the turn.
// The plan agent is no use for reading, since its shell can write.
func permissions(r backend.Request) (string, error) {
	prefixes, err := r.Commands()
	var commands, dirs []string
	for _, prefix := range prefixes {
		commands = append(commands, prefix+" *")
	}
	for _, dir := range r.AddDirs {
		dirs = append(dirs, dir+"/*")
	}
	if slices.Contains(prefixes, "*") {
		commands = []string{"**"}
	}
	rules := `{"bash":` + only(commands) + `,"external_directory":` + only(dirs)
	if r.ReadOnly {
		rules += `,"edit":"deny"`
	}
	return rules + "}", err
}

// only is written by hand, since the last rule that matches wins.
func only(patterns []string) string {
	if len(patterns) == 0 {
		return `"deny"`
	}
	rules := `{"*":"deny"`
	for _, pattern := range patterns {
		rules += "," + string(text.JSON(pattern)) + `:"allow"`
	}
	return rules + "}"
}

// Models reads a listing in which each id is followed by a JSON object.
func (o opencode) Models(ctx context.Context, dir string) (models []backend.Model, err error) {
	out, err := o.Ask(ctx, dir, "", "models", "--verbose")
	for entry := range strings.SplitAfterSeq(out, "\n}\n") {
		id, about, _ := strings.Cut(strings.TrimSpace(entry), "\n")
		var m struct {
			Name     string              `json:"name"`
			Variants map[string]struct{} `json:"variants"`
		}
		if headless.Decode([]byte(about), &m) == nil {
			models = append(models, backend.Model{ID: id, Label: m.Name, Efforts: text.List(slices.Sorted(maps.Keys(m.Variants)))})
		}
	}
	return models, err
}

var agentLine = regexp.MustCompile(`(?m)^(\S+) \((?:primary|all)\)$`)

func (o opencode) Agents(ctx context.Context, dir string) (string, error) {
	out, err := o.Ask(ctx, dir, "", "agent", "list")
	var names []string
	for _, match := range agentLine.FindAllStringSubmatch(out, -1) {
		names = append(names, match[1])
	}
	return strings.Join(names, "\n"), err
}
