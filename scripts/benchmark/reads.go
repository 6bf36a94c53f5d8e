package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/task"
)

func script(text string, background bool) task.Request {
	return task.Request{Prompt: text, Background: background, Settings: task.Settings{Backend: "sh"}}
}

func (b *bench) reads() {
	dir := filepath.Join(b.dir, "no-git")
	must(os.Mkdir(dir, 0o700))
	s := b.ours(dir)
	defer s.stop()
	b.latency(s)
	b.tails(s)
	b.idling(s)
	b.lists(s)
}

func (b *bench) latency(s server) {
	id := call[task.Handle](s, "general_task", script("sleep 0.2; for i in $(seq 200); do date +%s%N; sleep 0.02; done", true)).TaskID
	var delays, poll series
	for cursor, finished := 0, false; !finished; {
		w := call[task.Watch](s, "watch_task", task.WatchRequest{TaskID: id, Cursor: &cursor, WaitMS: new(10_000)})
		for line := range strings.Lines(w.Content) {
			if written, err := strconv.ParseInt(strings.TrimSpace(line), 10, 64); err == nil {
				delays.add(time.Since(time.Unix(0, written)))
			}
		}
		cursor, finished = int(w.NextCursor), w.Finished
	}
	poll.add(200 * time.Millisecond)
	row("Agent's line to a waiting `watch_task`, p50", series{"ms", []float64{delays.quantile(0.5)}}, "a poll interval", poll, 0.025)
	row("The same, p99", series{"ms", []float64{delays.quantile(0.99)}}, "a poll interval", poll, 0.125)
}

func (b *bench) tails(s server) {
	var tails [2]series
	var ids [2]string
	for i, size := range []int{64 << 20, 1 << 20} {
		ids[i] = call[task.Result](s, "general_task", script(fmt.Sprintf("yes $(seq 50) | head -c %d; echo; echo end", size), false)).TaskID
	}
	for range 4 * *runs {
		for i, id := range ids {
			tails[i].time(func() { call[task.Watch](s, "watch_task", task.WatchRequest{TaskID: id}) })
		}
	}
	row("Tail of a 64 MiB transcript", tails[0], "a 1 MiB one", tails[1], 2)
}

// idling measures 8 running tasks, 4 queued ones, and a server that waits for them.
func (b *bench) idling(s server) {
	var ids []string
	for range 12 {
		ids = append(ids, call[task.Handle](s, "general_task", script("sleep 60", true)).TaskID)
	}
	time.Sleep(time.Second)
	running, queued, aim := series{unit: "MB"}, series{unit: "MB"}, series{"MB", []float64{10}}
	for _, pid := range b.processes("_supervise") {
		into := &running
		if cmdline, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); slices.ContainsFunc(ids[8:], func(id string) bool { return strings.Contains(string(cmdline), id) }) {
			into = &queued
		}
		into.values = append(into.values, megabytes(pid, "Private_Dirty|Private_Clean"))
	}
	row("Private memory of a running task's supervisor", running, "the aim", aim, 1)
	row("The same, queued", queued, "the aim", aim, 1)

	var busy, waited series
	before := cpuTime(s.cmd.Process.Pid)
	waited.time(func() { call[task.Waited](s, "wait_tasks", task.WaitRequest{TaskIDs: ids, WaitMS: new(5000)}) })
	busy.add(cpuTime(s.cmd.Process.Pid) - before)
	row("CPU of a server that waits for 12 quiet tasks", busy, "the wait", waited, 0)
	call[task.Waited](s, "wait_tasks", task.WaitRequest{TaskIDs: ids, Cancel: true})
}

func cpuTime(pid int) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, thread := range threads {
		var nanoseconds int64
		text, _ := os.ReadFile(thread)
		_, _ = fmt.Sscan(string(text), &nanoseconds)
		total += time.Duration(nanoseconds)
	}
	return total
}

// lists copies one real task's record and index line, since running 10,000 takes long.
func (b *bench) lists(s server) {
	id := call[task.Result](s, "general_task", script("true", false)).TaskID
	record, err := os.ReadFile(b.dir + "/state/records/" + id + "/record.json")
	must(err)
	index, err := os.ReadFile(b.dir + "/state/index")
	must(err)
	line := string(index[strings.LastIndexByte(string(index), '\n'):])
	var pages [2]series
	copies := 0
	for i, count := range []int{100, 10_000} {
		for ; copies < count; copies++ {
			twin := fmt.Sprintf("task_%08x", copies)
			must(os.MkdirAll(b.dir+"/state/records/"+twin, 0o700))
			must(os.WriteFile(b.dir+"/state/records/"+twin+"/record.json", []byte(strings.ReplaceAll(string(record), id, twin)), 0o600))
			index = append(index, strings.ReplaceAll(line, id, twin)...)
		}
		must(os.WriteFile(b.dir+"/state/index", index, 0o600))
		for range 4 * *runs {
			pages[i].time(func() { call[task.List](s, "list_tasks", task.ListRequest{}) })
		}
	}
	row("First page of 10,000 tasks", pages[1], "100 tasks", pages[0], 3)
	b.rest()
	must(os.RemoveAll(b.dir + "/state"))
}
