package git

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
)

// Settings returns each setting in force as its key, and a line break and a value if it has one.
func (g Git) Settings(ctx context.Context) ([]string, error) {
	return g.Fields(ctx, "config", "--list", "-z")
}

// ContentSettings returns the settings that decide what git sees in a directory
// and what it stores for a file, with the defaults filled in.
func (g Git) ContentSettings(ctx context.Context) (map[string]string, error) {
	configHome := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(os.Getenv("HOME"), ".config"))
	settings := map[string]string{
		"core.filemode": "true", "core.symlinks": "true", "core.ignorecase": "false",
		"core.autocrlf": "false", "core.eol": "native", "core.precomposeunicode": "false",
		"core.sparsecheckout": "false", "sparse.expectfilesoutsideofpatterns": "false",
		"core.excludesfile":   filepath.Join(configHome, "git", "ignore"),
		"core.attributesfile": filepath.Join(configHome, "git", "attributes"),
	}
	entries, err := g.Settings(ctx)
	for _, entry := range entries {
		key, value, hasValue := strings.Cut(entry, "\n")
		if !hasValue {
			value = "true"
		}
		if _, matters := settings[key]; matters || strings.HasPrefix(key, "filter.") {
			settings[key] = value
		}
	}
	return settings, err
}
