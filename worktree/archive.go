package worktree

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/sys/atomicwriter"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/git"
	"github.com/coppice/coppice/worktree/internal/objects"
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
