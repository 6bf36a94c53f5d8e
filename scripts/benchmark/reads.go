package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/task"
)

// runScript runs a task whose agent is a shell script, and returns its id.
func runScript(s server, script string, background bool) string {
	req := task.Request{Prompt: script, Background: background, Settings: task.Settings{Backend: "sh"}}
	return call[task.Handle](s, "general_task", req).TaskID
}

// reads measures watching, waiting and listing, outside any repository.
func (b *bench) reads() {
	s := b.serve(get(os.MkdirTemp(b.dir, "no-git-")), *coppice, "serve")
	defer s.stop()
	measureLatency(s)
	measureTails(s)
	b.measureIdling(s)
	b.measureLists(s)
}

func measureLatency(s server) {
	id := runScript(s, "sleep 0.2; for i in $(seq 200); do date +%s%N; sleep 0.02; done", true)
	var delays series
	for cursor, finished := 0, false; !finished; {
		w := call[task.Watch](s, "watch_task", task.WatchRequest{TaskID: id, Cursor: &cursor, WaitMS: new(10_000)})
		for line := range strings.Lines(w.Content) {
			if written, err := strconv.ParseInt(strings.TrimSpace(line), 10, 64); err == nil {
				delays.add(time.Since(time.Unix(0, written)))
			}
		}
		cursor, finished = int(w.NextCursor), w.Finished
	}
	row("Agent's line to a waiting `watch_task`, p50", "ms", series{delays.quantile(0.5)},
		"a poll interval", series{200}, 0.025)
	row("The same, p99", "ms", series{delays.quantile(0.99)}, "a poll interval", series{200}, 0.125)
}

func measureTails(s server) {
	const script = "yes $(seq 50) | head -c %d; echo; echo end"
	ids := []string{runScript(s, fmt.Sprintf(script, 64<<20), false), runScript(s, fmt.Sprintf(script, 1<<20), false)}
	var tails [2]series
	for range 4 * *runs {
		for i, id := range ids {
			tails[i].time(func() { call[task.Watch](s, "watch_task", task.WatchRequest{TaskID: id}) })
		}
	}
	row("Tail of a 64 MiB transcript", "ms", tails[0], "a 1 MiB one", tails[1], 2)
}

// measureIdling measures 8 running tasks, 4 queued ones, and a server that waits for them.
func (b *bench) measureIdling(s server) {
	var ids []string
	for range 12 {
		ids = append(ids, runScript(s, "sleep 60", true))
	}
	time.Sleep(time.Second)
	var memory, busy, waited series
	for _, id := range ids {
		memory = append(memory, megabytes(b.findProcess("_supervise.*"+id), "Private_Dirty|Private_Clean"))
	}
	row("Private memory of a running task's supervisor", "MB", memory[:8], "the aim", series{10}, 1)
	row("The same, queued", "MB", memory[8:], "the aim", series{10}, 1)

	before := cpuTime(s.proc)
	waited.time(func() { call[task.Waited](s, "wait_tasks", task.WaitRequest{TaskIDs: ids, WaitMS: new(5000)}) })
	busy.add(cpuTime(s.proc) - before)
	row("CPU of a server that waits for 12 quiet tasks", "ms", busy, "the wait", waited, 0)
	call[task.Waited](s, "wait_tasks", task.WaitRequest{TaskIDs: ids, Cancel: true})
}

func cpuTime(proc string) (total time.Duration) {
	for _, thread := range get(filepath.Glob(proc + "/task/*/schedstat")) {
		total += get(time.ParseDuration(strings.Fields(string(get(os.ReadFile(thread))))[0] + "ns"))
	}
	return total
}

// copyTask copies the record and the index line of the newest task, since running thousands takes long.
func (b *bench) copyTask(id string, copies int) {
	record, index := b.read("state/records/"+id+"/record.json"), b.read("state/index")
	line, lines := index[strings.LastIndexByte(index, '\n'):], []string{index}
	for range copies {
		copyID := fmt.Sprintf("task_%08x", b.copies)
		b.copies++
		b.write("state/records/"+copyID+"/record.json", strings.ReplaceAll(record, id, copyID))
		lines = append(lines, strings.ReplaceAll(line, id, copyID))
	}
	b.write("state/index", strings.Join(lines, ""))
}

func (b *bench) measureLists(s server) {
	listWith := func(copies int) (times series) {
		b.copyTask(runScript(s, "true", false), copies)
		for range 4 * *runs {
			times.time(func() { call[task.List](s, "list_tasks", task.ListRequest{}) })
		}
		return times
	}
	few := listWith(100)
	row("First page of 10,000 tasks", "ms", listWith(9_900), "100 tasks", few, 3)
	b.waitUntilIdle()
	must(os.RemoveAll(b.dir + "/state"))
}
