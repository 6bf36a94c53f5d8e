//go:build unix

package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// treeOfFiles is a shell function that prints the tree of the files in the current checkout, as plain git sees them.
const treeOfFiles = `tree() { (export GIT_INDEX_FILE=$HOME/index.$$; git add -A; git write-tree; rm $GIT_INDEX_FILE); }; `

// loggingCheck notes the tree that it ran on, writes files, and fails inside a pipe if the task added "broken".
const loggingCheck = treeOfFiles + `echo "$1 $(tree)" >>$HOME/checked; . $HOME/writes; test ! -e broken`

// A story is one task and its target, over several turns and merges. Each line that the user or the agent writes is
// unique, and neither removes the other's, so the lines on the target show whose work arrived.
type story struct {
	hand
	c *client
	// id and folder are the task's, once it has started.
	id, folder string
	words      int
	landed     []string
	rewritten  bool
	// patches has each patch that a revision has stood for, and ambiguous the revisions whose patch gained a change.
	patches   map[string][]string
	ambiguous map[string]bool
}

func TestTheTargetGainsExactlyTheReviewedChange(t *testing.T) {
	takesLong(t)
	w := emptyWorld(t)
	w.write("../check", loggingCheck)
	c, outcomes := w.in(w.dir).serve(), map[string]int{}
	rapid.Check(t, func(rt *rapid.T) {
		s := &story{hand: hand{w, rt}, c: c, patches: map[string][]string{}, ambiguous: map[string]bool{}}
		s.begin()
		for rounds := rapid.IntRange(1, 3).Draw(rt, "rounds"); rounds > 0; rounds-- {
			s.turn()
			s.some("the target's moves", 0, 3, s.moveTarget)
			if rounds == 1 || rapid.Bool().Draw(rt, "merge now") {
				outcomes[s.merge(rounds == 1)]++
			}
		}
	})
	t.Logf("outcomes: %v", outcomes)
}

func (s *story) choose(label string, choices ...string) string {
	return rapid.SampledFrom(choices).Draw(s.rt, label)
}

func (s *story) begin() {
	must(s.t, worktree.RemoveAll(s.repo))
	eventually(s.t, "the last case's tasks are gone", func() bool { return worktree.RemoveAll(s.world.state) == nil })
	s.write(".coppice.toml", fmt.Sprintf("verify = 'sh %s/check repository | cat'\n", s.dir))
	s.write("../writes", s.choose("a check writes", "", "echo check >coverage.out", "echo check >>two; rm -f old"))
	s.sh(`git init -q; seq 12 >one; seq 21 32 >two; echo old >old; printf '\0' >binary; ln -s one link
		git add -A; git commit -qm first; coppice trust; ` + s.edit("user") + `; git add -A; git commit -qm user`)
	s.patches[s.sh("git rev-parse HEAD:")] = []string{""} // the diff of a task that has only begun
}

// edit returns a command that changes one file.
func (s *story) edit(who string) string {
	s.words++
	word := fmt.Sprint(who, "-", s.words)
	switch s.choose("edit", "line", "line", "line", "new", "binary", "link", "mode", "case") {
	case "line":
		return fmt.Sprintf("sed -i '%da %s' %s", rapid.IntRange(1, 12).Draw(s.rt, "line"), word, s.choose("file", "one", "two"))
	case "binary":
		return fmt.Sprintf(`printf '\0%%s' %d >binary`, s.words)
	case "link":
		return fmt.Sprintf("rm link; ln -s %d link", s.words)
	case "mode":
		return "if [ -x one ]; then chmod -x one; else chmod +x one; fi"
	case "case":
		return fmt.Sprintf("echo %s >>%s", word, map[string]string{"user": "Notes", "task": "notes"}[who])
	}
	return fmt.Sprintf("echo %s >%[1]s", word)
}

func (s *story) moveTarget() {
	const notFirst = "if git rev-parse -q --verify HEAD^; then %s; fi"
	switch s.choose("move", "commit", "commit", "commit", "commit", "revert", "amend", "reset") {
	case "commit":
		s.sh(s.edit("user") + "; git add -A; git commit -qm user")
	case "revert":
		s.sh(fmt.Sprintf(notFirst, "git revert -n -m 1 HEAD; git commit -q --allow-empty -m user"))
	case "amend":
		s.sh(fmt.Sprintf(notFirst, "git reset -q --hard HEAD^; "+s.edit("user")+"; git add -A; git commit -qm user"))
		s.rewritten = true
	case "reset":
		s.sh(fmt.Sprintf(notFirst, "git reset -q --hard HEAD^"))
		s.rewritten = true
	}
}

func (s *story) turn() {
	const commit = "git add -A; git commit -q --allow-empty -m agent; "
	request, script := args{"cwd": s.repo, "worktree": true, "verify": "sh " + s.dir + "/check task | cat"}, []string{}
	if s.id != "" {
		request = args{"continue_task": s.id, "sync": rapid.Bool().Draw(s.rt, "sync")}
		script = append(script, `for f in one two notes Notes; do
			if [ -e $f ]; then sed -i '/^<<<<<<</,/^=======/{/^task/!d};/^>>>>>>>/d' $f; fi; done`)
	}
	s.some("the agent's steps", 1, 4, func() {
		step := s.choose("step", "", "", "", "", "", commit+"true", "rm -f old", "rm broken || touch broken",
			commit+"git commit -q --amend --allow-empty -m amended",
			commit+"git merge -q --no-edit main || git merge --abort",
			commit+"git rebase -q main || git rebase --abort")
		if step == "" {
			step = s.edit("task")
		}
		script = append(script, step)
	})
	r := s.c.run(strings.Join(script, "\n"), request)
	if r.Status != task.Success && r.FinishedReason != task.VerifyFailed {
		s.rt.Fatalf("the turn ended as %s: %s", r.FinishedReason, r.Error)
	}
	s.id, s.folder = r.TaskID, r.Worktree.Path
	s.diff()
}

// diff reads the whole diff, and compares it with the earlier ones of the same files.
func (s *story) diff() *task.Diff {
	d := s.c.diff(s.id)
	for _, earlier := range s.patches[d.Revision] {
		for section := range strings.SplitSeq(d.Patch, "diff --git ") {
			s.ambiguous[d.Revision] = s.ambiguous[d.Revision] || !strings.Contains(earlier, section)
		}
	}
	s.patches[d.Revision] = append(s.patches[d.Revision], d.Patch)
	return d
}

// reviewed returns the trees that the diff leads from and to, worked out from the agent's files and the patch.
func (s *story) reviewed(whole, part *task.Diff) (base, work string) {
	s.write("../whole.patch", whole.Patch)
	s.write("../part.patch", part.Patch)
	trees := strings.Fields(s.in(s.folder).sh(treeOfFiles + `files=$(tree); echo $files
		export GIT_INDEX_FILE=$HOME/index; git read-tree $files
		git apply --cached --allow-empty -R $HOME/whole.patch; git write-tree
		git apply --cached --allow-empty $HOME/part.patch; git write-tree`))
	if trees[0] != whole.Revision || strings.Contains(whole.Patch, "\n+check") {
		s.rt.Fatalf("the files are %s, and the diff leads to %s:\n%s", trees[0], whole.Revision, whole.Patch)
	}
	return trees[1], trees[2]
}

// merged is plain git's three-way merge of a change into a commit; "" if it conflicts.
func (s *story) merged(base, work, onto string) string {
	return s.sh(fmt.Sprintf(`base=$(git commit-tree -m base %s)
		tree=$(git merge-tree --write-tree $(git commit-tree -m ours -p $base %s^{tree}) $(git commit-tree -m theirs -p $base %s)) || tree=
		echo "$tree"`, base, onto, work))
}

func (s *story) wordsIn(who, tree string) []string {
	words := strings.Fields(s.git("grep", "-hI", "^"+who+"-", tree))
	slices.Sort(words)
	return slices.Compact(words)
}

func (s *story) merge(last bool) (outcome string) {
	strategies := []string{"squash", "merge", "apply"}
	if last {
		strategies = append(strategies, "branch")
	}
	strategy := s.choose("strategy", strategies...)
	request := args{"strategy": strategy, "allow_unfinished": true}
	if s.rewritten && rapid.Bool().Draw(s.rt, "name the target") {
		request["target"] = "main"
	}
	whole := s.diff()
	part := whole
	if len(whole.Changes) > 1 && rapid.IntRange(0, 2).Draw(s.rt, "in part") == 0 {
		request["paths"] = []task.Path{rapid.SampledFrom(whole.Changes).Draw(s.rt, "path").Path}
		part = s.c.diff(s.id, args{"paths": request["paths"]})
	}
	request["revision"] = whole.Revision
	base, work := s.reviewed(whole, part)
	before, onto := s.state(), s.sh("git rev-parse main; : >../checked")
	m := s.c.merge(s.id, request)
	if m.Refused == task.RefusedStaleRevision && s.ambiguous[whole.Revision] {
		delete(request, "revision") // as the refusal advises
		m = s.c.merge(s.id, request)
	}
	if strings.Contains(m.Error, "keep_task_side") && rapid.Bool().Draw(s.rt, "keep the task's side") {
		request["keep_task_side"] = slices.DeleteFunc(m.Paths, func(p task.Path) bool { return p != "binary" && p != "link" })
		m = s.c.merge(s.id, request)
	}
	if m.Merged {
		s.checkLanding(m, whole, base, work, onto)
		return "landed"
	}
	if !s.state().equal(before) {
		s.rt.Fatalf("refused as %s, and yet:\n%q\nbecame\n%q", m.Refused, before, s.state())
	}
	if strategy != "branch" { // a branch may start from an earlier commit
		s.checkRefusal(m, whole, s.merged(base, work, onto))
	}
	return string(m.Refused)
}

func (s *story) checkLanding(m *task.Merge, reviewed *task.Diff, base, work, onto string) {
	tip := cmp.Or(m.Branch, "main")
	switch m.Strategy {
	case task.StrategyApply:
		s.sh("git add -A; git commit -qm applied")
	case task.StrategyBranch:
		onto = s.sh("git merge-base main " + tip)
	}
	tree := s.sh("git rev-parse " + tip + "^{tree}")
	fail := func(format string, values ...any) {
		s.rt.Fatalf("%s\nreviewed:\n%s\nlanded:\n%s", fmt.Sprintf(format, values...), reviewed.Patch, s.git("diff", onto, tree))
	}
	if want := s.merged(base, work, onto); tree != want {
		fail("the target's tree is %s, and git's merge is %q", tree, want)
	}
	if checked := s.sh("sort ../checked"); checked != fmt.Sprintf("repository %s\ntask %[1]s", tree) {
		fail("%s landed, and the checks ran on:\n%s", tree, checked)
	}
	if was, now := s.wordsIn("user", onto), s.wordsIn("user", tree); !slices.Equal(was, now) {
		fail("the user's lines went from %v to %v", was, now)
	}
	if subjects := s.git("log", "--format=%s", onto+".."+tip); slices.Contains(strings.Split(subjects, "\n"), "user") {
		fail("a commit of the user's came along:\n%s", subjects)
	}
	if s.hasCaseClash(tree) && !s.hasCaseClash(onto) || s.has(tree, "broken") {
		fail("what landed should have been refused")
	}
	onTarget := s.wordsIn("task", tree)
	s.landed = append(s.landed, onTarget...)
	for _, word := range s.wordsIn("task", reviewed.Revision) {
		if m.Review == task.Merged && !slices.Contains(s.landed, word) {
			fail("the task counts as merged, and %s never landed", word)
		}
	}
}

// checkRefusal fails unless plain git shows the cause. merged is its merge of the reviewed change.
func (s *story) checkRefusal(m *task.Merge, reviewed *task.Diff, merged string) {
	var justified bool
	switch m.Refused {
	case task.RefusedConflict:
		justified = merged == "" || strings.Contains(m.Error, "a sync") && len(reviewed.Conflicts) > 0
	case task.RefusedVerifyFailed:
		justified = s.has(merged, "broken")
	case task.RefusedUnsafeFile:
		justified = s.has(reviewed.Revision, "notes") && (s.has(reviewed.Revision, "Notes") || s.has("main", "Notes"))
	case task.RefusedEmpty:
		justified = merged == s.sh("git rev-parse main^{tree}")
	case task.RefusedNoTarget:
		justified = s.rewritten
	}
	if !justified {
		s.rt.Fatalf("refused as %s for no cause that git shows: %s\n%s", m.Refused, m.Error, reviewed.Patch)
	}
}

func (s *story) has(tree, file string) bool { return s.git("ls-tree", tree, "--", file) != "" }

func (s *story) hasCaseClash(tree string) bool { return s.has(tree, "notes") && s.has(tree, "Notes") }
