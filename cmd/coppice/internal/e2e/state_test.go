//go:build unix

package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// question gives a task a read-only turn. The sh back end runs it, so it must be a command that only reads.
func (c *client) question(id, prompt string, more ...args) *task.Result {
	c.t.Helper()
	r := call[task.Result](c, "explore_task", append(more, args{"continue_task": id, "prompt": prompt})...)
	ended(c.t, r, task.Success, task.Completed)
	return r
}

var restore = args{"restore": true}

func TestAQuestionLeavesAMergedOrDiscardedTaskAsItIs(t *testing.T) {
	c := newWorld(t).serve()
	id := c.work("touch new; mkdir build; touch build/out", args{"name": "job"}).TaskID
	c.land(id)
	same(t, "a merged task", c.question(id, "ls build").Review, task.Merged)
	next := c.work("touch other", args{"name": "job"}).TaskID
	c.discard(next)
	same(t, "a discarded task", c.question(next, "ls other").Review, task.Discarded)
}

func TestAnEditThatCameAndWentLeavesAMergedTaskMerged(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	r := c.work("touch new")
	c.land(r.TaskID, args{"keep_worktree": true})
	w.write(r.Worktree.Path+"/extra", "")
	same(t, "with the file", c.merge(r.TaskID, args{"dry_run": true}).Review, task.Pending)
	w.sh("rm " + r.Worktree.Path + "/extra")
	same(t, "without it", w.refusesMerge(c, r.TaskID, nil, task.RefusedEmpty).Review, task.Merged)
	same(t, "in the list", c.list()[0].Review, task.Merged)
}

func TestAQuestionChangesNeitherScopeNorCheckNorSubject(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.work("touch src/new stray", args{"edit_scope": []string{"src"}, "verify": "test -e src/new"}).TaskID
	c.question(id, "ls", args{"edit_scope": []string{"."}})
	w.refusesMerge(c, id, nil, task.RefusedScope, "stray")
	c.land(id, args{"paths": []string{"src"}})

	next := c.work("touch src/more", args{"continue_task": id})
	same(t, "the scope of the next edit", next.ScopeViolations, paths("stray"))
	c.question(id, ": Why that way?")
	m := c.land(id, args{"paths": []string{"src"}})
	same(t, "the check", m.Verify.Command, "test -e src/new")
	same(t, "the subjects", w.sh("git log -2 --format=%s"), "touch src/more\ntouch src/new stray")
}

func TestATaskWithOnlyIgnoredFilesIsPendingAgainAfterARestore(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	r := c.work("echo precious >run.log")
	same(t, "at first", r.Review, task.Pending)
	c.discard(r.TaskID)
	same(t, "after a restore", c.discard(r.TaskID, restore).Review, task.Pending)
	w.age(r.TaskID, 31)
	w.sh("coppice gc")
	same(t, "a month on", w.in(c.discard(r.TaskID, restore).Path).sh("cat run.log"), "precious")
}

func TestIgnoredFilesMadeAfterAMergeDoNotExpire(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.work("touch new").TaskID
	c.land(id)
	same(t, "the review", c.work("echo precious >run.log", args{"continue_task": id}).Review, task.Merged)
	w.age(id, 31)
	w.sh("coppice gc")
	same(t, "a month on", w.in(c.discard(id, restore).Path).sh("cat run.log"), "precious")
}

func TestWorkThatWasResetAwayKeepsARef(t *testing.T) {
	takesLong(t)
	t.Parallel()
	for name, history := range map[string]struct {
		edit    string
		restore bool
		days    int
	}{
		"restored":  {"touch run.log", true, 8},
		"discarded": {"touch later", false, 31},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c := w.serve()
			id := c.work("echo precious >new").TaskID
			c.land(id)
			w.sh("git reset -q --hard HEAD~")
			c.work(history.edit, args{"continue_task": id})
			ref := c.discard(id).Ref
			if history.restore {
				c.discard(id, restore)
			}
			w.age(id, history.days)
			contains(t, "gc", w.sh("coppice gc"), "expired", ref)
			same(t, "the work", w.sh("git reflog expire --expire=now --all; git gc -q --prune=now; git show "+ref+":new"), "precious")
		})
	}
}

func TestACheckStaysWhenATaskIsContinuedUnderDenyAutoApprove(t *testing.T) {
	w := newWorld(t)
	failed := w.serve().run("touch new", isolated, args{"verify": "test -e mended"})
	ended(t, failed, task.Error, task.VerifyFailed)
	c := w.with("AGY_MCP_DENY_AUTO_APPROVE=1").serve()
	ended(t, c.run("touch other", args{"continue_task": failed.TaskID}), task.Error, task.VerifyFailed)
	w.refusesMerge(c, failed.TaskID, args{"allow_unfinished": true}, task.RefusedVerifyFailed)
}

func TestARepeatedMergeCallNeverGetsAStaleRefusal(t *testing.T) {
	takesLong(t)
	t.Parallel()
	const mend = "touch mended; git add -A; git commit -qm mended"
	// begin leaves a merge in a check that will fail, after its call has returned.
	begin := func(t *testing.T) (w *world, c *client, merge args, open func()) {
		w = newWorld(t)
		c = w.serve()
		merge, begun, open := w.slowCheck()
		merge["verify"], merge["task_id"] = fmt.Sprint(merge["verify"], "; test -e mended"), c.work("touch new").TaskID
		same(t, "in_progress", call[task.Merge](c, "merge_task", merge, args{"wait_ms": 1}).InProgress, true)
		begun()
		return w, c, merge, open
	}
	// A restore waits for the task's lock, so it returns once the merge has ended.
	awaitEnd := func(c *client, merge args) { c.discard(merge["task_id"].(string), restore) }

	t.Run("mended after the check", func(t *testing.T) {
		w, c, merge, open := begin(t)
		open()
		awaitEnd(c, merge)
		w.sh(mend)
		same(t, "merged", call[task.Merge](c, "merge_task", merge).Merged, true)
	})
	t.Run("mended during the check", func(t *testing.T) {
		w, c, merge, open := begin(t)
		w.sh(mend)
		again := c.begin("merge_task", merge)
		c.list()
		open()
		same(t, "merged", decode[task.Merge](c, again).Merged, true)
	})
	t.Run("not mended", func(t *testing.T) {
		w, c, merge, open := begin(t)
		open()
		var m *task.Merge
		eventually(t, "the shortest wait gets the result", func() bool {
			m = call[task.Merge](c, "merge_task", merge, args{"wait_ms": 0})
			return !m.InProgress
		})
		same(t, "the refusal", m.Refused, task.RefusedVerifyFailed)
		same(t, "what was checked", w.read("../runs"), "docs new src\n")
	})
}

func TestAUsersProgramThatWaitsHoldsUpOnlyItsOwnMerge(t *testing.T) {
	takesLong(t)
	t.Parallel()
	const signs = `cat >/dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2
		printf -- '-----BEGIN PGP SIGNATURE-----\n\nx\n-----END PGP SIGNATURE-----\n'`
	for name, install := range map[string]string{
		"signer": "git config commit.gpgSign true; git config gpg.program ~/program",
		"hook":   "mkdir -p .git/hooks; cp ~/program .git/hooks/pre-commit",
		"check":  `echo 'verify = "~/program"' >.coppice.toml; coppice trust`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c := w.serve()
			slow := c.work("touch slow").TaskID
			wait, open := w.gate()
			w.hook("../program", "if mkdir ~/once 2>/dev/null; then echo >~/begun; "+wait+"; fi\n"+signs)
			w.sh("mkfifo ../begun; " + install)
			merging := c.begin("merge_task", args{"task_id": slow})
			w.read("../begun")

			other := w.serve()
			other.land(other.work("touch other").TaskID)
			open()
			same(t, "merged", decode[task.Merge](c, merging).Merged, true)
			same(t, "the branch", w.sh("git log -2 --format=%s; ls other slow"), "touch slow\ntouch other\nother\nslow")
		})
	}
}

// A workModel is what a task's work should be, without git: sets of file names.
type workModel struct {
	files map[string]bool
	// landings has the files of each landing that has not been undone.
	landings           [][]string
	ignored, discarded bool
}

func (m *workModel) landed() []string {
	return slices.Sorted(slices.Values(slices.Concat(m.landings...)))
}

func (m *workModel) unlanded() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.files)), func(f string) bool { return slices.Contains(m.landed(), f) })
}

func (m *workModel) review() task.Review {
	switch {
	case m.discarded:
		return task.Discarded
	case len(m.unlanded()) > 0, m.ignored && len(m.landings) == 0:
		return task.Pending
	case len(m.landings) > 0:
		return task.Merged
	}
	return task.NoReview
}

func (m *workModel) land(files []string) (lands bool) {
	if lands = !m.discarded && len(files) > 0; lands {
		m.landings = append(m.landings, files)
	}
	return lands
}

func TestReviewFollowsTheModelAndNoWorkIsLost(t *testing.T) {
	takesLong(t)
	t.Parallel()
	sequences := uint64(2)
	if *large {
		sequences = 150
	}
	const first = 5 // the first release fails on this seed and the next
	for seed := uint64(first); seed < first+sequences; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { followModel(t, rand.New(rand.NewPCG(seed, 1))) })
	}
}

// followModel takes one task through random steps.
func followModel(t *testing.T, random *rand.Rand) {
	w := newWorld(t)
	c := w.serve()
	id, m := c.work("true").TaskID, &workModel{files: map[string]bool{}}
	var taken []string
	expect := func(what string, got, want any) {
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("%s after %q: got %v, want %v", what, taken, got, want)
		}
	}
	turn := func(script string) {
		c.work(script, args{"continue_task": id})
		m.discarded = false
	}
	steps := map[string]func(){
		"turn": func() {
			a, b := fmt.Sprint("f", len(m.files), "a"), fmt.Sprint("f", len(m.files), "b")
			turn(fmt.Sprintf("echo %s >%[1]s; echo %s >%[2]s", a, b))
			m.files[a], m.files[b] = true, true
		},
		"turn with ignored output": func() { turn("echo output >run.log"); m.ignored = true },
		"question":                 func() { c.question(id, "ls") },
		"merge": func() {
			keep := args{"keep_worktree": random.IntN(2) == 0}
			expect("merged", c.merge(id, keep).Merged, m.land(m.unlanded()))
		},
		"partial merge": func() {
			if part := m.unlanded(); len(part) > 0 {
				expect("merged", c.merge(id, args{"paths": part[:1]}).Merged, m.land(part[:1]))
			}
		},
		"undo": func() {
			if expect("undone", c.merge(id, undo).Undone, len(m.landings) > 0); len(m.landings) > 0 {
				m.landings, m.discarded = m.landings[:len(m.landings)-1], false
			}
		},
		"discard": func() { c.discard(id); m.discarded = m.review() != task.Merged },
		"restore": func() { c.discard(id, restore); m.discarded = false },
		"gc": func() {
			if m.review() == task.Pending {
				w.age(id, 31)
			}
			w.sh("coppice gc; git gc -q --prune=now")
		},
	}
	// Each step comes at least once, and turns and merges more often.
	names := append(slices.Sorted(maps.Keys(steps)), "turn", "turn", "merge", "partial merge", "undo")
	random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	for _, name := range names {
		taken = append(taken, name)
		steps[name]()
		expect("the review", c.watch(id).Review, m.review())
	}
	expect("on the branch", strings.Fields(w.sh("git ls-files 'f*'; git status --short")), m.landed())
	want := slices.Sorted(maps.Keys(m.files))
	if m.ignored {
		want = append(want, "output")
	}
	folder := w.in(c.discard(id, restore).Path)
	expect("in the task's folder", strings.Fields(folder.sh("cat f* run.log 2>/dev/null || true")), want)
	expect("pending", c.diff(id).ChangesCount, len(m.unlanded()))
}
