package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree/internal/git"
)

// A Remote is one of the user's.
type Remote struct {
	// URL and PushURL are as the config has them, before any insteadOf.
	Name, URL, PushURL string
}

// Remotes returns the repository's remotes, in the config's order.
func (r Repo) Remotes(ctx context.Context) (remotes []Remote, err error) {
	settings, err := r.Shared().Settings(ctx)
	for _, s := range settings {
		rest, isRemote := strings.CutPrefix(s.Key, "remote.")
		if name, isURL := strings.CutSuffix(rest, ".url"); isRemote && isURL &&
			!slices.ContainsFunc(remotes, func(known Remote) bool { return known.Name == name }) {
			remotes = append(remotes, Remote{name, s.Value, cmp.Or(lastValue(settings, "remote."+name+".pushurl"), s.Value)})
		}
	}
	return remotes, err
}

func lastValue(settings []Setting, key string) (value string) {
	for _, s := range settings {
		if s.Key == key {
			value = s.Value
		}
	}
	return value
}

// A Tracking is what the config says of a local branch. Any of its fields may be empty.
type Tracking struct {
	// Remote and Branch are its upstream.
	Remote, Branch string
	// PushRemote is where git pushes it, if that is set apart from the upstream.
	PushRemote string
}

// TrackingOf reads the config of a local branch.
func (r Repo) TrackingOf(ctx context.Context, branch string) (Tracking, error) {
	settings, err := r.Shared().Settings(ctx)
	of := func(key string) string { return lastValue(settings, "branch."+branch+"."+key) }
	return Tracking{
		Remote: of("remote"), Branch: strings.TrimPrefix(of("merge"), branchPrefix),
		PushRemote: cmp.Or(of("pushremote"), lastValue(settings, "remote.pushdefault")),
	}, err
}

// ValidBranch reports whether git takes a name for a branch's.
func (r Repo) ValidBranch(ctx context.Context, name string) (bool, error) {
	valid, err := yesOrNo(r.Git().Run(ctx, "check-ref-format", branchPrefix+name))
	return valid && !reservedBranch(name), err
}

// remoteGit has the user's credentials and hooks, and asks for no password.
func (r Repo) remoteGit() git.Git {
	dir := r.CommonDir
	if r.Exists() {
		dir = r.Root
	}
	return git.AsUser(dir).Env("GIT_TERMINAL_PROMPT=0", "LANGUAGE=C").Config("gc.auto=0", "maintenance.auto=false")
}

// Fetch updates the remote-tracking branch of one of a remote's branches, and returns its tip. That has no commit if
// the remote has no such branch.
func (r Repo) Fetch(ctx context.Context, remote, branch string) (Point, error) {
	tracking := remotePrefix + remote + "/" + branch
	_, stderr, err := r.remoteGit().Capture(ctx, "fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head",
		"--no-recurse-submodules", "--", remote, "+"+branchPrefix+branch+":"+tracking)
	if strings.Contains(stderr, "couldn't find remote ref") {
		return Point{}, nil
	} else if err != nil {
		return Point{}, err
	}
	return r.TipOf(ctx, tracking)
}

// The errors of a push that certainly changed nothing.
var (
	ErrBehind   = errors.New("the remote branch has commits that the push lacks")
	ErrDeclined = errors.New("the remote declined the push")
	ErrPrePush  = errors.New("your pre-push hook stopped the push")
)

// Push moves a remote's branch forward to a commit, which must have been exported. It never forces, and sends no tag.
func (r Repo) Push(ctx context.Context, remote, branch string, commit CommitID) error {
	out, stderr, err := r.remoteGit().Capture(ctx, "push", "--porcelain", "--no-follow-tags", "--recurse-submodules=check",
		"--", remote, string(commit)+":"+branchPrefix+branch)
	switch said := strings.TrimSpace(stderr); {
	case err == nil:
		return nil
	case strings.Contains(out, "\t[rejected]"):
		return ErrBehind
	case strings.Contains(out, "\t[remote rejected]"):
		_, reason, _ := strings.Cut(out, "\t[remote rejected] ")
		reason, _, _ = strings.Cut(reason, "\n")
		return fmt.Errorf("%w %s:\n%s", ErrDeclined, reason, said)
	case git.ExitCode(err) == 1 && !strings.Contains(out, "\t"+string(commit)) && !strings.Contains(said, "fatal:"):
		return fmt.Errorf("%w:\n%s", ErrPrePush, strings.TrimSpace(out+"\n"+said))
	}
	return err
}
