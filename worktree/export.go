package worktree

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree/internal/git"
)

// Export copies commits from the archive into the user's repository, with all that it lacks of them.
func (r Repo) Export(ctx context.Context, commits ...CommitID) error {
	both, ids := r.Shared().Git(), nonEmpty[string](commits)
	if len(ids) == 0 {
		return nil
	}
	if err := r.shareLFSFiles(ctx, r.archive().path("lfs"), ""); err != nil {
		return err
	}
	if len(ids) == 1 && r.exportSmall(ctx, CommitID(ids[0])) {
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

// exportSmall copies a commit of a few small objects without git, and reports whether it could.
func (r Repo) exportSmall(ctx context.Context, commit CommitID) bool {
	reader := r.Reader(ctx)
	defer reader.Close()
	missing, sure := r.notExported(reader, commit)
	// A repository that several users share has permissions of its own.
	if !sure || len(missing) > 0 && r.hasSetting(ctx, "core.sharedrepository") {
		return false
	}
	return reader.archived.CopyFew(missing, reader.users)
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
