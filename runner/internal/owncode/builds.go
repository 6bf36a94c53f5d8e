package owncode

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/worktree/mkdir"
)

// buildVariables name folders in which a tool keeps one project's output, and trusts it by file times. Two
// checkouts that share one get each other's code.
var buildVariables = []string{
	"CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR",
	"DUNE_BUILD_DIR", "MIX_BUILD_PATH", "MIX_BUILD_ROOT", "UV_PROJECT_ENVIRONMENT",
}

// separateBuilds gives the worktree a build folder of its own in place of each that lies outside it.
func (m Move) separateBuilds(e *Environment, dir, scratch string) error {
	configured := cargoFolders(dir)
	for _, name := range buildVariables {
		shared := cmp.Or(e.get(name), configured[name])
		if shared == "" {
			continue
		}
		if !filepath.IsAbs(shared) {
			shared = filepath.Join(dir, shared)
		}
		if within(m.To, config.Resolve(shared)) {
			continue
		}
		if relative, found := m.inOther(shared); found && !m.holdsHome(shared) {
			e.set(name, filepath.Join(m.To, relative))
			continue
		}
		own := filepath.Join(scratch, "build", digest(shared))
		if err := mkdir.All(filepath.Dir(own), 0o700); err != nil {
			return err
		}
		e.set(name, own)
		e.Writable = append(e.Writable, filepath.Dir(own))
	}
	return nil
}

// cargoFolders returns the build folders that cargo's config files set for dir, by the variables that override them.
func cargoFolders(dir string) map[string]string {
	var homes []string
	for _, folder := range ancestors(dir) {
		homes = append(homes, filepath.Join(folder, ".cargo"))
	}
	folders := map[string]string{}
	for _, home := range append(homes, cmp.Or(os.Getenv("CARGO_HOME"), config.ExpandHome("~/.cargo"))) {
		var settings struct{ Build map[string]any }
		content := cmp.Or(readSmall(filepath.Join(home, "config")), readSmall(filepath.Join(home, "config.toml")))
		_ = toml.Unmarshal([]byte(content), &settings) // cargo will say what is wrong with it
		for key, name := range map[string]string{"target-dir": "CARGO_BUILD_TARGET_DIR", "build-dir": "CARGO_BUILD_BUILD_DIR"} {
			folder, _ := settings.Build[key].(string)
			if folder == "" || folders[name] != "" {
				continue
			}
			if folders[name] = folder; !filepath.IsAbs(folder) {
				folders[name] = filepath.Join(filepath.Dir(home), folder)
			}
			if strings.HasPrefix(folder, "{cargo-cache-home}") {
				folders[name] = "/" + folder
			}
		}
	}
	return folders
}

// ancestors lists dir and the folders above it, nearest first.
func ancestors(dir string) []string {
	if parent := filepath.Dir(dir); parent != dir {
		return append([]string{dir}, ancestors(parent)...)
	}
	return []string{dir}
}
