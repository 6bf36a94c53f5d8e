package worktree

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/atomicwriter"

	"github.com/coppice/coppice/worktree/internal/disk"
)

// configToCopy returns the repository's own settings as they hold in this checkout, with its includes read in, and
// changed to suit a private git folder. If the user's hooks have an absolute path, it returns that too, and the
// copy names ownHooks.
func (r Repo) configToCopy(ctx context.Context, ownHooks string) (config map[string]string, hooksDir string, err error) {
	settings, err := r.Settings(ctx)
	if err != nil {
		return nil, "", err
	}
	config = map[string]string{}
	for _, s := range settings {
		switch {
		case s.Scope == "command":
			continue
		case s.Key == "core.hookspath":
			hooksDir = s.Value
		case strings.HasPrefix(s.Key, "filter.lfs."):
			config["lfs.storage"] = ""
		}
		if s.Scope == "local" && !s.isInclude() && s.Key != "core.worktree" {
			config[s.Key] += s.line()
		}
	}
	set := func(key, value string) { config[key] = Setting{Key: key, Value: value}.line() }
	set("core.bare", "false")
	if _, usesLFS := config["lfs.storage"]; usesLFS {
		set("lfs.storage", "lfs") // the worktree's own
	}
	// The objects are shared, and a gc here would not know what the user's stash and reflogs reach.
	set("extensions.preciousobjects", "true")
	set("gc.auto", "0")
	set("maintenance.auto", "false")
	// The user's git would trip on a commit graph that has a task's commits after those are pruned.
	set("gc.writecommitgraph", "false")
	set("fetch.writecommitgraph", "false")

	if hooksDir = settingAsPath(hooksDir, ""); !filepath.IsAbs(hooksDir) {
		return config, "", nil
	}
	set("core.hookspath", ownHooks)
	return config, hooksDir, nil
}

// line returns the setting as a config file has it below its section.
func (s Setting) line() string {
	line := "\t" + s.Key[strings.LastIndexByte(s.Key, '.')+1:]
	if !s.Bare {
		line += " = " + quote(s.Value)
	}
	return line + "\n"
}

func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text) + `"`
}

func configFile(config map[string]string) string {
	var file strings.Builder
	last := ""
	for _, key := range slices.Sorted(maps.Keys(config)) {
		section := key[:max(0, strings.LastIndexByte(key, '.'))]
		if name, subsection, has := strings.Cut(section, "."); has {
			section = name + " " + quote(subsection)
		}
		if section != last && config[key] != "" {
			file.WriteString("[" + section + "]\n")
			last = section
		}
		file.WriteString(config[key])
	}
	return file.String()
}

func (r Repo) followConfig(ctx context.Context, given, users map[string]string) error {
	if maps.Equal(given, users) {
		return nil
	}
	file, own := filepath.Join(r.privateDir(), "config"), map[string]string{}
	if disk.Exists(file) {
		entries, err := r.Shared().Direct().Fields(ctx, "config", "--file", file, "--list", "-z")
		if err != nil {
			return err
		}
		for _, entry := range entries {
			s := parseSetting(entry)
			own[s.Key] += s.line()
		}
	}
	maps.Copy(own, toFollow(given, users, own))
	return atomicwriter.WriteFile(file, []byte(configFile(own)), 0o600)
}

// filterNames lists the filters that the repository's own config defines.
func filterNames(config map[string]string) (names []string) {
	for key := range config {
		if rest, isFilter := strings.CutPrefix(key, "filter."); isFilter {
			if name, smudges := strings.CutSuffix(rest, ".smudge"); smudges && name != "lfs" && filepath.IsLocal(name) {
				names = append(names, name)
			}
		}
	}
	return names
}
