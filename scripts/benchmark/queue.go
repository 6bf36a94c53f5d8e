package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/coppice/coppice/runner/task"
)

// slots is the default of max_parallel.
const slots = 8

// measureQueue measures a long queue at rest, and while it drains. The load rises in steps.
func measureQueue() {
	var few, many series
	for range min(3, *runs) {
		few.add(fillQueue(50).drain())
	}
	for _, size := range []int{128, 512} {
		q := fillQueue(size)
		q.measureRest()
		if each := q.drain(); size == 512 {
			many.add(each)
		}
	}
	row("Time for each task, draining 512", "ms", many, "draining 50", few, 1.3)
}

// A fullQueue has tasks that wait behind others, which hold every slot until gate is closed.
type fullQueue struct {
	*bench
	server server
	gate   *flock.Flock
	size   int
}

// fillQueue has a home and a repository of its own, so that each run starts alike.
func fillQueue(size int) fullQueue {
	b := newBench()
	s := b.serve(b.repository(0), *coppice, "serve")
	gate := flock.New(filepath.Join(b.dir, "gate"))
	must(gate.Lock())
	for i := range slots + size {
		req := task.Request{Prompt: "echo edited >>file-1", Worktree: true, Background: true}
		if req.Backend = "sh"; i < slots {
			req.Prompt = "flock -s ~/gate true; " + req.Prompt
		}
		call[task.Handle](s, "general_task", req)
	}
	time.Sleep(2 * time.Second)
	b.run(b.dir, "sync")
	return fullQueue{b, s, gate, size}
}

// measureRest adds up the CPU time of every supervisor and of a server that waits for them, once the wait has begun.
func (q fullQueue) measureRest() {
	const settle, window = 2 * time.Second, 10 * time.Second
	waited := make(chan task.Waited)
	go func() {
		limit := int((2*settle + window).Milliseconds())
		waited <- call[task.Waited](q.server, "wait_tasks", task.WaitRequest{WaitMS: &limit})
	}()
	processes := q.findProcesses("serve|_supervise")
	if len(processes) <= q.size {
		log.Panicf("only %d processes are left of %d queued tasks", len(processes), q.size)
	}
	total := func() (sum time.Duration) {
		for _, proc := range processes {
			sum += cpuTime(proc)
		}
		return sum
	}
	time.Sleep(settle)
	var busy, passed series
	before := total()
	passed.time(func() { time.Sleep(window) })
	busy.add(total() - before)
	<-waited
	row(fmt.Sprintf("CPU of %d queued tasks and a server that waits", q.size), "ms", busy, "one core", passed, 0.02)
}

// drain returns the time for each task.
func (q fullQueue) drain() time.Duration {
	defer q.close()
	defer q.server.stop()
	began := time.Now()
	must(q.gate.Close())
	call[task.Waited](q.server, "wait_tasks", task.WaitRequest{})
	each := time.Since(began) / time.Duration(slots+q.size)
	for _, record := range get(filepath.Glob(q.dir + "/state/records/*/record.json")) {
		if stored := string(get(os.ReadFile(record))); !strings.Contains(stored, `"finished_reason":"completed"`) {
			log.Panicf("a task did not complete: %s", stored)
		}
	}
	return each
}
