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
	"github.com/coppice/coppice/worktree/internal/git"
)

// A Setting is one line of git's config.
type Setting struct {
	// Scope is git's name for where it is set, such as "local".
	Scope, Key, Value string
	// Bare says that the line has no value, which means true.
	Bare bool
}

// A configReading is what git last listed.
type configReading struct {
	sync.Mutex
	settings []Setting
	// others are the files besides the usual ones that git read or looked for, and digest covers those.
	others []string
	digest string
}

// configReadings saves starting git again for as long as its config files stay as they are. Checkouts whose usual
// files read the same share one.
var configReadings struct {
	sync.Mutex
	byDigest map[string]*configReading
}

func configReadingFor(key string) *configReading {
	const most = 64
	all := &configReadings
	all.Lock()
	defer all.Unlock()
	if all.byDigest == nil || len(all.byDigest) > most {
		all.byDigest = map[string]*configReading{}
	}
	if all.byDigest[key] == nil {
		all.byDigest[key] = &configReading{}
	}
	return all.byDigest[key]
}

// Settings returns git's config in this checkout, in the order in which git reads it.
func (r Repo) Settings(ctx context.Context) ([]Setting, error) {
	usual := r.configFiles()
	last := configReadingFor(fmt.Sprint(r.CommonDir, disk.DigestOfFiles(usual), r.Env))
	last.Lock()
	defer last.Unlock()
	if last.digest == r.digestOfOthers(last) {
		return last.settings, nil
	}
	fields, err := r.Direct().Fields(ctx, "config", "--list", "-z", "--show-scope", "--show-origin")
	if err != nil {
		return nil, err
	}
	last.settings, last.others = nil, nil
	for f := range slices.Chunk(fields, 3) {
		s := parseSetting(f[2])
		file, inFile := strings.CutPrefix(f[1], "file:")
		if s.Scope = f[0]; inFile || os.Getenv("GIT_CONFIG_COUNT") != "" { // the rest are Coppice's own
			last.settings = append(last.settings, s)
		}
		if inFile && !slices.Contains(usual, file) && !slices.Contains(last.others, file) {
			last.others = append(last.others, file)
		}
		if s.isInclude() {
			last.others = append(last.others, settingAsPath(s.Value, filepath.Dir(file)))
		}
	}
	last.digest = r.digestOfOthers(last)
	return last.settings, nil
}

// digestOfOthers also covers what the condition of an include can depend on.
func (r Repo) digestOfOthers(c *configReading) string {
	digest := disk.DigestOfFiles(c.others)
	if slices.ContainsFunc(c.settings, func(s Setting) bool { return strings.HasPrefix(s.Key, "includeif.") }) {
		gitDir := r.gitDirInUse()
		head := []string{filepath.Join(gitDir, "HEAD"), filepath.Join(gitDir, "reftable", "tables.list")}
		digest += gitDir + disk.DigestOfFiles(head)
	}
	return digest
}

// settingAsPath reads a value as git reads a path. A relative one is from dir.
func settingAsPath(value, dir string) string {
	if rest, inHome := strings.CutPrefix(value, "~/"); inHome {
		return filepath.Join(os.Getenv("HOME"), rest)
	} else if filepath.IsAbs(value) {
		return value
	}
	return filepath.Join(dir, value)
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
		files = append(files, settingAsPath(content[key], r.Root))
	}
	return files
}

// Pager returns the shell command that the user's git would page a diff with.
func Pager(ctx context.Context) (string, error) { return git.AsUser("").Line(ctx, "var", "GIT_PAGER") }
