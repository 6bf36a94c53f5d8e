package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/scripts/browser"
)

// A site is coppice web, with a tab that has been let in.
type site struct {
	tab context.Context
	// root is the address of the list of tasks, and proc the server's folder in /proc.
	root, proc string
	stop       func()
}

func (b *bench) openSite(tab context.Context, dir string) site {
	cmd := b.command(dir, *coppice, "web", "--no-open", "--port", "0")
	stdout := get(cmd.StdoutPipe())
	must(cmd.Start())
	address := strings.TrimSpace(get(bufio.NewReader(stdout).ReadString('\n')))
	// This lets the browser in with no page, so that the first one finds the server cold.
	origin, query, _ := strings.Cut(address, "/?")
	root := get(redirectOf(origin + "/?" + query))
	must(setCookie(tab, origin+root, strings.TrimPrefix(query, "token=")))
	return site{tab, origin + root, fmt.Sprint("/proc/", cmd.Process.Pid), func() {
		must(chromedp.Do(tab, chromedp.Navigate("about:blank")))
		_, _ = cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()
	}}
}

// firstScreen returns the time from asking for a page to the frame after an element is in it.
func (s site) firstScreen(path, selector string) time.Duration {
	must(chromedp.Do(s.tab, chromedp.Navigate("about:blank")))
	began := time.Now()
	must(chromedp.Do(s.tab, chromedp.Navigate(s.root+path)))
	must(browser.Until(s.tab, "document.querySelector(%s)", selector))
	get(browser.Eval[bool](s.tab, "await new Promise((done) => requestAnimationFrame(() => setTimeout(done, 0, true)))"))
	return time.Since(began)
}

// peakMegabytes returns the most resident memory that the server has had.
func (s site) peakMegabytes() series {
	status := string(get(os.ReadFile(s.proc + "/status")))
	return series{get(strconv.ParseFloat(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindStringSubmatch(status)[1], 64)) / 1024}
}

// web measures the browser face in a headless Chromium, which shares the machine with the server.
func (b *bench) web() {
	tab, stop, err := browser.Start(browser.Find(), get(os.MkdirTemp(b.dir, "browser-")))
	must(err)
	defer stop()
	repo := b.repository(0)
	s := b.serve(repo, *coppice, "serve")
	defer s.stop()
	b.measureDiffPages(tab, s)
	b.measureLiveTabs(tab, s)
	b.measureFleetPage(tab, s)
	b.waitUntilIdle()
	must(os.RemoveAll(b.dir + "/state"))
}

func work(s server, script string) string {
	req := task.Request{Prompt: script, Worktree: true, Settings: task.Settings{Backend: "sh"}}
	return call[task.Result](s, "general_task", req).TaskID
}

// coldScreens takes each sample from a new server.
func (b *bench) coldScreens(tab context.Context, dir, path, selector string) (times series) {
	for range *runs {
		b.waitUntilIdle()
		site := b.openSite(tab, dir)
		times.add(site.firstScreen(path, selector))
		site.stop()
	}
	return times
}

func (b *bench) measureDiffPages(tab context.Context, s server) {
	const code = "seq -f 'func f%%.0f(a, b int) int { return max(a, b) + 1 } // a comment' %d"
	review := func(script string) string { return "tasks/" + work(s, script) + "/review" }
	small := b.coldScreens(tab, s.dir, review(fmt.Sprintf(code+" >a.go", 10)), ".line")
	one := review(fmt.Sprintf(code+" >b.go", 50_000))
	row("First screen of a diff of 50,000 lines in one file", "ms", b.coldScreens(tab, s.dir, one, ".line"), "10 lines", small, 0)
	many := review(fmt.Sprintf("for i in $(seq 500); do "+code+" >c$i.go; done", 100))
	row("The same in 500 files", "ms", b.coldScreens(tab, s.dir, many, ".line"), "10 lines", small, 0)

	site := b.openSite(tab, s.dir)
	defer site.stop()
	site.firstScreen(one, ".line")
	readPages(tab, 100)
	site.firstScreen(review(fmt.Sprintf(code+" >d.go", 1_500_000)), ".line")
	readPages(tab, 30)
	site.firstScreen(review("head -c 100000000 /dev/zero | tr '\\0' x >e.txt"), ".line")
	row("Server's peak memory after those 50,000 lines, a 100 MB file and a 100 MB line", "MB", site.peakMegabytes(), "the aim", series{100}, 1)
}

// readPages scrolls to pages of a diff that have not been loaded, from its end.
func readPages(tab context.Context, most int) {
	for range most {
		id := get(browser.Eval[string](tab, "Array.from(document.querySelectorAll('.loading')).at(-1)?.parentElement.id ?? ''"))
		if id != "" {
			must(browser.Until(tab, "(document.getElementById(%s).scrollIntoView(), document.getElementById(%s).querySelector('.line'))", id, id))
		}
	}
}

// noteDelays has a page note how old each of the agent's time stamps is at the frame that first shows it.
const noteDelays = `(window.delays = new Map(), new MutationObserver(() => {
	const stamps = document.querySelector("#transcript").textContent.match(/stamp \d+/g) ?? [];
	requestAnimationFrame(() => setTimeout(() => {
		for (const stamp of stamps) if (!delays.has(stamp)) delays.set(stamp, Date.now() - stamp.slice(6));
	}));
}).observe(document.body, {subtree: true, childList: true, characterData: true}), true)`

func (b *bench) measureLiveTabs(tab context.Context, s server) {
	site := b.openSite(tab, s.dir)
	defer site.stop()
	var tabs []context.Context
	// delays has each of some tabs follow an agent of its own.
	delays := func(count, lines int, pause string) (all series) {
		gate := fmt.Sprint("go-", count)
		var ids []string
		for len(tabs) < count {
			other, _ := chromedp.NewContext(tab)
			tabs = append(tabs, other)
		}
		for i := range tabs {
			if i < 8 { // that many run at once
				ids = append(ids, runScript(s, fmt.Sprintf("echo ready; until test -e ~/%s; do sleep 0.1; done; sleep 0.%d\n"+
					"for i in $(seq %d); do date +'stamp %%s%%3N'; sleep %s; done; echo over", gate, i, lines, pause), true))
			}
			must(chromedp.Do(tabs[i], chromedp.Navigate(site.root+"tasks/"+ids[i%len(ids)])))
			must(browser.Until(tabs[i], "shown('.markdown', 'ready').length"))
			get(browser.Eval[bool](tabs[i], noteDelays))
		}
		b.write(gate, "")
		call[task.Waited](s, "wait_tasks", task.WaitRequest{TaskIDs: ids})
		for _, t := range tabs {
			must(browser.Until(t, "delays.size === %s", lines))
			all = append(all, get(browser.Eval[[]float64](t, "Array.from(delays.values())"))...)
		}
		return all
	}
	alone := delays(1, 100, "0.07")
	row("Agent's line to the screen, p50", "ms", series{alone.quantile(0.5)}, "the aim", series{100}, 1)
	row("The same, p99", "ms", series{alone.quantile(0.99)}, "the aim", series{100}, 1)
	ten := delays(10, 12, "0.8")
	row("The same in ten visible tabs that follow eight agents, p50", "ms", series{ten.quantile(0.5)}, "one tab", series{alone.quantile(0.5)}, 0)
	row("The same, p99", "ms", series{ten.quantile(0.99)}, "one tab", series{alone.quantile(0.99)}, 0)

	b.waitUntilIdle()
	time.Sleep(3 * time.Second)
	var server, pages, waited series
	before, pageBefore := cpuTime(site.proc), busyTime(tabs[0])
	waited.time(func() { time.Sleep(10 * time.Second) })
	server.add(cpuTime(site.proc) - before)
	pages.add(busyTime(tabs[0]) - pageBefore)
	row("CPU of the server with ten idle tabs", "ms", server, "the wait", waited, 0)
	row("Busy time of one of those tabs", "ms", pages, "the wait", waited, 0)
	for _, t := range tabs {
		must(chromedp.Cancel(t))
	}
}

func (b *bench) measureFleetPage(tab context.Context, s server) {
	few := b.coldScreens(tab, s.dir, "", ".row")
	b.copyTask(work(s, "echo edited >>file-1"), 1000)
	row("First screen of a fleet of 1,000 tasks to review", "ms", b.coldScreens(tab, s.dir, "", ".row"), "14 tasks", few, 0)
}
