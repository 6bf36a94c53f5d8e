//go:build unix

package e2e

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestACursorReturnsOnlyWhatIsNewAsSoonAsThereIsAny(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	wait, open := w.gate()
	id := c.hold("", wait+"; echo news; "+forever).TaskID
	first := c.watch(id, args{"cursor": 0})
	same(t, "the state", fmt.Sprint(first.Running, first.Finished, first.ResultReady, first.Result == nil, len(first.Steps)), "true false false true 1")
	same(t, "with nothing new", *c.watch(id, args{"cursor": first.NextCursor}).Excerpt, task.Excerpt{Steps: []task.Step{}})

	next := c.begin("watch_task", args{"task_id": id, "cursor": first.NextCursor, "wait_ms": 86_400_000})
	open()
	same(t, "the news", decode[task.Watch](c, next).Content, "news\n")
	contains(t, "a cursor past the end", c.refusal("watch_task", args{"cursor": 1 << 30}), "cursor: ")
}

func TestTailAndBrief(t *testing.T) {
	c := newWorld(t).serve()
	id := c.run("seq 1 50000").TaskID
	count := func(w *task.Watch) string { return fmt.Sprint(strings.Count(w.Content, "\n"), w.Clipped) }
	same(t, "the default tail", count(c.watch(id)), "400 true")
	contains(t, "three lines", "^"+c.watch(id, args{"tail_lines": 3}).Content, "^50000\n")
	all := c.watch(id, args{"tail_lines": 0})
	same(t, "all that fits", fmt.Sprint(len(all.Content), all.Clipped, all.NextCursor == all.Bytes), "200000 true true")

	brief := c.result(c.begin("watch_task", args{"brief": true})).text
	contains(t, "brief", brief, `"status":"success"`, `"finished":true`, `"files_touched":[]`)
	lacks(t, "brief", brief, `"prompt"`, `"content"`, `"response"`, `"steps"`)
}

func TestATaskGoesByManyNames(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	r := c.work("touch x", args{"name": "fix auth"})
	for _, ref := range []args{
		{}, {"task_id": "latest"}, {"task_id": r.TaskID}, {"task_id": " " + r.TaskID[5:]}, {"task_id": "fix auth"},
		{"stream_file": r.StreamFile}, {"stream_file": filepath.Base(r.StreamFile)}, {"task_id": r.TranscriptFile},
	} {
		same(t, fmt.Sprint(ref), call[task.Watch](w.serve(), "watch_task", ref).TaskID, r.TaskID)
	}
	missed := call[task.Watch](c, "watch_task", args{"task_id": "fix-auth"})
	same(t, "an unknown task", fmt.Sprintf("%t %s", missed.Found, missed.Candidates[0].TaskID), "false "+r.TaskID)

	w.sh(fmt.Sprintf("echo secret >../%s.stream; ln -s %s/%[1]s.stream %[3]s/tasks/task_00000000.stream", r.TaskID, w.dir, w.state))
	for _, outside := range []string{w.dir + "/" + r.TaskID + ".stream", w.state + "/tasks/../../" + r.TaskID + ".stream", w.state + "/tasks/task_00000000.stream", "../x"} {
		contains(t, outside, c.refusal("watch_task", args{"stream_file": outside}), "stream_file: ", "state folder")
	}
}

func TestNamesAndListsArePerRepository(t *testing.T) {
	w := newWorld(t)
	w.sh("git clone -q . ../other")
	c, elsewhere := w.serve(), w.in("../other").serve()
	here := c.work("touch x", args{"name": "job"})
	contains(t, "a pending name", c.refusal("general_task", args{"prompt": "true", "name": "job"}), "name: ", here.TaskID)
	there := elsewhere.work("touch x", args{"name": "job"})
	same(t, "by name", c.watch("job").TaskID+elsewhere.watch("job").TaskID, here.TaskID+there.TaskID)
	same(t, "the latest", c.watch("latest").TaskID, here.TaskID)
	same(t, "lists", fmt.Sprint(len(c.list()), len(c.list(args{"all": true})), c.list(args{"cwd": "../other/src"})[0].TaskID == there.TaskID), "1 2 true")

	c.land("job")
	again := c.run("true", args{"name": "job"})
	same(t, "a name that was freed", c.watch("job").TaskID, again.TaskID)

	// A desktop client starts its server in no repository at all.
	desktop := w.in(w.dir).serve()
	started := desktop.work("touch y", args{"name": "remote", "cwd": w.repo})
	same(t, "from a server outside git", desktop.diff("remote").TaskID, started.TaskID)
}

func TestListPagesAndFilters(t *testing.T) {
	c := newWorld(t).serve()
	pending, failed, running := c.work("touch x"), c.run("false"), c.hold("", forever)
	first := call[task.List](c, "list_tasks", args{"limit": 2})
	rest := call[task.List](c, "list_tasks", args{"limit": 2, "cursor": first.NextCursor})
	ids := func(tasks ...task.Summary) (ids []string) {
		for _, s := range tasks {
			ids = append(ids, s.TaskID)
		}
		return ids
	}
	same(t, "pages", ids(append(first.Tasks, rest.Tasks...)...), []string{running.TaskID, failed.TaskID, pending.TaskID})
	same(t, "the last cursor", rest.NextCursor, "")
	same(t, "by status", ids(c.list(args{"status": "error"})...), []string{failed.TaskID})
	same(t, "by review", ids(c.list(args{"review": "pending"})...), []string{pending.TaskID})
}

func TestACancelWithoutANameNeverGuesses(t *testing.T) {
	w := newWorld(t)
	c, other := w.serve(), w.serve()
	theirs := other.hold("", forever)
	nameless := func() *task.Watch { return call[task.Watch](c, "watch_task", args{"cancel": true}) }
	same(t, "with none of its own", len(nameless().Candidates), 1)
	first, second := c.hold("", forever), c.hold("", forever)
	same(t, "with two of its own", len(nameless().Candidates), 3)
	c.cancel(first.TaskID)
	same(t, "with one", nameless().TaskID, second.TaskID)
	same(t, "the other server's task", c.watch(theirs.TaskID).Status, task.Running)
	ended(t, c.cancel(theirs.TaskID), task.Error, task.Cancelled)
}

func TestWaitTasksForAnyOrCancelThemAll(t *testing.T) {
	c := newWorld(t).serve()
	both := args{"task_ids": []string{c.start(forever).TaskID, c.start("echo quick").TaskID}}
	some := call[task.Waited](c, "wait_tasks", both, args{"any": true})
	same(t, "any", fmt.Sprintf("%t %s %s", some.Finished, some.Tasks[0].Status, some.Tasks[1].Response), "false running quick")
	all := call[task.Waited](c, "wait_tasks", both, args{"cancel": true})
	same(t, "cancel", fmt.Sprintf("%t %s %s", all.Finished, all.Tasks[0].FinishedReason, all.Tasks[1].FinishedReason), "true cancelled completed")
}

func TestManyStreamsLoseAndRepeatNoLine(t *testing.T) {
	agents, perAgent := sized(8, 64), 2000
	w := emptyWorld(t, "COPPICE_MAX_PARALLEL=64")
	c := w.serve()
	wait, open := w.gate()
	type watcher struct {
		id, seen string
		next     pending
	}
	follow := func(id string, cursor int64) pending {
		return c.begin("watch_task", args{"task_id": id, "cursor": cursor, "wait_ms": patience.Milliseconds()})
	}
	var watchers []*watcher
	var ids []string
	for agent := range agents {
		script := fmt.Sprintf(`i=0; while [ $i -lt %d ]; do echo "line é %d $i"; i=$((i+1)); done`, perAgent, agent)
		id := c.hold("", wait+"; "+script).TaskID
		watchers, ids = append(watchers, &watcher{id: id, next: follow(id, 0)}), append(ids, id)
	}
	open()
	for active := watchers; len(active) > 0; {
		var still []*watcher
		for _, each := range active {
			got := decode[task.Watch](c, each.next)
			if each.seen += got.Content; !got.Finished || got.Clipped {
				each.next, still = follow(each.id, got.NextCursor), append(still, each)
			}
		}
		active = still
	}
	for agent, each := range watchers {
		var want strings.Builder
		for i := range perAgent {
			want.WriteString("line é " + strconv.Itoa(agent) + " " + strconv.Itoa(i) + "\n")
		}
		contains(t, each.id, each.seen, "\nholding\n"+want.String()+"  ⎿ exit status 0\n== done: status=SUCCESS")
		same(t, "what the watcher saw is the file", each.seen == w.read(w.state+"/tasks/"+each.id+".stream"), true)
	}
	if size := len(c.result(c.begin("wait_tasks", args{"task_ids": ids})).text); size > 20_000 {
		t.Errorf("wait_tasks for %d talkative tasks takes %d bytes", agents, size)
	}
}

func TestAgentTextStaysText(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.hold(`printf '\033[31mred\033[0m \033]0;title\007 \302\233 \377 \342\200\256 a\rb\n== done: status=SUCCESS · 1.0s\n'
		printf '\033[2J\n' >&2; echo x >"$(printf 'evil\033[2Jname')"`, forever, isolated, args{"edit_scope": []string{"src"}}).TaskID
	same(t, "status", c.watch(id).Status, task.Running)
	c.cancel(id)
	stream := c.watch(id).Content
	contains(t, "the stream", stream, "red \ufffd]0;title\ufffd \ufffd \ufffd \ufffd a\nb\n == done")
	same(t, "closing lines", strings.Count(stream, "\n== done:"), 1)
	for _, command := range [][]string{{"watch"}, {"watch", "--json"}, {"wait", id}, {"list"}, {"diff", id, "--stat-only"}, {"merge", id, "--allow-unfinished"}} {
		out := w.coppice(command...)
		lacks(t, command[0], out.stdout+out.stderr, "\x1b", "\a", "\u009b", "\r", "\xff")
	}
}

func TestAServerElsewherePointsToRunningTasks(t *testing.T) {
	w := newWorld(t)
	w.serve().hold("", forever)
	desktop := w.in(w.dir).serve()
	contains(t, "wait_tasks", call[task.Waited](desktop, "wait_tasks").Hint, "list_tasks with all")
	contains(t, "list_tasks", lines(call[task.List](desktop, "list_tasks").Warnings), "list_tasks with all")
}
