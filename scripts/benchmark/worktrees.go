package main

import (
	"log"
	"strings"
	"sync"
	"time"

	"github.com/coppice/coppice/runner/task"
)

var delegation = task.Request{Prompt: "Edit.", Worktree: true}

func discard(s server, id string) {
	call[task.Discard](s, "discard_task", task.DiscardRequest{Ref: task.Ref{TaskID: id}})
}

// delegate is one whole delegation: start, result, diff and clean-up.
func delegate(s server) {
	id := call[task.Result](s, "general_task", delegation).TaskID
	mustHaveEdit(call[task.Diff](s, "diff_task", task.DiffRequest{TaskID: id}).Patch)
	discard(s, id)
}

func mustHaveEdit(patch string) {
	if !strings.Contains(patch, "+edited") {
		log.Panicf("this patch lacks the agent's edit: %q", patch)
	}
}

// A peerMessage has the fields of both a call to the peer and its reply.
type peerMessage struct {
	Action     string `json:"action"`
	Task       string `json:"task,omitempty"`
	WorkingDir string `json:"workingDir,omitempty"`
	TaskID     string `json:"taskId,omitempty"`
	Cleanup    bool   `json:"cleanup,omitempty"`
	State      string `json:"state,omitempty"`
	Diff       string `json:"diff,omitempty"`
}

// delegateToPeer polls with no pause, since the peer has no way to wait.
func delegateToPeer(s server) {
	const tool = "delegate-antigravity"
	id := call[peerMessage](s, tool, peerMessage{Action: "start", Task: "Edit.", WorkingDir: s.dir}).TaskID
	for state := "running"; state == "running"; {
		state = call[peerMessage](s, tool, peerMessage{Action: "status", TaskID: id}).State
	}
	mustHaveEdit(call[peerMessage](s, tool, peerMessage{Action: "collect", TaskID: id, Cleanup: true}).Diff)
}

func (b *bench) small() {
	repo := b.repository(0)
	var ours, theirs, ourStart, theirStart, ourMemory, theirMemory series
	for range 2 * *runs {
		var us, them server
		ourStart.time(func() { us = b.serve(repo, *coppice, "serve") })
		theirStart.time(func() { them = b.serve(repo, "node", *peer) })
		ourMemory = append(ourMemory, megabytes(us.proc, "Rss"))
		theirMemory = append(theirMemory, megabytes(them.proc, "Rss"))
		ours.time(func() { delegate(us) })
		theirs.time(func() { delegateToPeer(them) })
		us.stop()
		them.stop()
	}
	row("Whole delegation, 20 files", "ms", ours, "the peer", theirs, 1.2)
	row("Spawn to `initialize`", "ms", ourStart, "the peer", theirStart, 0.15)
	row("Idle memory (RSS)", "MB", ourMemory, "the peer", theirMemory, 0.35)
}

func (b *bench) medium() {
	repo := b.repository(1)
	b.measureWorktrees(repo, "11k", *runs, aims{warm: 0.1, dirty: 0.13, result: 1.5, discard: 0.12})
	us, them := b.serve(repo, *coppice, "serve"), b.serve(repo, "node", *peer)
	defer us.stop()
	defer them.stop()
	for _, how := range []string{"in a row", "at once"} {
		aim := map[string]float64{"in a row": 0.15, "at once": 0.25}[how]
		var ours, theirs series
		for range min(*runs, 3) {
			b.run(repo, *coppice, "warm", "8")
			b.waitUntilIdle()
			ours.add(timeEight(how == "at once", delegate, us))
			b.waitUntilIdle()
			theirs.add(timeEight(how == "at once", delegateToPeer, them))
		}
		row("Whole delegation, 11k, 8 "+how, "ms", ours, "the peer", theirs, aim)
	}
}

func timeEight(atOnce bool, work func(server), s server) time.Duration {
	var all sync.WaitGroup
	began := time.Now()
	for range 8 {
		all.Go(func() { work(s) })
		if !atOnce {
			all.Wait()
		}
	}
	all.Wait()
	return time.Since(began)
}

func (b *bench) large() {
	b.measureWorktrees(b.repository(9), "100k", min(*runs, 3), aims{warm: 0.06, dirty: 0.08, result: 1.1, discard: 0.05})
}

// aims are those that differ with the repository's size.
type aims struct{ warm, dirty, result, discard float64 }

func (b *bench) measureWorktrees(repo, size string, runs int, aim aims) {
	var add, remove, status, cold, warm, dirty, result, discarding series
	// run adds the time until the agent starts to toStart, and the time after it exits to fromExit.
	run := func(s server, toStart, fromExit *series) string {
		b.waitUntilIdle()
		began := time.Now()
		r := call[task.Result](s, "general_task", delegation)
		fromExit.add(time.Since(b.agentTime("exited")))
		toStart.add(b.agentTime("started").Sub(began))
		if r.FilesTouchedCount != 2 {
			log.Panicf("the audit says %q", r.FilesTouched)
		}
		return r.TaskID
	}
	b.configure("pool_size = 0")
	poolless := b.serve(repo, *coppice, "serve")
	defer poolless.stop()
	for range runs {
		b.waitUntilIdle()
		add.time(func() { b.run(repo, "git", "worktree", "add", "-q", "--detach", "../baseline") })
		remove.time(func() { b.run(repo, "git", "worktree", "remove", "--force", "../baseline") })
		discard(poolless, run(poolless, &cold, new(series)))
	}
	b.configure("")
	pooled := b.serve(repo, *coppice, "serve")
	defer pooled.stop()
	b.run(repo, *coppice, "warm", "3")
	for range runs {
		id := run(pooled, &warm, &result)
		b.waitUntilIdle()
		status.time(func() { b.run(repo, "git", "status", "--porcelain", "-uall") })
		discarding.time(func() { discard(pooled, id) })

		b.run(repo, "sh", "-ec", "date +%s%N >file-2")
		discard(pooled, run(pooled, &dirty, new(series)))
		b.run(repo, "sh", "-ec", "git checkout -q file-2; sleep 1; git update-index --refresh")
	}
	const adding = "`git worktree add`"
	row("Call to agent start, warm, "+size, "ms", warm, adding, add, aim.warm)
	row("The same from a dirty checkout, "+size, "ms", dirty, adding, add, aim.dirty)
	row("The same, cold, "+size, "ms", cold, adding, add, 1)
	row("Agent exit to result, "+size, "ms", result, "`git status`", status, aim.result)
	row("`discard_task`, "+size, "ms", discarding, "`git worktree remove`", remove, aim.discard)
	b.waitUntilIdle()
}
