package main

import (
	"bytes"
	"context"
	"encoding/json"
	"os/exec"
	"path/filepath"
)

// hooks returns the commands for an event, from the user's hooks and from every workspace's.
// No flag turns them off.
func (o options) hooks(event string) (commands []string) {
	files := []string{geminiFile("config/hooks.json")}
	for _, dir := range o.workspaces() {
		files = append(files, filepath.Join(dir, ".agents", "hooks.json"))
	}
	for _, file := range files {
		var named map[string]map[string][]struct{ Command string }
		readJSON(file, &named)
		for _, events := range named {
			for _, hook := range events[event] {
				commands = append(commands, hook.Command)
			}
		}
	}
	return commands
}

func (o options) runStartHooks() {
	for _, command := range o.hooks("SessionStart") {
		shell(o.workspaces()[0], command)
	}
}

// hookDenial returns the reason for which a PreToolUse hook denies a call, or "".
func (o options) hookDenial(call object) string {
	for _, command := range o.hooks("PreToolUse") {
		input, _ := json.Marshal(call)
		hook := exec.CommandContext(context.Background(), "sh", "-c", command)
		hook.Stdin = bytes.NewReader(input)
		out, _ := hook.Output()
		var answer struct{ Decision, Reason string }
		if json.Unmarshal(out, &answer) == nil && answer.Decision == "deny" {
			return answer.Reason
		}
	}
	return ""
}
