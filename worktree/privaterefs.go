package worktree

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree/internal/pathset"
	"github.com/coppice/coppice/worktree/mkdir"
)

const (
	symbolicPrefix = "ref: "
	stashRef       = "refs/stash"
	branchPrefix   = "refs/heads/"
	coppiceRefs    = "refs/coppice"
)

// checkoutsOwnRefs has the folders of refs that each checkout has to itself.
var checkoutsOwnRefs = pathset.Set{"refs/bisect": true, "refs/worktree": true, "refs/rewritten": true}

// listRefs returns the checkout's refs as contents.Refs has them, and the ref that is checked out, if any. It may
// leave out Coppice's own.
func (r Repo) listRefs(ctx context.Context) (refs map[string]string, current string, err error) {
	if refs, current, sure := r.refFiles().all(); sure {
		return refs, current, nil
	}
	listed, _, err := r.Direct().Capture(ctx, "for-each-ref", "--format=%(HEAD)%(refname) %(objectname) %(symref)")
	refs = map[string]string{}
	for line := range strings.Lines(listed) {
		fields := strings.Split(strings.TrimSuffix(line[1:], "\n"), " ")
		name := fields[0]
		if refs[name] = fields[1]; fields[2] != "" {
			refs[name] = symbolicPrefix + fields[2]
		}
		if line[0] == '*' {
			current = name
		}
	}
	return refs, current, err
}

// refsToCopy returns the refs that a task sees. Its HEAD names the user's branch, so that git keeps the task off
// that, as it would keep any worktree.
func (r Repo) refsToCopy(ctx context.Context) (map[string]string, error) {
	refs, current, err := r.listRefs(ctx)
	private := pathset.New([]string{stashRef, coppiceRefs, "refs/prefetch"})
	maps.DeleteFunc(refs, func(name, _ string) bool { return private.Covers(name) || checkoutsOwnRefs.Covers(name) })
	if r.Root == "" {
		current = ""
	}
	refs["HEAD"] = symbolicPrefix + cmp.Or(current, branchPrefix+"no-branch")
	return refs, err
}

// followRefs also takes out of users any change that it could not follow, so that the next call tries again.
func (r Repo) followRefs(ctx context.Context, given, users map[string]string) error {
	if maps.Equal(given, users) {
		return nil
	}
	if len(given) == 0 {
		return r.setRefs(ctx, users, !r.hasReftable())
	}
	own, current, err := r.listRefs(ctx)
	if err != nil {
		return err
	}
	own["HEAD"] = given["HEAD"]
	changes := toFollow(given, users, own)
	var staying, added []string
	for name := range own {
		if _, follows := changes[name]; !follows {
			staying = append(staying, name)
		}
	}
	for name := range changes {
		if own[name] == "" {
			added = append(added, name)
		}
	}
	// Moving the branch that the task is on would change its HEAD.
	for _, name := range append(inTheWay(added, staying), current) {
		if _, follows := changes[name]; follows {
			delete(changes, name)
			users[name] = given[name]
		}
	}
	return r.setRefs(ctx, changes, false)
}

// setRefs writes refs of the private git folder, and deletes those that are "". With packed, it writes git's file
// of packed refs itself, which is many times quicker but replaces all that the file had.
func (r Repo) setRefs(ctx context.Context, refs map[string]string, packed bool) error {
	private := r.privateView()
	var deletions, updates, lines strings.Builder
	symbolic := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		switch target, isSymbolic := strings.CutPrefix(refs[name], symbolicPrefix); {
		case isSymbolic:
			symbolic[name] = target
		case target == "":
			fmt.Fprintf(&deletions, "delete %s\n", name)
		default:
			fmt.Fprintf(&updates, "update %s %s\n", name, target)
			fmt.Fprintf(&lines, "%s %s\n", target, name)
		}
	}
	if packed {
		updates.Reset()
		if err := os.WriteFile(filepath.Join(r.privateDir(), "packed-refs"), []byte(lines.String()), 0o600); err != nil {
			return err
		}
	}
	for _, commands := range []string{deletions.String(), updates.String()} {
		if err := private.updateRefs(ctx, commands); err != nil {
			return err
		}
	}
	for name, target := range symbolic {
		if err := private.setSymbolic(ctx, name, target, packed); err != nil {
			return err
		}
	}
	return nil
}

func (r Repo) setSymbolic(ctx context.Context, name, target string, asFile bool) error {
	if !asFile {
		return r.waitingForRefs().Run(ctx, "symbolic-ref", name, target)
	}
	file := filepath.Join(r.GitDir, name)
	if err := mkdir.All(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return os.WriteFile(file, []byte(symbolicPrefix+target+"\n"), 0o600)
}

// OwnRefs is what was made in a worktree's private git folder, and must outlive that.
type OwnRefs struct {
	// Refs has the branches and tags that the task made or moved, by their full names.
	Refs map[string]CommitID `json:"refs,omitempty"`
	// Stash is its stash, newest first.
	Stash []StashEntry `json:"stash,omitempty"`
	// OnBranch is the branch that is checked out; "" for a detached HEAD.
	OnBranch string `json:"on_branch,omitempty"`
}

// A StashEntry is one line of git stash list.
type StashEntry struct {
	Commit  CommitID `json:"commit"`
	Message string   `json:"message"`
}

// Tips returns the commits of the refs and the stash, sorted.
func (o OwnRefs) Tips() []CommitID {
	tips := slices.Collect(maps.Values(o.Refs))
	for _, entry := range o.Stash {
		tips = append(tips, entry.Commit)
	}
	slices.Sort(tips)
	return slices.Compact(tips)
}

// Branches returns the names of the branches, sorted.
func (o OwnRefs) Branches() (names []string) {
	for _, ref := range slices.Sorted(maps.Keys(o.Refs)) {
		if name, isBranch := strings.CutPrefix(ref, branchPrefix); isBranch {
			names = append(names, name)
		}
	}
	return names
}

// WithBranch returns a copy that has one more branch.
func (o OwnRefs) WithBranch(name string, tip CommitID) OwnRefs {
	refs := map[string]CommitID{}
	maps.Copy(refs, o.Refs)
	refs[branchPrefix+name], o.Refs = tip, refs
	return o
}

// FoundRefs is what a worktree's private git folder holds.
type FoundRefs struct {
	OwnRefs
	// Remote has the commits that the task has fetched from a remote, or pushed to one.
	Remote []CommitID
	// Pruned names the refs that are left out, since the user's git gc has taken their commits.
	Pruned []string
}

// ReadOwnRefs reads a worktree's own refs, and puts its git-lfs content in the archive.
func (r Repo) ReadOwnRefs(ctx context.Context) (own FoundRefs, err error) {
	if err := r.keepLFSFiles(ctx); err != nil {
		return own, err
	}
	given, err := r.given()
	if err != nil {
		return own, err
	}
	refs, current, err := r.refsView().listRefs(ctx)
	if err != nil {
		return own, err
	}
	if r.Isolated() {
		own.OnBranch = strings.TrimPrefix(current, branchPrefix)
	}
	var names, revisions []string
	for name, id := range refs {
		if id != given.Refs[name] && !strings.HasPrefix(id, symbolicPrefix) {
			names, revisions = append(names, name), append(revisions, id+"^{commit}")
		}
	}
	if len(names) == 0 {
		return own, nil
	}
	commits, err := r.Shared().Git().StdinLines(revisions).Line(ctx, "cat-file", "--batch-check=%(objectname)")
	if err != nil {
		return own, err
	}
	own.Refs = map[string]CommitID{}
	for i, commit := range strings.Split(commits, "\n") {
		switch name := names[i]; {
		case strings.HasSuffix(commit, " missing"):
			if name == stashRef || strings.HasPrefix(name, branchPrefix) {
				own.Pruned = append(own.Pruned, name)
			}
		case strings.HasPrefix(name, branchPrefix), strings.HasPrefix(name, "refs/tags/"):
			own.Refs[name] = CommitID(commit)
		case strings.HasPrefix(name, "refs/remotes/"):
			own.Remote = append(own.Remote, CommitID(commit))
		case name == stashRef:
			if own.Stash, err = r.readStash(ctx); err != nil {
				return own, err
			}
		}
	}
	return own, nil
}

func (r Repo) readStash(ctx context.Context) (stash []StashEntry, err error) {
	g := r.archive().redirect(r.refsView().Direct(), r.CommonDir)
	entries, err := g.Fields(ctx, "log", "-z", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", stashRef, "--")
	for _, entry := range entries {
		commit, message, _ := strings.Cut(entry, " ")
		stash = append(stash, StashEntry{Commit: CommitID(commit), Message: message})
	}
	return stash, err
}

// WriteOwnRefs puts refs and stash entries, whose commits have been exported, in a worktree's private git folder.
// They replace any copy of the user's that is in their way.
func (r Repo) WriteOwnRefs(ctx context.Context, own OwnRefs) error {
	given, err := r.given()
	if err != nil {
		return err
	}
	return r.writeOwnRefs(ctx, own, given.Refs)
}

func (r Repo) restoreOwnRefs(ctx context.Context, own OwnRefs, copies map[string]string) error {
	if err := r.writeOwnRefs(ctx, own, copies); err != nil || own.OnBranch == "" {
		return err
	}
	return r.Attach(ctx, AttachRequest{Branch: own.OnBranch})
}

func (r Repo) writeOwnRefs(ctx context.Context, own OwnRefs, copies map[string]string) error {
	if len(own.Tips()) == 0 {
		return nil
	}
	refs := map[string]string{}
	for _, name := range inTheWay(slices.Collect(maps.Keys(copies)), slices.Collect(maps.Keys(own.Refs))) {
		refs[name] = ""
	}
	for name, commit := range own.Refs {
		refs[name] = string(commit)
	}
	if err := r.setRefs(ctx, refs, false); err != nil {
		return err
	}
	for _, entry := range slices.Backward(own.Stash) {
		err := r.waitingForRefs().Run(ctx, "update-ref", "--create-reflog", "-m", cmp.Or(entry.Message, "stash"),
			stashRef, string(entry.Commit))
		if err != nil {
			return err
		}
	}
	return nil
}
