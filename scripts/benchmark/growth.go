package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/task"
)

// growth measures what must not grow with the size of a diff, of a plan, or of the list of tasks.
func (b *bench) growth() {
	b.measureLargeDiffs()
	b.measureLargePlans()
	b.measureManyTasks()
}

// runInWorktree runs a task whose agent is a shell script.
func (b *bench) runInWorktree(repo, name, script string) {
	b.run(repo, *coppice, "run", "--worktree", "--backend", "sh", "--name", name, script)
}

func (b *bench) measureLargeDiffs() {
	repo, aim := b.repository(0), series{100}
	measure := func(what string, work func()) {
		b.waitUntilIdle()
		row(what, "MB", series{b.peakMemory(work)}, "the aim", aim, 1)
	}
	measure("Memory, git's too, of a turn that writes one 300 MB file", func() {
		b.runInWorktree(repo, "file", "head -c 225000000 /dev/urandom | base64 >large")
	})
	measure("The same, of its `diff --stat-only`", func() { b.run(repo, *coppice, "diff", "file", "--stat-only") })
	measure("The same, of its merge's dry run", func() {
		b.run(repo, *coppice, "merge", "file", "--dry-run", "--allow-files", "large")
	})
	b.runInWorktree(repo, "many", "for i in $(seq 100); do seq -f \"$i %092.0f\" 10000 >new-$i; done")
	b.runInWorktree(repo, "line", "head -c 97000000 /dev/zero | tr '\\0' x >one-line")
	for _, diff := range [][2]string{{"many", "a 97 MB diff of 100 files"}, {"line", "a diff of one 97 MB line"}} {
		measure("The same, of two pages of "+diff[1], func() {
			s := b.serve(repo, *coppice, "serve")
			defer s.stop()
			page := call[task.Diff](s, "diff_task", map[string]any{"task_id": diff[0]})
			call[task.Diff](s, "diff_task", map[string]any{"task_id": diff[0], "cursor": page.NextCursor})
		})
		measure("The same, of all of it from `diff --json`", func() {
			must(b.command(repo, *coppice, "diff", diff[0], "--json").Run())
		})
	}
}

// peakMemory returns the most megabytes that the bench's processes had resident together during work. It takes
// samples, and counts a program's own pages for each process that runs it.
func (b *bench) peakMemory(work func()) (peak float64) {
	resident := regexp.MustCompile(`VmRSS:\s*(\d+)`)
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			// A child that has not yet started its program shows its parent's memory.
			byCommand := map[string]float64{}
			for _, dir := range get(filepath.Glob("/proc/[0-9]*")) {
				if environ, _ := os.ReadFile(dir + "/environ"); strings.Contains(string(environ), "HOME="+b.dir+"\x00") {
					cmdline, _ := os.ReadFile(dir + "/cmdline")
					status, _ := os.ReadFile(dir + "/status")
					if match := resident.FindSubmatch(status); match != nil {
						key := string(cmdline)
						if strings.HasPrefix(key, "git\x00") {
							key = dir
						}
						byCommand[key] = get(strconv.ParseFloat(string(match[1]), 64)) / 1024
					}
				}
			}
			total := 0.0
			for _, size := range byCommand {
				total += size
			}
			select {
			case <-stop:
				return
			case <-time.After(10 * time.Millisecond):
				peak = max(peak, total)
			}
		}
	}()
	work()
	close(stop)
	<-stopped
	return peak
}

func (b *bench) measureLargePlans() {
	s := b.serve(b.repository(0), *coppice, "serve")
	defer s.stop()
	for _, kind := range [][2]string{{"files", "src/part-%d/file-%d.go"}, {"globs", "**/part-%d-%d.go"}} {
		var tasks []map[string]any
		for i := range 50 {
			var scope []string
			for j := range 20 {
				scope = append(scope, fmt.Sprintf(kind[1], i, j))
			}
			tasks = append(tasks, map[string]any{"prompt": "true", "edit_scope": scope})
		}
		var times series
		for range *runs {
			times.time(func() {
				call[struct{}](s, "batch_tasks", map[string]any{"tasks": tasks, "backend": "sh", "dry_run": true})
			})
		}
		row("Checking a plan of 50 tasks with 20 "+kind[0]+" each in scope", "ms", times, "the aim", series{1000}, 1)
	}
}

func (b *bench) measureManyTasks() {
	const tasks = 100
	repo := b.repository(0)
	for i := range tasks {
		b.runInWorktree(repo, fmt.Sprint("task", i), fmt.Sprint("echo edited >>file-1; echo new >new-", i))
	}
	b.run(repo, "sh", "-c", "echo moved >>file-2; git commit -qam moved")
	b.waitUntilIdle()
	b.write("counting/git", "#!/bin/sh\necho >>\"$HOME/git-runs\"\nexec "+get(exec.LookPath("git"))+" \"$@\"\n")
	must(os.Chmod(b.dir+"/counting/git", 0o700))
	for _, command := range []string{"list --limit 0", "gc --dry-run", "gc"} {
		b.write("git-runs", "")
		b.run(repo, "sh", "-c", `PATH=$HOME/counting:$PATH "$0" `+command, *coppice)
		row("git processes of `"+command+"`", "processes", series{float64(len(b.read("git-runs")))},
			"its tasks", series{tasks}, 0.1)
	}
}
