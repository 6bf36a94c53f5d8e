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
	"github.com/coppice/coppice/worktree/mkdir"
)

// A worktree of Coppice's has a private git folder, which its entry in the user's repository names as its common
// one. So git in the worktree has refs, a stash, config and hooks of its own, and shares only the objects.
//
// The folder lies in the user's git folder, since their git gc would fail if the state folder took it away. It is
// not inside the entry, since git worktree remove would then delete branches that were made by hand.

// privateRoot holds the private git folder, and the note of what that was last given.
func (r Repo) privateRoot() string {
	return filepath.Join(r.CommonDir, "coppice", filepath.Base(r.GitDir))
}

// privateDir is called .git, so that git takes its parent for the main checkout.
func (r Repo) privateDir() string { return filepath.Join(r.privateRoot(), "main", ".git") }

func (r Repo) givenFile() string { return filepath.Join(r.privateRoot(), "given") }

// privateLink leads from the entry to the private git folder, and toCommonDir from there to the user's.
func (r Repo) privateLink() string { return "../../coppice/" + filepath.Base(r.GitDir) + "/main/.git" }

const toCommonDir = "../../../../"

// Isolated reports whether the checkout is a worktree that uses a private git folder.
func (r Repo) Isolated() bool {
	link, _ := os.ReadFile(filepath.Join(r.GitDir, "commondir"))
	return string(link) == r.privateLink()+"\n"
}

// refsView returns the worktree for reading its refs, even if its folder or its entry has gone.
func (r Repo) refsView() Repo {
	if !r.HasEntry() {
		return r.privateView()
	}
	if !disk.Exists(r.Root) {
		r.Root = r.GitDir // git needs some folder to run in
	}
	return r
}

// privateView returns the private git folder as a repository with no checkout.
func (r Repo) privateView() Repo {
	return Repo{GitDir: r.privateDir(), CommonDir: r.privateDir(), Env: r.Env}
}

// EntryHead returns the commit that a worktree has checked out, even if its folder has gone; "" if its entry has.
func (r Repo) EntryHead(ctx context.Context) (CommitID, error) {
	if !r.Isolated() {
		return "", nil
	}
	return r.refsView().Resolve(ctx, "HEAD")
}

// Shared returns the user's repository with no checkout, whose refs are never a task's.
func (r Repo) Shared() Repo {
	r.Root, r.GitDir = "", r.CommonDir
	return r
}

// IgnoringOwnConfig makes Coppice's git commands read the user's config in place of a worktree's own. A confined
// agent can write the latter, and a filter there would run unconfined.
func (r Repo) IgnoringOwnConfig() Repo {
	r.Env = append(slices.Clone(r.Env), r.ignoringOwnConfig())
	return r
}

func (r Repo) ignoringOwnConfig() string { return "GIT_COMMON_DIR=" + r.CommonDir }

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
		if err := r.lendLFSFiles(ctx); err != nil {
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
	if _, err := os.Stat(filepath.Join(r.privateDir(), "HEAD")); err != nil {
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
	if err := RemoveAll(r.privateRoot()); err != nil {
		return err
	}
	folders := []string{"worktrees", "hooks", "info", "logs", "refs/heads", "refs/tags"}
	if r.hasReftable() {
		folders = append(folders[:4], "refs", "reftable")
	}
	for _, folder := range folders {
		if err := mkdir.All(filepath.Join(dir, folder), 0o700); err != nil {
			return err
		}
	}
	if err := os.WriteFile(filepath.Join(dir, "HEAD"), []byte("ref: refs/heads/.invalid\n"), 0o600); err != nil {
		return err
	}
	return os.Symlink(toCommonDir+"objects", filepath.Join(dir, "objects"))
}

// shallowLink says where a shallow fetch notes the commits whose parents it left out. The objects are shared, so
// without that note the user's repository would be corrupt. A shallow clone's is shared too. In a full one the link
// leads nowhere, so that git refuses such a fetch.
func (r Repo) shallowLink() string {
	if disk.Exists(filepath.Join(r.CommonDir, "shallow")) {
		return toCommonDir + "shallow"
	}
	return "a-task-cannot-make-this-repository-shallow/fetch-with-no-depth"
}

func (r Repo) hasReftable() bool { return disk.Exists(filepath.Join(r.CommonDir, "reftable")) }

// linkPrivateDir makes the worktree use its private git folder.
func (r Repo) linkPrivateDir(from Repo, users contents) error {
	dir := r.privateDir()
	entry := "worktrees/" + filepath.Base(r.GitDir)
	links := map[string]string{
		filepath.Join(dir, entry): "../" + toCommonDir + entry, filepath.Join(dir, "shallow"): r.shallowLink(),
	}
	for _, filter := range filterNames(users.Config) {
		if disk.Exists(filepath.Join(dir, filter)) { // git-crypt looks for its key in the worktree's entry
			links[filepath.Join(r.GitDir, filter)] = filepath.Join(r.privateLink(), filter)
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
	return writeLink(filepath.Join(r.GitDir, "commondir"), r.privateLink())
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
