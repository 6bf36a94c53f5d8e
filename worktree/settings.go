package worktree

import (
	"context"
	"os"
	"path/filepath"
	"strings"
)

// config returns each setting in force as its key, and a line break and a value if it has one.
func (r Repo) config(ctx context.Context) ([]string, error) {
	return r.git().Fields(ctx, "config", "--list", "-z")
}

// contentSettings returns the settings that decide what git sees in a directory
// and what it stores for a file, with the defaults filled in.
func (r Repo) contentSettings(ctx context.Context) (map[string]string, error) {
	configHome := os.Getenv("XDG_CONFIG_HOME")
	if configHome == "" {
		configHome = filepath.Join(os.Getenv("HOME"), ".config")
	}
	settings := map[string]string{
		"core.filemode": "true", "core.symlinks": "true", "core.ignorecase": "false",
		"core.autocrlf": "false", "core.eol": "native", "core.precomposeunicode": "false",
		"core.sparsecheckout": "false", "sparse.expectfilesoutsideofpatterns": "false",
		"core.excludesfile":   filepath.Join(configHome, "git", "ignore"),
		"core.attributesfile": filepath.Join(configHome, "git", "attributes"),
	}
	entries, err := r.config(ctx)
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

// frozenIndex copies one of r's indexes. Its git has the baseline's settings in force,
// and every filter that was defined since switched off.
func (b *Baseline) frozenIndex(ctx context.Context, r Repo, source string) (*index, error) {
	now, err := r.contentSettings(ctx)
	if err != nil {
		return nil, err
	}
	ix, err := r.copyIndex(source)
	if err != nil {
		return nil, err
	}
	for key, was := range b.state.Settings {
		ix.git = ix.git.Config(key + "=" + was)
	}
	for key := range now {
		if _, known := b.state.Settings[key]; !known {
			ix.git = ix.git.Config(key + "=")
		}
	}
	return ix, nil
}
