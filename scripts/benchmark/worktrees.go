package main

import (
	"errors"
	"fmt"
	"os"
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
	if !strings.Contains(call[task.Diff](s, "diff_task", task.DiffRequest{Ref: task.Ref{TaskID: id}}).Patch, "+edited") {
		must(errors.New("our diff lacks the edit"))
	}
	discard(s, id)
}

type peerCall struct {
	Action     string `json:"action"`
	Task       string `json:"task,omitempty"`
	WorkingDir string `json:"workingDir,omitempty"`
	TaskID     string `json:"taskId,omitempty"`
	Cleanup    bool   `json:"cleanup,omitempty"`
}

// delegateToPeer polls with no pause, since the peer has no way to wait.
func delegateToPeer(s server) {
	type reply struct {
		TaskID string `json:"taskId"`
		State  string `json:"state"`
		Diff   string `json:"diff"`
	}
	const tool = "delegate-antigravity"
	id := call[reply](s, tool, peerCall{Action: "start", Task: "Edit.", WorkingDir: s.cmd.Dir}).TaskID
	for state := "running"; state == "running"; {
		state = call[reply](s, tool, peerCall{Action: "status", TaskID: id}).State
	}
	if !strings.Contains(call[reply](s, tool, peerCall{Action: "collect", TaskID: id, Cleanup: true}).Diff, "+edited") {
		must(errors.New("the peer's diff lacks the edit"))
	}
}

func (b *bench) small() {
	repo := b.repository(0)
	var ours, theirs, ourStart, theirStart series
	ourMemory, theirMemory := series{unit: "MB"}, series{unit: "MB"}
	for range 2 * *runs {
		var us, them server
		ourStart.time(func() { us = b.ours(repo) })
		theirStart.time(func() { them = b.theirs(repo) })
		ourMemory.values = append(ourMemory.values, megabytes(us.cmd.Process.Pid, "Rss"))
		theirMemory.values = append(theirMemory.values, megabytes(them.cmd.Process.Pid, "Rss"))
		ours.time(func() { delegate(us) })
		theirs.time(func() { delegateToPeer(them) })
		us.stop()
		them.stop()
	}
	row("Whole delegation, 20 files", ours, "the peer", theirs, 1.5)
	row("Spawn to `initialize`", ourStart, "the peer", theirStart, 0.15)
	row("Idle memory (RSS)", ourMemory, "the peer", theirMemory, 0.35)
}

func (b *bench) medium() {
	repo := b.repository(1)
	b.starts(repo, "11k", *runs, 0.2, 4)
	us, them := b.ours(repo), b.theirs(repo)
	defer us.stop()
	defer them.stop()
	for _, atOnce := range []bool{false, true} {
		var ours, theirs series
		for range min(*runs, 3) {
			b.run(repo, *coppice, "warm", "8")
			b.rest()
			ours.time(func() { eight(atOnce, func() { delegate(us) }) })
			b.rest()
			theirs.time(func() { eight(atOnce, func() { delegateToPeer(them) }) })
		}
		row("Whole delegation, 11k, 8 "+map[bool]string{false: "in a row", true: "at once"}[atOnce], ours, "the peer", theirs, 0.25)
	}
}

func eight(atOnce bool, work func()) {
	var all sync.WaitGroup
	for range 8 {
		if all.Go(work); !atOnce {
			all.Wait()
		}
	}
	all.Wait()
}

func (b *bench) large() { b.starts(b.repository(9), "100k", min(*runs, 3), 0.1, 3) }

func (b *bench) starts(repo, size string, runs int, warmAim, resultAim float64) {
	var add, remove, status, cold, warm, dirty, result, discarding series
	start := func(s server, into *series) string {
		b.rest()
		began := time.Now()
		r := call[task.Result](s, "general_task", delegation)
		ended := time.Now()
		if into.add(b.noted("started").Sub(began)); into == &warm {
			result.add(ended.Sub(b.noted("exited")))
		}
		if r.FilesTouchedCount != 2 {
			must(fmt.Errorf("the audit says %q", r.FilesTouched))
		}
		return r.TaskID
	}
	b.configure("pool_size = 0")
	poolless := b.ours(repo)
	defer poolless.stop()
	for range runs {
		b.rest()
		add.time(func() { b.run(repo, "git", "worktree", "add", "-q", "--detach", "../baseline") })
		remove.time(func() { b.run(repo, "git", "worktree", "remove", "--force", "../baseline") })
		discard(poolless, start(poolless, &cold))
	}
	b.configure("")
	pooled := b.ours(repo)
	defer pooled.stop()
	b.run(repo, *coppice, "warm", "3")
	for range runs {
		id := start(pooled, &warm)
		b.rest()
		status.time(func() { b.run(repo, "git", "status", "--porcelain", "-uall") })
		discarding.time(func() { discard(pooled, id) })

		must(os.WriteFile(repo+"/file-2", fmt.Append(nil, time.Now()), 0o644))
		discard(pooled, start(pooled, &dirty))
		b.run(repo, "sh", "-ec", "git checkout -q file-2; sleep 1; git update-index --refresh")
	}
	const adding = "`git worktree add`"
	row("Call to agent start, warm, "+size, warm, adding, add, warmAim)
	row("The same from a dirty checkout, "+size, dirty, adding, add, 0)
	row("The same, cold, "+size, cold, adding, add, 1.2)
	row("Agent exit to result, "+size, result, "`git status`", status, resultAim)
	row("`discard_task`, "+size, discarding, "`git worktree remove`", remove, map[string]float64{"11k": 0.1}[size])
	b.rest()
}
