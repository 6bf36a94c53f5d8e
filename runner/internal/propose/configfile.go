package propose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// configFile proposes what the present settings lack. A command that the user has chosen is never questioned.
func (d *draft) configFile(present project.File) task.InitFile {
	file := task.InitFile{Name: project.ConfigName, State: d.stateOf(project.ConfigName), Entries: []task.InitEntry{}}
	var sections []string
	for _, setting := range []struct{ key, present, meaning string }{
		{keySetup, present.Setup, "Runs in each new worktree, before the agent or a check."},
		{keyVerify, present.Verify, "Must pass on the merged tree before a task lands."},
	} {
		if entries := d.under(setting.key); len(entries) > 0 && strings.TrimSpace(setting.present) == "" {
			file.Entries = append(file.Entries, entries...)
			sections = append(sections, "# "+setting.meaning+"\n"+commandSetting(setting.key, entries))
		}
	}
	for _, setting := range []struct {
		key, meaning string
		present      []string
		covers       func(present, proposed string) bool
	}{
		{keyAllow, "Editing tasks may run commands that start with these words.", present.AllowCommands, allows},
		{keyCache, "Ignored folders that pass from one task to the next. A merge's check gets none.", present.Cache, holds},
	} {
		entries := slices.DeleteFunc(d.under(setting.key), func(e task.InitEntry) bool {
			return slices.ContainsFunc(setting.present, func(present string) bool { return setting.covers(present, e.Value) })
		})
		if len(entries) > 0 {
			file.Entries = append(file.Entries, entries...)
			sections = append(sections, "# "+setting.meaning+"\n"+listSetting(setting.key, setting.present, entries))
		}
	}
	file.Text = strings.Join(sections, "\n")
	return file
}

func allows(prefix, command string) bool {
	return prefix == "*" || strings.HasPrefix(command+" ", strings.TrimSpace(prefix)+" ")
}

func commandSetting(key string, entries []task.InitEntry) string {
	var comments, commands []string
	for _, e := range entries {
		comments, commands = append(comments, fmt.Sprintf("#   %s: %s\n", e.Value, e.Why)), append(commands, e.Value)
	}
	return strings.Join(comments, "") + key + " = " + tomlString(strings.Join(commands, " && ")) + "\n"
}

// listSetting repeats the present values, so that the whole of it can replace the user's line.
func listSetting(key string, present []string, entries []task.InitEntry) string {
	lines := []string{key + " = ["}
	for _, value := range present {
		lines = append(lines, "  "+tomlString(value)+",")
	}
	for _, e := range entries {
		lines = append(lines, "  "+tomlString(e.Value)+", # "+e.Why)
	}
	return strings.Join(lines, "\n") + "\n]\n"
}

// tomlString uses JSON's quoting, whose escapes TOML has too.
func tomlString(value string) string { return strings.TrimSpace(string(text.JSON(value))) }
