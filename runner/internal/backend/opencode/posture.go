package opencode

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/text"
)

// ownAgent carries Coppice's rules. An agent's rules come after all others, and the last
// that matches wins; no config has an agent of this name to put later ones on.
const ownAgent = "coppice"

// denying never asks: a question that nobody can answer would end the turn. A sub-agent
// would have rules of its own, so there are none.
func denying(r backend.Request) (string, error) {
	prefixes, err := r.Commands()
	var commands, dirs []string
	for _, prefix := range prefixes {
		commands = append(commands, string(text.JSON(prefix+" *"))+`:"allow"`)
	}
	if slices.Contains(prefixes, "*") {
		commands = []string{`"**":"allow"`}
	} else if r.ReadOnly && len(commands) > 0 {
		commands = append(commands, `"*>*":"deny"`)
	}
	for _, dir := range r.AddDirs {
		dirs = append(dirs, string(text.JSON(dir+"/*"))+`:"allow"`)
	}
	rules := `{"task":"deny","bash":` + denyBut(commands) + `,"external_directory":` + denyBut(dirs)
	if r.ReadOnly {
		rules += `,"edit":"deny"`
	}
	return rules + "}", err
}

// denyBut writes its JSON by hand, since the order counts.
func denyBut(rules []string) string {
	if len(rules) == 0 {
		return `"deny"`
	}
	return `{"*":"deny",` + strings.Join(rules, ",") + "}"
}

// Asking returns the variables under which OpenCode, as an ACP agent, asks before it acts,
// and its state folders. A sub-agent's requests would never arrive.
func Asking(p backend.Program, r backend.Request) (env, dirs, warnings []string, err error) {
	env, warnings, err = posture(p, r, `{"task":"deny","edit":"ask","bash":"ask","external_directory":"ask"}`)
	return slices.Concat(logging, env), stateDirs(p), warnings, err
}

// posture returns the variables that put rules on the turn's agent, and keeps what the
// user has in the same variable.
func posture(p backend.Program, r backend.Request, rules string) (env, warnings []string, err error) {
	const variable = "OPENCODE_CONFIG_CONTENT"
	type object = map[string]json.RawMessage
	content, agents, agent, name := object{}, object{}, object{}, cmp.Or(r.Agent, ownAgent)
	read := func(data []byte, into *object) {
		if len(data) > 0 && (json.Unmarshal(data, into) != nil || *into == nil) {
			*into, err = object{}, errors.New(variable+" must be a plain JSON object, so that Coppice can add its rules")
		}
	}
	read([]byte(p.Variable(variable)), &content)
	read(content["agent"], &agents)
	read(agents[name], &agent)
	agent["permission"] = json.RawMessage(rules)
	if r.Agent == "" {
		agent["mode"] = text.JSON("primary")
	}
	agents[name] = text.JSON(agent)
	content["agent"], content["default_agent"] = text.JSON(agents), text.JSON(name)
	env = []string{variable + "=" + string(text.JSON(content))}
	if r.ReadOnly && wouldTidy(r) {
		env = append(env, "OPENCODE_DISABLE_PROJECT_CONFIG=1")
		warnings = []string{"OpenCode ran without the repository's config, which it would have written to"}
	}
	return env, warnings, err
}

// wouldTidy reports whether OpenCode would, as it starts, add a .gitignore to the
// repository's .opencode or a $schema to its config.
func wouldTidy(r backend.Request) bool {
	for dir := r.Dir; ; dir = filepath.Dir(dir) {
		_, folderErr := os.Stat(filepath.Join(dir, ".opencode"))
		_, ignoreErr := os.Stat(filepath.Join(dir, ".opencode", ".gitignore"))
		if folderErr == nil && ignoreErr != nil {
			return true
		}
		for _, name := range []string{"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"} {
			if data, err := os.ReadFile(filepath.Join(dir, name)); err == nil && !bytes.Contains(data, []byte(`"$schema"`)) {
				return true
			}
		}
		if len(dir) <= len(r.Bounds.Root) || dir == filepath.Dir(dir) {
			return false
		}
	}
}
