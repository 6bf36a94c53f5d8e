package opencode

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/text"
)

const (
	// ownAgent carries Coppice's rules, unless the call names an agent.
	ownAgent = "coppice"
	// configVariable holds config that takes precedence over every file.
	configVariable = "OPENCODE_CONFIG_CONTENT"
)

// Agent returns the name of the agent that has Coppice's rules.
func Agent(r backend.Request) string { return cmp.Or(r.Agent, ownAgent) }

// A Setup is what OpenCode is started with for one turn.
type Setup struct {
	Env, Warnings []string
	Credential    string
}

// Refusal is the error for a repository whose untrusted plugins OpenCode would run. It
// loads those even when it is told to leave the project's config out.
func Refusal(p backend.Program, r backend.Request) error {
	return r.RepoConfig.For(agentconfig.OpenCode).Where(func(f agentconfig.File) bool {
		// A JSON file with no Keys could not be parsed, so it may name plugins.
		return strings.Contains(f.Path, ".opencode/plugin") ||
			slices.Contains(f.Keys, "plugin") || slices.Contains(f.Keys, "plugins") ||
			f.Keys == nil && strings.Contains(filepath.Ext(f.Path), "json")
	}).Refusal(p.Name)
}

// Prepare turns the policy into OpenCode's config for one turn. With asks, OpenCode is an ACP agent and asks
// before it acts. Otherwise it must never ask, since an unanswered question would end the turn.
func Prepare(ctx context.Context, p backend.Program, r backend.Request, asks bool) (Setup, error) {
	s := Setup{Env: slices.Clone(logging)}
	content := object{}
	if err := config.DecodeJSON([]byte(p.Variable(configVariable)), &content); err != nil || content == nil {
		return s, errors.New(configVariable + " must be a JSON object, so that Coppice can add its rules")
	}
	s.Warnings = r.RepoConfig.For(agentconfig.OpenCode).Warnings(p.Name)
	if s.Warnings == nil && r.ReadOnly && wouldWriteConfig(r) {
		s.Warnings = []string{"OpenCode ran without the repository's config, which it would have written to"}
	}
	var fromProject rules
	if len(s.Warnings) > 0 {
		fromProject = projectDenials(r)
		s.Env = append(s.Env, "OPENCODE_DISABLE_PROJECT_CONFIG=1")
		addInstructions(content, r)
	}
	user, err := resolveConfig(ctx, p, r.Dir, s.Env)
	if err != nil {
		return s, err
	}
	s.Credential = user.credential(p, r.Model)
	if asks || !r.AutoApprove {
		if err := setAgent(content, r, user, fromProject, asks); err != nil {
			return s, fmt.Errorf("add Coppice's rules to the config of %s: %w", p.Name, err)
		}
	}
	if !r.RunsAnything() {
		shell, variable, err := installGate(r)
		if err != nil {
			return s, err
		}
		content["shell"], s.Env = text.JSON(shell), append(s.Env, variable)
	}
	s.Env = append(s.Env, configVariable+"="+string(text.JSON(content)))
	return s, nil
}

// An object is a level of config, whose other keys must stay as the user has them.
type object map[string]json.RawMessage

func (o object) child(key string) (object, error) {
	child := object{}
	if value := o[key]; value != nil && string(value) != "null" {
		return child, json.Unmarshal(value, &child)
	}
	return child, nil
}

func setAgent(content object, r backend.Request, user resolvedConfig, fromProject rules, asks bool) error {
	name := Agent(r)
	agents, err := content.child("agent")
	if err != nil {
		return err
	}
	agent, err := agents.child(name)
	if err != nil {
		return err
	}
	if r.Agent == "" {
		agent["mode"] = text.JSON("primary")
	}
	// Coppice's own agent replaces OpenCode's "build", so it gets the user's rules for that agent.
	ofAgent := slices.Concat(user.Agents[cmp.Or(r.Agent, "build")].Permission, fromProject)
	ours := rulesFor(r.Policy, slices.Concat(user.Permission, ofAgent), asks)
	agent["permission"] = text.JSON(slices.Concat(ofAgent, ours))
	agents[name] = text.JSON(agent)
	content["agent"], content["default_agent"] = text.JSON(agents), text.JSON(name)
	return nil
}

// addInstructions names the project's instruction files, which would be left out with its config.
func addInstructions(content object, r backend.Request) {
	var instructions []string
	_ = json.Unmarshal(content["instructions"], &instructions)
	instructions = append(instructions, agentconfig.Instructions(r.Root, r.Dir, "AGENTS.md", "CLAUDE.md")...)
	content["instructions"] = text.JSON(text.List(instructions))
}

var configNames = []string{"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"}

// projectDenials returns the deny rules of a config that is left out. They are safe to keep.
func projectDenials(r backend.Request) (denials rules) {
	for _, dir := range agentconfig.Folders(r.Root, r.Dir) {
		for _, name := range configNames {
			var project resolvedConfig
			_ = config.ReadJSON(filepath.Join(dir, name), &project)
			// Skip a denial of "*" that has exceptions, since those are not kept, and a rule for a wildcard
			// tool, which could replace one of Coppice's own.
			denials = append(denials, slices.DeleteFunc(slices.Clone(project.Permission), func(r rule) bool {
				return r.action != "deny" || strings.Contains(r.tool, "*") ||
					r.pattern == "*" && len(project.Permission.of(r.tool)) > 1
			})...)
		}
	}
	return denials
}

// wouldWriteConfig reports whether OpenCode would, as it starts, add a .gitignore to the
// repository's .opencode or a $schema to its config.
func wouldWriteConfig(r backend.Request) bool {
	for _, dir := range agentconfig.Folders(r.Root, r.Dir) {
		_, folderErr := os.Stat(filepath.Join(dir, ".opencode"))
		_, ignoreErr := os.Stat(filepath.Join(dir, ".opencode", ".gitignore"))
		if folderErr == nil && ignoreErr != nil {
			return true
		}
		for _, name := range configNames {
			if data, err := os.ReadFile(filepath.Join(dir, name)); err == nil &&
				!bytes.Contains(data, []byte(`"$schema"`)) {
				return true
			}
		}
	}
	return false
}
