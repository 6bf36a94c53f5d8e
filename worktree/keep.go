package worktree

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/git"
	"github.com/coppice/coppice/worktree/internal/objects"
	"github.com/coppice/coppice/worktree/mkdir"
)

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
	reader := r.Reader(ctx)
	defer reader.Close()
	isKept := func(commit CommitID) bool { return disk.Exists(a.keptDir(commit)) }
	if err := r.fillArchive(ctx, reader, commits, isKept, reader.archived.Find); err != nil {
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
	reader := r.Reader(ctx)
	defer reader.Close()
	isOrigin := func(commit CommitID) bool { return commit == origin }
	return r.fillArchive(ctx, reader, nonEmpty[CommitID](append(commits, origin)), isOrigin, reader.archived.Verify)
}

// Unshared returns the tips and their ancestors, newest first, without what the user's refs or others have.
func (r Repo) Unshared(ctx context.Context, tips []CommitID, others ...CommitID) ([]CommitID, error) {
	args := append([]string{"rev-list", "--stdin", "--not"}, usersRefs...)
	listed, err := r.Shared().Git().StdinLines(revisions(tips, others)).Line(ctx, args...)
	return nonEmpty[CommitID](strings.Fields(listed)), err
}

var listObjects = []string{"rev-list", "--objects", "--no-object-names", "--no-walk", "--stdin"}

// fillArchive copies what the archive lacks of the commits' trees. It need look only at what a commit adds to an
// ancestor that is kept, and was seen to be whole.
func (r Repo) fillArchive(
	ctx context.Context, reader *Reader, commits []CommitID, isKept func(CommitID) bool, look func(id string) objects.Condition,
) error {
	a := r.archive()
	var missing []string
	var unrelated []CommitID
	mayBeLoose := map[CommitID][]string{}
	commits = slices.Compact(slices.Sorted(slices.Values(commits)))
	for _, commit := range commits {
		base := reader.nearest(commit, isKept)
		loose, whole := a.staysWhole(reader, base)
		added, found := reader.addedSince(base, commit)
		mayBeLoose[commit] = append(loose, added...)
		absent, err := absentOf(added, look)
		if err != nil {
			return err
		}
		if whole && found && !slices.ContainsFunc(absent, reader.usersLack) {
			missing = append(missing, absent...)
		} else {
			unrelated = append(unrelated, commit)
		}
	}
	if err := r.copyToArchive(ctx, reader, missing); err != nil {
		return err
	}
	inWholeTrees, err := r.copyWholeTrees(ctx, reader, unrelated)
	if err != nil {
		return err
	}
	inWholeTrees = slices.DeleteFunc(inWholeTrees, func(id string) bool { return !reader.archived.IsLoose(id) })
	for _, commit := range unrelated {
		mayBeLoose[commit] = inWholeTrees
	}
	reader.archived.Close() // to see the new packs
	for _, commit := range commits {
		a.noteWhole(reader, commit, mayBeLoose[commit])
	}
	return nil
}

// absentOf returns the objects that the archive lacks. It looks at each only once, since other tasks add objects.
func absentOf(ids []string, look func(id string) objects.Condition) (absent []string, err error) {
	for _, id := range ids {
		switch look(id) {
		case objects.Absent:
			absent = append(absent, id)
		case objects.Damaged:
			return nil, fmt.Errorf("the archive's copy of the object %s is damaged", id)
		case objects.Present:
		}
	}
	return absent, nil
}

// nearest returns the commit, or a near one on its line of first parents, that fits; or else "".
func (r *Reader) nearest(commit CommitID, fits func(CommitID) bool) CommitID {
	const farthest = 20
	for i := 0; i < farthest && commit != ""; i++ {
		if fits(commit) {
			return commit
		}
		_, parents := r.findCommit(commit)
		commit = cmp.Or(parents...)
	}
	return ""
}

func (r *Reader) usersLack(id string) bool { return !r.users.Has(id) }

// copyWholeTrees copies what the archive lacks of the commits' trees, and lists all of their objects.
func (r Repo) copyWholeTrees(ctx context.Context, reader *Reader, commits []CommitID) ([]string, error) {
	a, ids := r.archive(), nonEmpty[string](commits)
	if len(ids) == 0 {
		return nil, nil
	}
	// A partial clone's own missing objects stay with its remote.
	needed, _, err := r.Shared().Git().StdinLines(ids).Capture(ctx, append(listObjects, "--missing=allow-promisor")...)
	if err != nil {
		return nil, err
	}
	// Asked for its type, git also counts an object whose file is empty as missing.
	found, _, err := a.alone().Stdin(needed).Capture(ctx, "cat-file", "--batch-check=%(objecttype)", "--buffer")
	if err != nil {
		return nil, err
	}
	var missing []string
	for line := range strings.Lines(found) {
		if id, absent := strings.CutSuffix(line, " missing\n"); absent {
			missing = append(missing, id)
		}
	}
	return strings.Fields(needed), r.copyToArchive(ctx, reader, missing)
}

// copyToArchive copies objects of the user's. A few stay loose, since each pack slows every later look for an object.
func (r Repo) copyToArchive(ctx context.Context, reader *Reader, ids []string) error {
	if reader.users.CopyFew(ids, reader.archived) {
		return nil
	}
	_, err := r.archive().pack(ctx, r.Shared().Git(), ids)
	return err
}

// pack has source write objects into a new pack of the archive, and returns the pack's hash.
func (a Archive) pack(ctx context.Context, source git.Git, ids []string) (string, error) {
	if len(ids) == 0 {
		return "", nil
	}
	return streaming(source).Config("pack.packSizeLimit=0").StdinLines(ids).
		Line(ctx, "pack-objects", "--quiet", "--window=0", a.path("objects", "pack", "pack"))
}
