package worktree

import (
	"bytes"
	"context"
	"encoding/gob"
	"os"
	"path/filepath"
	"slices"

	"github.com/moby/sys/atomicwriter"
	"golang.org/x/sync/errgroup"

	"github.com/coppice/coppice/worktree/internal/disk"
)

// A worktree of Coppice's has a private git folder, which its entry in the user's repository names as its common
// one. So git in the worktree has refs, a stash, config and hooks of its own, and shares only the objects.
//
// The folder lies inside the entry. If it could be moved or deleted apart from that, the user's git gc would fail.

// privatePath leads from the entry to the folder. It ends in .git, so that git takes its parent for the main checkout.
const privatePath = "./private/main/.git"

func (r Repo) privateDir() string { return filepath.Join(r.GitDir, privatePath) }

// givenFile notes what the private git folder was last given.
func (r Repo) givenFile() string { return filepath.Join(r.GitDir, "private", "given") }

// Isolated reports whether the checkout is a worktree that uses a private git folder.
func (r Repo) Isolated() bool {
	link, _ := os.ReadFile(filepath.Join(r.GitDir, "commondir"))
	return string(link) == privatePath+"\n"
}

// Shared returns the user's repository with no checkout, whose refs are never a task's.
func (r Repo) Shared() Repo {
	r.Root, r.GitDir = "", r.CommonDir
	return r
}

// IgnoringOwnConfig makes Coppice's git commands read the user's config in place of a worktree's own. A confined
// agent can write the latter, and a filter there would run unconfined.
func (r Repo) IgnoringOwnConfig() Repo {
	r.Env = append(slices.Clone(r.Env), "GIT_COMMON_DIR="+r.CommonDir)
	return r
}

// contents is what a git folder has besides objects, with each thing under its name.
type contents struct {
	// Refs holds an id, or symbolicPrefix and a ref.
	Refs map[string]string
	// Config holds each key's values in the form of a config file.
	Config map[string]string
	// Files holds a mode and the content, by path from the git folder.
	Files map[string]string
}

// A FollowRequest says what a worktree's private git folder is a copy of.
type FollowRequest struct {
	From Repo
	// Exclude lists untracked files that git add must pass over.
	Exclude []string
	// Own is what a folder that was lost had, with its commits exported. It goes into one that is made anew.
	Own OwnRefs
}

// Follow gives a worktree its private git folder, or brings that up to date. What the task has changed there stays.
func (r Repo) Follow(ctx context.Context, req FollowRequest) error {
	var users contents
	var hooksDir string
	var reading errgroup.Group
	reading.Go(func() (err error) {
		users.Refs, err = req.From.refsToCopy(ctx)
		return err
	})
	reading.Go(func() (err error) {
		users.Config, hooksDir, err = req.From.configToCopy(ctx, filepath.Join(r.privateDir(), "hooks"))
		return err
	})
	if err := reading.Wait(); err != nil {
		return err
	}
	users.Files = req.From.filesToCopy(hooksDir, users.Config, req.Exclude)

	given, err := r.given()
	if err != nil {
		if err := r.createPrivateDir(); err != nil {
			return err
		}
	}
	if err := r.followConfig(ctx, given.Config, users.Config); err != nil {
		return err
	}
	if err := r.followFiles(given.Files, users.Files); err != nil {
		return err
	}
	if err := r.followRefs(ctx, given.Refs, users.Refs); err != nil {
		return err
	}
	if err := r.linkPrivateDir(req.From, users); err != nil {
		return err
	}
	if users.Config["lfs.storage"] != "" {
		if err := r.lendLargeFiles(ctx); err != nil {
			return err
		}
	}
	if given.Refs == nil {
		if err := r.restoreOwnRefs(ctx, req.Own, users.Refs); err != nil {
			return err
		}
	}
	// This comes last, since it marks the folder as whole.
	var note bytes.Buffer
	if err := gob.NewEncoder(&note).Encode(users); err != nil { // names and content may be any bytes
		return err
	}
	return atomicwriter.WriteFile(r.givenFile(), note.Bytes(), 0o600)
}

// given returns what the last Follow gave the private git folder. It fails if that folder is not whole.
func (r Repo) given() (c contents, err error) {
	entry, err := os.OpenRoot(r.GitDir) // no link that the task has made may lead to another git folder
	if err != nil {
		return c, err
	}
	defer func() { _ = entry.Close() }()
	if _, err := entry.Stat(filepath.Join(privatePath, "HEAD")); err != nil {
		return c, err
	}
	note, err := os.ReadFile(r.givenFile())
	if err != nil {
		return c, err
	}
	if err := gob.NewDecoder(bytes.NewReader(note)).Decode(&c); err != nil {
		return contents{}, err
	}
	return c, nil
}

// HasPrivateDir reports whether a worktree's private git folder is whole.
func (r Repo) HasPrivateDir() bool {
	_, err := r.given()
	return err == nil
}

func (r Repo) createPrivateDir() error {
	dir := r.privateDir()
	if err := RemoveAll(filepath.Join(r.GitDir, "private")); err != nil {
		return err
	}
	folders := []string{"worktrees", "hooks", "info", "logs", "refs/heads", "refs/tags"}
	if r.hasReftable() {
		folders = append(folders[:4], "refs", "reftable")
	}
	for _, folder := range folders {
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o700); err != nil {
			return err
		}
	}
	if err := os.WriteFile(filepath.Join(dir, "HEAD"), []byte("ref: refs/heads/.invalid\n"), 0o600); err != nil {
		return err
	}
	if err := os.Symlink(r.shallowLink(), filepath.Join(dir, "shallow")); err != nil {
		return err
	}
	return os.Symlink("../../../../../objects", filepath.Join(dir, "objects"))
}

// shallowLink says where a shallow fetch notes the commits whose parents it left out. The objects are shared, so
// without that note the user's repository would be corrupt. A shallow clone's is shared too. In a full one the link
// leads nowhere, so that git refuses such a fetch.
func (r Repo) shallowLink() string {
	if disk.Exists(filepath.Join(r.CommonDir, "shallow")) {
		return "../../../../../shallow"
	}
	return "a-task-cannot-make-this-repository-shallow/fetch-with-no-depth"
}

func (r Repo) hasReftable() bool { return disk.Exists(filepath.Join(r.CommonDir, "reftable")) }

// linkPrivateDir makes the worktree use its private git folder.
func (r Repo) linkPrivateDir(from Repo, users contents) error {
	dir := r.privateDir()
	links := map[string]string{filepath.Join(dir, "worktrees", filepath.Base(r.GitDir)): "../../../.."}
	for _, filter := range filterNames(users.Config) {
		if disk.Exists(filepath.Join(dir, filter)) { // git-crypt looks for its key in the worktree's entry
			links[filepath.Join(r.GitDir, filter)] = filepath.Join(privatePath, filter)
		}
	}
	// Hooks that ready a worktree copy files from the main checkout, which they find by its git folder.
	if from.Exists() && users.mayHaveCheckoutHook() {
		entries, _ := os.ReadDir(from.Root)
		for _, entry := range entries {
			if entry.Name() != ".git" {
				links[filepath.Join(filepath.Dir(dir), entry.Name())] = from.Abs(entry.Name())
			}
		}
	}
	for link, target := range links {
		if now, _ := os.Readlink(link); now != target {
			_ = os.Remove(link)
			_ = os.Symlink(target, link) // if a real folder is there, it is the task's
		}
	}
	return writeLink(filepath.Join(r.GitDir, "commondir"), privatePath)
}

func (c contents) mayHaveCheckoutHook() bool {
	return c.Files["hooks/post-checkout"] != "" || c.Config["core.hookspath"] != ""
}

// writeLink sets one of the one-line files by which git joins a worktree to its repository.
func writeLink(file, line string) error {
	if now, _ := os.ReadFile(file); string(now) == line+"\n" {
		return nil
	}
	return atomicwriter.WriteFile(file, []byte(line+"\n"), 0o644)
}

// toFollow returns the user's value, or "" for none, of each thing that they have changed and the task has not.
func toFollow(given, users, own map[string]string) map[string]string {
	changes := map[string]string{}
	for _, names := range []map[string]string{given, users} {
		for name := range names {
			if own[name] == given[name] && own[name] != users[name] {
				changes[name] = users[name]
			}
		}
	}
	return changes
}
