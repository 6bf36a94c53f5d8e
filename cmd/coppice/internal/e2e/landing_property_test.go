//go:build unix

package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A checkoutState is all that a merge could harm.
type checkoutState struct {
	files, index map[string]string
	refs         string
}

func (h hand) state() checkoutState {
	s := checkoutState{hashes(h.t, h.repo), map[string]string{}, h.git("for-each-ref", "refs/heads")}
	for entry := range strings.SplitSeq(h.git("ls-files", "-z", "--stage"), "\x00") {
		about, name, _ := strings.Cut(entry, "\t")
		s.index[name] = about
	}
	return s
}

func (s checkoutState) equal(other checkoutState) bool {
	return maps.Equal(s.files, other.files) && maps.Equal(s.index, other.index) && s.refs == other.refs
}

func (s checkoutState) keptIn(rt *rapid.T, after checkoutState, names []string, mayChange func(name string) bool) {
	for _, name := range names {
		if s.index[name] != after.index[name] || !mayChange(name) && content(s.files[name]) != content(after.files[name]) {
			rt.Fatalf("the user's %q went from %q, %q to %q, %q", name, s.files[name], s.index[name], after.files[name], after.index[name])
		}
	}
}

// spares reports whether the task deleted an untracked file of the user's, which no commit can do, and the merge said so.
func (s checkoutState) spares(m *task.Merge, name string, work map[string]string) bool {
	return work[name] == "" && s.index[name] == "" && s.files[name] != "" && m.Strategy != task.StrategyApply &&
		strings.Contains(lines(m.Warnings), "untracked files, and yours stay")
}

func TestEveryStrategyLandsOrChangesNothing(t *testing.T) {
	w := emptyWorld(t)
	c, outcomes := w.in(w.dir).serve(), map[string]int{}
	rapid.Check(t, func(rt *rapid.T) {
		user := hand{w, rt}
		user.randomRepository()
		r := c.work("true", args{"cwd": w.repo})
		defer func() { _ = worktree.RemoveAll(r.Worktree.Path) }()
		agent := hand{w.in(r.Worktree.Path), rt}
		started := hashes(t, agent.repo)
		agent.some("the task's edits", 1, 4, func() {
			if agent.changeAFile(); rapid.IntRange(0, 3).Draw(rt, "commit") == 0 {
				agent.git("add", "-Af")
				agent.git("commit", "-qm", "agent")
			}
		})
		work, unseen := hashes(t, agent.repo), agent.ignored()
		// Each of the user's later edits has content of its own, so that its loss shows.
		var later []string
		user.some("the user's edits", 0, 3, func() {
			name := user.name()
			later = append(later, name)
			if _ = os.WriteFile(user.clear(name), fmt.Append(nil, "the user's edit ", len(later)), 0o644); rapid.Bool().Draw(rt, "stage") {
				user.git("--literal-pathspecs", "add", "--", name)
			}
		})
		before := user.state()
		dirty := strings.Split(user.git("diff", "-z", "--name-only", "--no-renames", "HEAD")+user.git("diff", "-z", "--name-only", "--no-renames", "--cached")+user.git("ls-files", "-z", "-o"), "\x00")

		strategy := rapid.SampledFrom([]string{"squash", "merge", "apply", "branch"}).Draw(rt, "strategy")
		m := c.merge(r.TaskID, args{"strategy": strategy})
		outcomes[cmp.Or(string(m.Refused), "landed")]++
		after := user.state()
		if !m.Merged {
			if !after.equal(before) {
				rt.Fatalf("refused as %s, and yet:\n%q\nbecame\n%q", m.Refused, before, after)
			}
			return
		}
		moved := followedRenames(later, started, work, before.files, after.files)
		if len(moved) > 0 {
			contains(t, "the warnings", lines(m.Warnings), "followed a rename")
		}
		// Only apply may build on what was already uncommitted when the task began.
		before.keptIn(rt, after, dirty, func(name string) bool {
			return strategy == "apply" && (moved[name] || started[name] != work[name] && !slices.Contains(later, name))
		})
		if strategy == "branch" {
			must(t, worktree.RemoveAll(filepath.Join(w.dir, "published")))
			w.sh("git clone -q -b " + m.Target + " . ../published")
			after.files = hashes(t, filepath.Join(w.dir, "published"))
		}
		excused := func(name string) bool {
			return slices.Contains(later, name) || moved[name] || started[name] == "" && slices.Contains(unseen, name)
		}
		for _, name := range slices.Concat(slices.Collect(maps.Keys(started)), slices.Collect(maps.Keys(work))) {
			if started[name] != work[name] && !excused(name) && !before.spares(m, name, work) && after.files[name] != work[name] {
				rt.Fatalf("the task's %q is %q, and landed as %q", name, work[name], after.files[name])
			}
		}
		if back := c.merge(r.TaskID, undo); !back.Undone || !user.state().equal(before) {
			rt.Fatalf("undo (%s):\n%q\nbecame\n%q", back.Error, before, user.state())
		}
	})
	t.Logf("outcomes: %v", outcomes)
}

// followedRenames has both ends of each rename of the task's that took a user's edit along, whole.
func followedRenames(edited []string, started, work, before, after map[string]string) map[string]bool {
	moved := map[string]bool{}
	for _, from := range edited {
		if started[from] == "" || work[from] != "" || before[from] == "" || after[from] != "" {
			continue
		}
		for to := range work {
			if started[to] == "" && content(after[to]) == content(before[from]) {
				moved[from], moved[to] = true, true
			}
		}
	}
	return moved
}

// content leaves out the executable bit, which merges apart from the bytes.
func content(hash string) string {
	return strings.TrimSuffix(strings.TrimSuffix(hash, " true"), " false")
}
