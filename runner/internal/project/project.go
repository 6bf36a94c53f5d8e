// Package project reads a repository's own settings from the user's checkout, and knows whether the user
// trusts its commands. It may import store, worktree, audit and the other leaves.
package project

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/audit"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/policy"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/textfile"
	"github.com/coppice/coppice/worktree"
)

// The files that a repository can have at its root.
const (
	ConfigName  = ".coppice.toml"
	IncludeName = ".worktreeinclude"
)

// A Project is a repository's ConfigName, which may be absent.
type Project struct {
	File
	// Checkout is where it was read.
	Checkout  worktree.Repo
	trustFile string
}

// File is what ConfigName can set.
type File struct {
	Setup         string   `toml:"setup"`
	Teardown      string   `toml:"teardown"`
	Verify        string   `toml:"verify"`
	Protect       []string `toml:"protect"`
	Cache         []string `toml:"cache"`
	AllowCommands []string `toml:"allow_commands"`
}

// Load reads the project of a checkout.
func Load(s *store.Store, repo worktree.Repo) (Project, error) {
	p := Project{Checkout: usersCheckout(s, repo), trustFile: s.TrustFile(repo.CommonDir)}
	if p.Checkout.Root == "" {
		return p, nil
	}
	path := filepath.Join(p.Checkout.Root, ConfigName)
	if err := config.DecodeFile(path, &p.File); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return p, err
	}
	if _, err := (audit.Scope{}).Without(p.Protect); err != nil {
		return p, fmt.Errorf("%s: protect: %w", config.Where(path, "protect"), err)
	}
	if err := policy.CheckCommands(p.AllowCommands); err != nil {
		return p, fmt.Errorf("%s: %w", config.Where(path, "allow_commands"), err)
	}
	for i, given := range p.Cache {
		folder := filepath.ToSlash(filepath.Clean(strings.ReplaceAll(strings.TrimSpace(given), `\`, "/")))
		inGit := slices.Contains(strings.Split(strings.ToLower(folder), "/"), ".git")
		if !filepath.IsLocal(folder) || folder == "." || strings.ContainsAny(folder, "*?") || inGit {
			return p, fmt.Errorf(
				"%s: cache: %q must be a folder inside the repository, from its root and with no wildcard",
				config.Where(path, "cache"), given)
		}
		p.Cache[i] = folder
	}
	slices.Sort(p.Cache) // a folder must be moved before those inside it
	return p, nil
}

// Decode reads the content of a ConfigName.
func Decode(data []byte) (file File, err error) {
	if data, err = textfile.Decode(data); err != nil {
		return file, err
	}
	err = config.Decode(data, &file)
	return file, err
}

// At loads the project that a cwd argument is in.
func At(ctx context.Context, s *store.Store, cwd string) (Project, error) {
	dir, err := s.Config.WorkDir(cwd)
	if err != nil {
		return Project{}, err
	}
	repo, err := worktree.Open(ctx, dir, s.Config.Home)
	if err != nil {
		return Project{}, task.About("cwd", err)
	}
	return Load(s, repo)
}

// CheckoutAt resolves a cwd argument, and returns the checkout that it is in, or nil outside git.
func CheckoutAt(ctx context.Context, c config.Config, cwd string) (dir string, checkout *worktree.Repo, err error) {
	if dir, err = c.WorkDir(cwd); err != nil {
		return "", nil, err
	}
	repo, err := worktree.Open(ctx, dir, c.Home)
	if errors.Is(err, worktree.ErrNotRepository) {
		return dir, nil, nil
	} else if err != nil {
		return dir, nil, task.About("cwd", err)
	}
	return dir, &repo, nil
}

// usersCheckout returns the checkout that a task's worktree came from, since the agent may have rewritten
// the worktree's settings. If that checkout has gone, it returns another of the user's, so that the
// repository's check still runs.
func usersCheckout(s *store.Store, repo worktree.Repo) worktree.Repo {
	for s.IsWorktree(repo.Root) {
		parent, err := s.Get(filepath.Base(repo.Root))
		if err != nil || parent.Repo == nil || parent.Repo.Root == repo.Root {
			break
		}
		repo = *parent.Repo
	}
	if repo.Root == "" || repo.Exists() && !s.IsWorktree(repo.Root) {
		return repo
	}
	for _, checkout := range repo.Checkouts() {
		if checkout.Exists() && !s.IsWorktree(checkout.Root) {
			return checkout
		}
	}
	repo.Root, repo.GitDir = "", repo.CommonDir
	return repo
}

// Includes returns the patterns of IncludeName, or nil.
func (p Project) Includes() ([]byte, error) {
	if !p.Checkout.Exists() {
		return nil, nil
	}
	patterns, err := textfile.ReadFile(filepath.Join(p.Checkout.Root, IncludeName), textfile.MaxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	// git would take a file whose lines end in CR alone for one pattern.
	return bytes.ReplaceAll(patterns, []byte("\r"), []byte("\n")), err
}

// Files returns the checkout's files, or nil if there is no checkout.
func (p Project) Files() fs.FS {
	if p.Checkout.Root == "" {
		return nil
	}
	return os.DirFS(p.Checkout.Root)
}

// CheckProtect refuses a pattern of Protect that protects nothing, because of how it was typed.
func (p Project) CheckProtect(pattern string) error {
	if err := audit.CheckTyping(p.Files(), "", pattern); err != nil {
		return fmt.Errorf("%s: protect: %w", config.Where(filepath.Join(p.Checkout.Root, ConfigName), "protect"), err)
	}
	return nil
}

// CheckAllProtect is CheckProtect for each pattern.
func (p Project) CheckAllProtect() error {
	for _, pattern := range p.Protect {
		if err := p.CheckProtect(pattern); err != nil {
			return err
		}
	}
	return nil
}
