//go:build linux

package e2e

import (
	"fmt"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestChecksOnSeveralTasksAreConfinedIfOneOfThemWas(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.withRemote()
	c := w.serve()
	c.needsConfinement()
	batch := args{"batch_id": call[task.Waited](c, "batch_tasks", args{"backend": "sh", "tasks": []args{
		{"name": "a", "prompt": "touch a", "confine": true, "verify": "! touch ~/escaped"}, {"name": "b", "prompt": "touch b"},
	}}).BatchID}
	p := call[task.Published](c, "publish_task", batch)
	same(t, "the push", fmt.Sprint(p.Error, p.Pushed, len(p.Checks)), "true 1")
	m := call[task.Merge](c, "merge_task", batch, args{"verify_together": true})
	same(t, "the merge", fmt.Sprint(m.Error, m.Merged, *m.ChecksRun), "true 1")
	same(t, "a check escaped", w.has("../escaped"), false)
}

func TestChecksOnSeveralTasksGetTheTightestConfinement(t *testing.T) {
	takesLong(t)
	type loosening struct {
		tightOpens []string
		later      args
	}
	loosenings := map[string]loosening{
		"is freed":            {[]string{}, args{"confine": false}},
		"gains a folder":      {[]string{}, args{"add_dirs": []string{"../open"}}},
		"gains fewer folders": {[]string{"../one", "../two"}, args{"add_dirs": []string{"../open"}}},
	}
	for tight, loose := range map[string]string{"a": "b", "b": "a"} {
		for how, change := range loosenings {
			t.Run(loose+" "+how, func(t *testing.T) {
				w := newWorld(t)
				w.withRemote()
				w.sh("mkdir ../open ../one ../two")
				c := w.serve()
				c.needsConfinement()
				tasks := map[string]args{}
				for _, name := range []string{"a", "b"} {
					tasks[name] = args{"name": name, "prompt": "touch " + name, "confine": true}
				}
				tasks[tight]["verify"], tasks[tight]["add_dirs"] = "! touch ~/open/escaped", change.tightOpens
				plan := args{"backend": "sh", "tasks": []args{tasks["a"], tasks["b"]}}
				batch := args{"batch_id": call[task.Waited](c, "batch_tasks", plan).BatchID}
				c.work("touch more", next(loose), change.later)

				p := call[task.Published](c, "publish_task", batch)
				same(t, "the push", fmt.Sprint(p.Error, p.Pushed, len(p.Checks)), "true 1")
				m := call[task.Merge](c, "merge_task", batch, args{"verify_together": true})
				same(t, "the merge", fmt.Sprint(m.Error, m.Merged, *m.ChecksRun), "true 1")
				same(t, "a check escaped", w.has("../open/escaped"), false)
			})
		}
	}
}

// stackOnAConfinedTask returns a batch whose first task is confined, and has given the repository's script new text.
func stackOnAConfinedTask(w *world, c *client, script string) (batch args) {
	c.needsConfinement()
	w.write("../script", script)
	w.write(".coppice.toml", "setup = 'sh script setup'\nteardown = 'sh script teardown'\n")
	w.sh("touch script; git add -A; git commit -qm setup; coppice trust")
	return args{"batch_id": call[task.Waited](c, "batch_tasks", args{"backend": "sh", "tasks": []args{
		{"name": "a", "prompt": "cp ~/script script", "confine": true}, {"name": "b", "prompt": "touch b"},
	}}).BatchID}
}

func TestSetupForAHookIsConfinedAboveAConfinedTask(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	batch := stackOnAConfinedTask(w, c, "! touch ~/escaped")
	w.withRemote()
	w.hook(".git/hooks/pre-commit", "true")
	p := call[task.Published](c, "publish_task", batch)
	same(t, "the push", fmt.Sprint(p.Error, p.Pushed), "true")
	m := call[task.Merge](c, "merge_task", batch, args{"verify_together": true})
	same(t, "the merge", fmt.Sprint(m.Error, m.Merged), "true")
	same(t, "setup escaped", w.has("../escaped"), false)
}

func TestTeardownAfterAKilledCheckOfSeveralTasksIsConfined(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	batch := stackOnAConfinedTask(w, c, `[ $1 = setup ] || { touch ~/escaped; echo ran >~/open/teardown; }`)
	w.sh("mkdir ../open; mkfifo ../open/begun")
	c.work("true", next("a"), args{"add_dirs": []string{"../open"}})
	w.sh("rm -f ../open/teardown")
	merge := w.command("coppice", "merge", "--batch", batch["batch_id"].(string), "--verify-together",
		"--verify", "echo >~/open/begun; exec "+forever)
	must(t, merge.Start())
	w.read("../open/begun")
	_, _ = merge.Process.Kill(), merge.Wait()
	w.killJob(c.diff("b").TaskID)
	w.coppice("gc")
	same(t, "teardown ran, and escaped", fmt.Sprint(w.has("../open/teardown"), w.has("../escaped")), "true false")
}
