package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/git"
	"github.com/coppice/coppice/worktree/mkdir"
)

// The archive is a bare repository in the state folder, one for each of the user's. Every object that Coppice
// makes goes there, and Export copies the few that the user's git must see. It has a ref
// refs/kept/<commit>/<owner> for each commit whose whole tree it holds, but it lacks the user's history.

// ErrHistoryLost is Export's error for a commit with an ancestor that the repository no longer has.
var ErrHistoryLost = errors.New("the repository has lost the commit's history")

// usersRefs are the arguments for git rev-list that name what the user keeps.
var usersRefs = []string{"--branches", "--tags", "--remotes"}

// An Archive is the folder of one repository's archive.
type Archive string

// Archives lists those in a state folder.
func Archives(stateDir string) (archives []Archive) {
	entries, _ := os.ReadDir(filepath.Join(stateDir, "archive"))
	for _, entry := range entries {
		archives = append(archives, Archive(filepath.Join(stateDir, "archive", entry.Name())))
	}
	return archives
}

func (r Repo) archive() Archive {
	return Archive(filepath.Join(r.StateDir, "archive", disk.Digest(r.CommonDir)))
}

func (a Archive) path(names ...string) string {
	return filepath.Join(string(a), filepath.Join(names...))
}

func (a Archive) keptDir(commit CommitID) string { return a.path("refs", "kept", string(commit)) }

// alone runs git on the archive without the user's objects.
func (a Archive) alone() git.Git { return git.In(string(a)).Env("GIT_DIR=" + string(a)) }

// redirect makes git and git-lfs write to the archive, and read the objects below commonDir too.
func (a Archive) redirect(g git.Git, commonDir string) git.Git {
	_ = mkdir.All(a.path("objects"), 0o700) // git reports it if this fails
	theirs := filepath.Join(commonDir, "objects")
	if strings.ContainsRune(theirs, filepath.ListSeparator) {
		theirs = quote(theirs)
	}
	return g.Env("GIT_OBJECT_DIRECTORY="+a.path("objects"), "GIT_ALTERNATE_OBJECT_DIRECTORIES="+theirs).
		Config("lfs.storage=" + a.path("lfs"))
}

// create makes the archive a repository whose ids are as long as example.
func (a Archive) create(example CommitID) error {
	if disk.Exists(a.path("HEAD")) {
		return nil
	}
	const sha256Digits = 64
	config := "[core]\nbare = true\n"
	if len(example) == sha256Digits {
		config += "repositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
	}
	for _, dir := range []string{"refs", "objects"} {
		if err := mkdir.All(a.path(dir), 0o700); err != nil {
			return err
		}
	}
	if err := atomicwriter.WriteFile(a.path("config"), []byte(config), 0o600); err != nil {
		return err
	}
	return atomicwriter.WriteFile(a.path("HEAD"), []byte("ref: refs/heads/none\n"), 0o600)
}

// A KeepRequest names the commits that a task needs. Empty ones are left out.
type KeepRequest struct {
	Owner   string
	Commits []CommitID
	// Tips are kept with their ancestors, back to Floor or to a commit that the user has on a ref.
	Tips  []CommitID
	Floor CommitID
}

// Keep copies commits with their whole trees into the archive, where they stay until their owner releases them.
func (r Repo) Keep(ctx context.Context, req KeepRequest) error {
	a := r.archive()
	owned := func(commit CommitID) bool {
		return commit == "" || disk.Exists(filepath.Join(a.keptDir(commit), req.Owner))
	}
	commits, tips := slices.DeleteFunc(slices.Clone(req.Commits), owned), slices.DeleteFunc(slices.Clone(req.Tips), owned)
	tips = slices.DeleteFunc(tips, func(tip CommitID) bool { return slices.Contains(commits, tip) })
	if len(tips) > 0 {
		ancestors, err := r.Unshared(ctx, tips, req.Floor)
		if err != nil {
			return err
		}
		slices.Reverse(ancestors) // a tip is marked last, so a kill cannot leave it without its history
		commits = slices.Concat(commits, ancestors, tips)
	}
	if len(commits) == 0 {
		return nil
	}
	if err := a.create(commits[0]); err != nil {
		return err
	}
	unlock, err := a.lock(ctx, (*flock.Flock).TryRLockContext)
	if err != nil {
		return err
	}
	defer unlock()
	whole := func(commit CommitID) bool { return disk.Exists(a.keptDir(commit)) }
	if err := r.fillArchive(ctx, slices.DeleteFunc(slices.Clone(commits), whole)); err != nil {
		return fmt.Errorf("save the work in the state folder: %w", err)
	}
	for _, commit := range commits {
		if err := mkdir.All(a.keptDir(commit), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(a.keptDir(commit), req.Owner), []byte(commit+"\n"), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// ConfirmKept sees every object of the commits in the archive itself, and copies again any that it has lost.
func (r Repo) ConfirmKept(ctx context.Context, commits ...CommitID) error {
	return r.fillArchive(ctx, nonEmpty[CommitID](commits))
}

// Unshared returns the tips and their ancestors, newest first, without what the user's refs or others have.
func (r Repo) Unshared(ctx context.Context, tips []CommitID, others ...CommitID) ([]CommitID, error) {
	input := nonEmpty[string](tips)
	for _, commit := range nonEmpty[string](others) {
		input = append(input, "^"+commit)
	}
	listed, err := r.Shared().Git().StdinLines(input).Line(ctx, append([]string{"rev-list", "--stdin", "--not"}, usersRefs...)...)
	return nonEmpty[CommitID](strings.Fields(listed)), err
}

var listObjects = []string{"rev-list", "--objects", "--no-object-names", "--no-walk", "--stdin"}

// fillArchive copies what the archive lacks of the commits' trees.
func (r Repo) fillArchive(ctx context.Context, commits []CommitID) error {
	a, ids := r.archive(), nonEmpty[string](commits)
	if len(ids) == 0 || a.alone().StdinLines(ids).Run(ctx, append(listObjects, "--quiet")...) == nil {
		return nil
	}
	// A partial clone's own missing objects stay with its remote.
	needed, _, err := r.Shared().Git().StdinLines(ids).Capture(ctx, append(listObjects, "--missing=allow-promisor")...)
	if err != nil {
		return err
	}
	found, _, err := a.alone().Stdin(needed).Capture(ctx, "cat-file", "--batch-check=%(objectname)", "--buffer")
	if err != nil {
		return err
	}
	var missing []string
	for line := range strings.Lines(found) {
		if id, absent := strings.CutSuffix(line, " missing\n"); absent {
			missing = append(missing, id)
		}
	}
	_, err = a.pack(ctx, r.Shared().Git(), missing)
	return err
}

// pack has source write objects into a new pack of the archive, and returns the pack's hash.
func (a Archive) pack(ctx context.Context, source git.Git, objects []string) (string, error) {
	if len(objects) == 0 {
		return "", nil
	}
	return streaming(source).Config("pack.packSizeLimit=0").StdinLines(objects).
		Line(ctx, "pack-objects", "--quiet", "--window=0", a.path("objects", "pack", "pack"))
}

// Export copies commits from the archive into the user's repository, with all that it lacks of them.
func (r Repo) Export(ctx context.Context, commits ...CommitID) error {
	both, ids := r.Shared().Git(), nonEmpty[string](commits)
	if len(ids) == 0 {
		return nil
	}
	if err := r.shareLargeFiles(ctx, r.archive().path("lfs"), ""); err != nil {
		return err
	}
	needed, _, err := both.StdinLines(ids).Capture(ctx, append([]string{
		"rev-list", "--objects", "--no-object-names", "--missing=allow-promisor", "--stdin", "--not",
	}, usersRefs...)...)
	if git.ExitCode(err) != 0 {
		return fmt.Errorf("%w: %w", ErrHistoryLost, err)
	}
	if err != nil || needed == "" {
		return err
	}
	// --local leaves out what the user has already.
	pack := []string{"pack-objects", "--quiet", "--window=0", "--local", "--stdout"}
	users := r.Shared().Direct().Env("GIT_NO_LAZY_FETCH=1")
	return streaming(both).Stdin(needed).Pipe(ctx, pack, users, "unpack-objects", "-q")
}

// ExportAny is Export for commits that the user's git gc may have pruned. It passes over those whose history is lost.
func (r Repo) ExportAny(ctx context.Context, commits []CommitID) error {
	for _, commit := range commits {
		if err := r.Export(ctx, commit); err != nil && !errors.Is(err, ErrHistoryLost) {
			return err
		}
	}
	return nil
}
