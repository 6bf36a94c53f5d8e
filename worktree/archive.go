package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coppice/coppice/worktree/internal/objects"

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
	config := "[core]\nbare = true\n"
	if len(example) == objects.SHA256Digits {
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
	whole := func(commit CommitID) bool { return commit != "" && disk.Exists(a.keptDir(commit)) }
	if err := r.fillArchive(ctx, slices.DeleteFunc(slices.Clone(commits), whole), whole); err != nil {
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

// ConfirmKept sees in the archive itself every object that the commits add to origin, which has been kept. It copies
// again any that the archive has lost.
func (r Repo) ConfirmKept(ctx context.Context, origin CommitID, commits ...CommitID) error {
	return r.fillArchive(ctx, nonEmpty[CommitID](commits), func(commit CommitID) bool { return commit == origin })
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

// fillArchive copies what the archive lacks of the commits' trees. It need look only at what a commit adds to an
// ancestor that is whole.
func (r Repo) fillArchive(ctx context.Context, commits []CommitID, whole func(CommitID) bool) error {
	reader := r.Reader(ctx)
	defer reader.Close()
	var missing []string
	var unrelated []CommitID
	for _, commit := range slices.Compact(slices.Sorted(slices.Values(commits))) {
		base := reader.nearestWhole(commit, whole)
		added, found := reader.addedSince(base, commit)
		added = slices.DeleteFunc(added, reader.archived.Has)
		if found && !slices.ContainsFunc(added, func(id string) bool { return !reader.users.Has(id) }) {
			missing = append(missing, added...)
		} else {
			unrelated = append(unrelated, commit)
		}
	}
	if _, err := r.archive().pack(ctx, r.Shared().Git(), missing); err != nil {
		return err
	}
	return r.copyWholeTrees(ctx, unrelated)
}

// nearestWhole returns the commit or a near ancestor of it that is whole and whose root is in the archive, or "".
func (r *Reader) nearestWhole(commit CommitID, whole func(CommitID) bool) CommitID {
	const farthest = 20
	for range farthest {
		tree, parents := r.findCommit(commit)
		if whole(commit) && r.archived.Has(string(commit)) && r.archived.Has(string(tree)) {
			return commit
		}
		commit = cmp.Or(parents...)
	}
	return ""
}

func (r Repo) copyWholeTrees(ctx context.Context, commits []CommitID) error {
	a, ids := r.archive(), nonEmpty[string](commits)
	if len(ids) == 0 {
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
	if len(ids) == 1 && r.exportByLinking(ctx, CommitID(ids[0])) {
		return nil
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

// notExported lists what the user's repository lacks of a commit. Without git it can be sure only if the commit, or
// its one parent, is the end of a branch.
func (r Repo) notExported(reader *Reader, commit CommitID) (missing []string, sure bool) {
	refs, _ := r.Shared().refFiles().list("refs")
	tips := map[CommitID]bool{}
	for name, id := range refs {
		if strings.HasPrefix(name, branchPrefix) || strings.HasPrefix(name, remotePrefix) {
			tips[CommitID(id)] = true
		}
	}
	if tips[commit] {
		return nil, true
	}
	if _, parents := reader.findCommit(commit); len(parents) == 1 && tips[parents[0]] {
		missing, sure = reader.addedSince(parents[0], commit)
	}
	return slices.DeleteFunc(missing, reader.users.Has), sure
}

// exportByLinking gives the user's repository the archive's own files of a commit, and reports whether that did it.
func (r Repo) exportByLinking(ctx context.Context, commit CommitID) bool {
	reader := r.Reader(ctx)
	defer reader.Close()
	missing, sure := r.notExported(reader, commit)
	if !sure || len(missing) > 0 && r.hasSetting(ctx, "core.sharedrepository") { // that has its own permissions
		return false
	}
	now := time.Now()
	for _, id := range slices.Backward(missing) { // so that no object is there before those that it names
		file := reader.users.LooseFile(id)
		// git gc would take an old file at once.
		if !reader.archived.IsLoose(id) || disk.Share(reader.archived.LooseFile(id), file) != nil ||
			os.Chtimes(file, now, now) != nil || !reader.users.IsLoose(id) {
			return false
		}
	}
	return true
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
