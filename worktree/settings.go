package worktree

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/coppice/coppice/worktree/internal/disk"
)

// A Setting is one line of git's config.
type Setting struct {
	// Scope is git's name for where it is set, such as "local".
	Scope, Key, Value string
	// Bare says that the line has no value, which means true.
	Bare bool
}

// A configReading is what git listed, with the files that it read and a digest of those.
type configReading struct {
	settings []Setting
	files    []string
	digest   string
}

// configReadings saves starting git again for as long as its config files stay as they are.
var configReadings = struct {
	sync.Mutex
	byCheckout map[string]*lastReading
}{}

type lastReading struct {
	sync.Mutex
	configReading
}

func (r Repo) lastConfigReading() *lastReading {
	const mostCheckouts = 64
	// Tasks whose config files read the same share one reading.
	all, key := &configReadings, fmt.Sprint(r.CommonDir, disk.DigestOfFiles(r.configFiles()), r.Env)
	all.Lock()
	defer all.Unlock()
	if all.byCheckout == nil || len(all.byCheckout) > mostCheckouts {
		all.byCheckout = map[string]*lastReading{}
	}
	if all.byCheckout[key] == nil {
		all.byCheckout[key] = &lastReading{}
	}
	return all.byCheckout[key]
}

// Settings returns git's config in this checkout, in the order in which git reads it.
func (r Repo) Settings(ctx context.Context) ([]Setting, error) {
	last, files := r.lastConfigReading(), r.configFiles()
	last.Lock()
	defer last.Unlock()
	digest := disk.DigestOfFiles(files)
	if last.digest == digest+disk.DigestOfFiles(last.files) {
		return last.settings, nil
	}
	fields, err := r.Direct().Fields(ctx, "config", "--list", "-z", "--show-scope", "--show-origin")
	if err != nil {
		return nil, err
	}
	var now configReading
	includes := false
	for f := range slices.Chunk(fields, 3) {
		s := parseSetting(f[2])
		s.Scope, includes = f[0], includes || s.isInclude()
		if file, inFile := strings.CutPrefix(f[1], "file:"); inFile {
			now.settings, now.files = append(now.settings, s), append(now.files, file)
		} else if os.Getenv("GIT_CONFIG_COUNT") != "" { // the rest are Coppice's own
			now.settings = append(now.settings, s)
		}
	}
	now.files = slices.DeleteFunc(slices.Compact(now.files), func(file string) bool { return slices.Contains(files, file) })
	if !includes { // an include may depend on the branch, or name a file that is not there yet
		now.digest = digest + disk.DigestOfFiles(now.files)
	}
	last.configReading = now
	return now.settings, nil
}

// parseSetting reads an entry of git config --list -z.
func parseSetting(entry string) Setting {
	key, value, hasValue := strings.Cut(entry, "\n")
	return Setting{Key: key, Value: value, Bare: !hasValue}
}

func (s Setting) isInclude() bool {
	return strings.HasPrefix(s.Key, "include.") || strings.HasPrefix(s.Key, "includeif.")
}

func configHome() string {
	return cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(os.Getenv("HOME"), ".config"))
}

// configFiles lists the usual places of git's config.
func (r Repo) configFiles() []string {
	own := r.refFiles()
	return []string{
		filepath.Join(r.CommonDir, "config"), filepath.Join(own.commonDir, "config"),
		filepath.Join(own.gitDir, "config.worktree"), os.Getenv("GIT_CONFIG_GLOBAL"),
		filepath.Join(os.Getenv("HOME"), ".gitconfig"), filepath.Join(configHome(), "git", "config"),
		os.Getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig", "/usr/local/etc/gitconfig", "/opt/homebrew/etc/gitconfig",
	}
}

// hasSetting reports whether any key begins with one of the prefixes. It says yes if the config cannot be read.
func (r Repo) hasSetting(ctx context.Context, prefixes ...string) bool {
	settings, err := r.Settings(ctx)
	return err != nil || slices.ContainsFunc(settings, func(s Setting) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s.Key, prefix) })
	})
}

// ContentSettings returns the settings that decide what git sees in a folder and what it stores for a file, with
// the defaults filled in.
func (r Repo) ContentSettings(ctx context.Context) (map[string]string, error) {
	content := map[string]string{
		"core.filemode": "true", "core.symlinks": "true", "core.ignorecase": "false",
		"core.autocrlf": "false", "core.eol": "native", "core.precomposeunicode": "false",
		"core.sparsecheckout": "false", "sparse.expectfilesoutsideofpatterns": "false",
		"core.excludesfile":   filepath.Join(configHome(), "git", "ignore"),
		"core.attributesfile": filepath.Join(configHome(), "git", "attributes"),
	}
	settings, err := r.Settings(ctx)
	for _, s := range settings {
		if s.Bare {
			s.Value = "true"
		}
		if _, matters := content[s.Key]; matters || strings.HasPrefix(s.Key, "filter.") {
			content[s.Key] = s.Value
		}
	}
	return content, err
}

// RuleFiles returns the files outside the checkout that have rules for ignoring files, and their attributes.
// content is what ContentSettings returns.
func (r Repo) RuleFiles(content map[string]string) []string {
	info := filepath.Join(r.refFiles().commonDir, "info")
	if slices.Contains(r.Env, r.ignoringOwnConfig()) {
		info = filepath.Join(r.CommonDir, "info")
	}
	files := []string{filepath.Join(info, "exclude"), filepath.Join(info, "attributes"), "/etc/gitattributes"}
	for _, key := range []string{"core.excludesfile", "core.attributesfile"} {
		file := content[key]
		if rest, inHome := strings.CutPrefix(file, "~/"); inHome {
			file = filepath.Join(os.Getenv("HOME"), rest)
		} else if !filepath.IsAbs(file) {
			file = r.Abs(file)
		}
		files = append(files, file)
	}
	return files
}
