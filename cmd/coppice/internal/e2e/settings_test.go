//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coppice/coppice/runner/task"
)

func TestABadSettingStopsStartUpByName(t *testing.T) {
	w := emptyWorld(t)
	for name, value := range map[string]string{"COPPICE_MAX_PARALLEL": "0", "COPPICE_BACKEND": "nobody"} {
		out := w.with(name + "=" + value).coppice("serve")
		if contains(t, name, out.stderr, name); out.code != 2 || out.stdout != "" {
			t.Errorf("%s: %+v", name, out)
		}
	}
	for config, want := range map[string]string{
		"\n\nmax_agents = 2":               `line 3: unknown key "max_agents"`,
		"[backends.x]\ntype = \"command\"": "backends.x: argv",
	} {
		w.write("config.toml", config)
		contains(t, config, w.with("COPPICE_CONFIG=config.toml").coppice("list").stderr, "config.toml", want)
	}
}

func TestStateInsideTheRepositoryStaysOutOfTheAudit(t *testing.T) {
	w := newWorld(t)
	for want, env := range map[string][]string{
		"repo/.agy":         {"AGY_MCP_STATE_DIR=.agy"},
		"repo/.state/tasks": {"COPPICE_HOME=.state"},
	} {
		r := cli[task.Result](w.with(env...), "run", "echo hi")
		same(t, "the stream's folder", filepath.Dir(r.StreamFile), filepath.Join(w.dir, want))
		same(t, "Coppice's own files in the audit", fmt.Sprint(r.FilesTouched, r.IgnoredTouched), "[] []")
		same(t, "seen without AGY_MCP_STATE_DIR", cli[task.Watch](w.with(env...).with("AGY_MCP_STATE_DIR="), "watch").File, r.StreamFile)
	}
	same(t, "AGY_MCP_CWD", w.with("AGY_MCP_CWD="+w.path("src")).serve().run("pwd").Response, w.path("src"))
}

func TestTheJailHolds(t *testing.T) {
	w := newWorld(t)
	w.sh("git clone -q . ../repo-sibling; ln -s ../repo-sibling door")
	outsider := w.serve().work("touch x", args{"cwd": "../repo-sibling"})
	c := w.with("AGY_MCP_ROOT=" + w.repo).serve()
	for _, path := range []string{"..", "door"} {
		for _, bad := range []args{{"cwd": path}, {"add_dirs": []string{path}}, {"context_files": []string{path + "/.gitignore"}}} {
			contains(t, fmt.Sprint(bad), c.refusal("general_task", bad, args{"prompt": "true"}), "outside AGY_MCP_ROOT")
		}
		contains(t, "list_tasks", c.refusal("list_tasks", args{"cwd": path}), "outside AGY_MCP_ROOT")
	}
	contains(t, "edit_scope", c.refusal("general_task", args{"prompt": "true", "edit_scope": []string{"door/src"}}), "outside AGY_MCP_ROOT")
	for _, tool := range []string{"watch_task", "diff_task", "merge_task", "discard_task"} {
		contains(t, tool, c.refusal(tool, args{"task_id": outsider.TaskID}), "outside AGY_MCP_ROOT")
	}
	same(t, "tasks in sight", len(c.list(args{"all": true})), 0)
	c.land(c.work("touch inside", args{"cwd": "src"}).TaskID)
}

func TestAutoApproveCanBeDenied(t *testing.T) {
	w, c := agyWorld(t, "AGY_MCP_DENY_AUTO_APPROVE=true")
	r := c.run("@insist seq 3", args{"auto_approve": true})
	ended(t, r, task.Error, task.Denied)
	same(t, "auto_approve_applied", r.AutoApproveApplied, false)
	contains(t, "warnings", lines(r.Warnings), "auto_approve was ignored")
	lacks(t, "resume_hint", r.ResumeHint, "allow_commands", "auto_approve")
	contains(t, "allow_commands", c.refusal("general_task", args{"prompt": "x", "allow_commands": []string{"sh"}}), "AGY_MCP_DENY_AUTO_APPROVE")

	w.configure(`allow_commands = ["seq"]`)
	ended(t, w.serve().run("@insist seq 3"), task.Success, task.Completed)
}

// age makes a task look untouched for some days.
func (w *world) age(id string, days int) {
	w.t.Helper()
	then := time.Now().AddDate(0, 0, -days)
	must(w.t, os.Chtimes(filepath.Join(w.state, "records", id, "record.json"), then, then))
}

func TestRetentionNeverTakesRunningOrUnmergedWork(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	ids := map[string]string{
		"in place": c.run("true").TaskID, "recent": c.run("true").TaskID, "idle": c.work("true").TaskID,
		"running": c.hold("", forever, isolated).TaskID, "pending": c.work("touch p").TaskID,
		"merged": c.work("touch m").TaskID, "merged, then edited": c.work("touch e").TaskID,
		"discarded": c.work("touch d").TaskID, "discarded long ago": c.work("touch l").TaskID,
	}
	c.land(ids["merged"])
	c.land(ids["merged, then edited"], args{"keep_worktree": true})
	w.write(c.watch(ids["merged, then edited"]).Worktree.Path+"/by-hand", "work\n")
	c.discard(ids["discarded"])
	c.discard(ids["discarded long ago"])
	for _, id := range ids {
		w.age(id, 400)
	}
	w.age(ids["recent"], 6)
	w.age(ids["discarded"], 29)
	w.sh("cd ../state/tasks; touch -t 202001010000 task_0badf00d.stream notes.txt")

	off := w.with("AGY_MCP_RETENTION_DAYS=0").serve()
	same(t, "tasks with retention off", len(off.list()), len(ids))
	sweeper := w.with("COPPICE_LOG=info").serve()
	eventually(t, "the sweep", func() bool { return strings.Contains(w.read(sweeper.log), "swept old tasks") })
	for name, id := range ids {
		gone := slices.Contains([]string{"in place", "idle", "merged", "discarded long ago"}, name)
		same(t, name+" is found", call[task.Watch](c, "watch_task", args{"task_id": id}).Found, !gone)
		traces := w.sh(fmt.Sprintf("git for-each-ref refs/coppice/%s; find ../state .git/worktrees -name '%[1]s*'", id))
		same(t, name+" left no trace", traces == "", gone)
	}
	same(t, "old strays", w.sh("ls ../state/tasks | grep -e notes -e 0badf00d"), "notes.txt")
	contains(t, "the edit by hand", c.diff(ids["merged, then edited"]).Patch, "+work")
}

func TestWorkThatWasInNoDiffKeepsItsTaskUntilADiscard(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.work("echo work >w; git add w; git commit -qm left; git reset -q --hard HEAD~; touch new").TaskID
	c.land(id)
	w.age(id, 400)
	w.coppice("gc")
	folder := w.in(c.discard(id, args{"restore": true}).Path)
	same(t, "what is still there", folder.sh("git for-each-ref --format='%(subject)' 'refs/heads/left-*'"), "left")
	c.discard(id)
	w.age(id, 400)
	same(t, "what gc did after a discard", cli[task.GC](w, "gc").Tasks[0].Action, task.GCExpired)
}

func TestMergedWorkThatNoBranchHasOutlivesItsTask(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	var stays []string
	for _, each := range []struct {
		strategy, then string
		stays          bool
	}{
		{"squash", "true", false}, {"squash", "git commit -q --amend -m reworded", false}, {"apply", "git add -A; git commit -qm mine", false},
		{"squash", "git reset -q --hard HEAD~", true}, {"apply", "git checkout -q .", true},
	} {
		id := c.work("echo $COPPICE_TASK_ID >>src/b.txt").TaskID
		c.land(id, args{"strategy": each.strategy})
		w.sh(each.then)
		w.age(id, 8)
		collected := cli[task.GC](w, "gc").Tasks[0]
		same(t, "after "+each.then, fmt.Sprint(collected.Action, strings.Contains(lines(collected.Notes), "stays at")), fmt.Sprint(task.GCExpired, each.stays))
		if each.stays {
			stays = append(stays, "refs/coppice/"+id+"/work")
		}
	}
	slices.Sort(stays)
	same(t, "the refs", w.sh("git for-each-ref --format='%(refname)' refs/coppice"), strings.Join(stays, "\n"))
}

func TestABranchThatIsGoneDoesNotHaveATasksDeletions(t *testing.T) {
	w := newWorld(t)
	w.sh("git switch -qc topic")
	c := w.serve()
	id := c.work("rm src/a.txt").TaskID
	c.land(id)
	w.sh("git switch -q main; git branch -qD topic")
	w.age(id, 8)
	same(t, "what gc did", cli[task.GC](w, "gc").Tasks[0].Action, task.GCExpired)
	same(t, "the refs", w.sh("git for-each-ref --format='%(refname)' refs/coppice"), "refs/coppice/"+id+"/work")
}
