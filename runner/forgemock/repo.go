package forgemock

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

type repo struct {
	id         int
	path, bare string
}

func (r *repo) owner() string {
	owner, _, _ := strings.Cut(r.path, "/")
	return owner
}

// git runs a command in r that can also read the objects of other.
func (r *repo) git(other *repo, args ...string) (string, error) {
	cmd := exec.CommandContext(context.Background(), "git", append([]string{"--git-dir", r.bare}, args...)...)
	cmd.Env = []string{
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull,
		"GIT_ALTERNATE_OBJECT_DIRECTORIES=" + filepath.Join(other.bare, "objects"),
	}
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err
}

// tip returns "" if there is no such branch.
func (r *repo) tip(branch string) string {
	commit, _ := r.git(r, "rev-parse", "--verify", "--quiet", "refs/heads/"+branch)
	return commit
}

// contains reports whether a branch of r has a commit of source.
func (r *repo) contains(branch string, source *repo, commit string) bool {
	_, err := r.git(source, "merge-base", "--is-ancestor", commit, "refs/heads/"+branch)
	return err == nil
}

func (m *Mock) conflicts(r *request) bool {
	if r.State != "open" {
		return false
	}
	_, err := m.repos[0].git(r.source, "merge-tree", "--write-tree", "refs/heads/"+r.Target, r.head)
	var exit *exec.ExitError
	return errors.As(err, &exit) && exit.ExitCode() == 1
}
