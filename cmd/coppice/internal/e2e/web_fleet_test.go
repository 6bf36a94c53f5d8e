//go:build linux

package e2e

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/coppice/coppice/runner/task"
)

func TestTheBrowserShowsTheFleetLive(t *testing.T) {
	takesLong(t)
	needsBrowser(t)
	w := newWorld(t)
	c, b := w.serve(), w.browse()
	b.see(".empty", "No tasks yet")
	lacks(t, "the address", b.root, "token")
	same(t, "the cookies that a script can read", b.text("document.cookie"), "")

	first := c.work("echo one >src/b.txt", args{"name": "first"}).TaskID
	second := c.work("echo two >src/b.txt; touch stray", args{"name": "second", "edit_scope": []string{"src"}}).TaskID
	failed := c.run("touch half; exit 3", isolated, args{"name": "failed"}).TaskID
	wait, open := w.gate()
	running := c.start("@read docs/guide.md\n@secretly "+wait, args{"name": "running", "backend": "agy"}).TaskID
	asking := c.start("@run curl x", isolated, args{"name": "asking", "backend": "agy-acp", "ask": true}).TaskID
	b.seeAll("a.name", "asking", "second", "first", "failed", "running")
	b.see(rowOf("asking", asking), "asks to run curl x")
	b.see(rowOf("running", running), "docs/guide.md")
	b.see(rowOf("troubled", failed), "crashed")
	b.see(rowOf("review", second), "1 file out of scope")
	b.see(rowOf("review", first), "collides with second")
	b.see("#collisions li", "src/b.txt")
	b.until("document.title.startsWith('(4) Tasks')")
	b.until("shown(%s)[0].textContent > %s", "#group-running [data-ticks]", b.text("shown('#group-running [data-ticks]')[0].textContent"))

	w.sh("echo mine >src/b.txt; git commit -qam mine")
	b.see(rowOf("review", first), "conflicts with main")
	w.sh("git reset -q --hard HEAD~")
	c.land(first)
	b.see(rowOf("done", first), "merged")
	b.see(rowOf("review", second), "conflicts with main")
	b.seeNo("#collisions", "")
	open()
	b.see(rowOf("done", running), "done")
	b.until("document.title.startsWith('(3) ')")

	b.press("/SECON")
	b.seeAll("a.name", "second")
	b.reload()
	b.seeAll("a.name", "second")
	b.fill("#search", "none")
	b.follow(".empty a", "Show all tasks")
	b.choose("#agent", "agy")
	b.seeAll("a.name", "running")
	b.choose("#agent", "")
	b.until("!location.search && shown('a.name').length === 5")
	b.follow(".segments a", "Failed or stuck")
	b.seeAll("a.name", "failed")
	b.leaving(func() { b.text("setTimeout(() => history.back())") })
	b.leaving(func() { b.press("jj" + kb.Enter) })
	b.see("h1", "second")
	b.see(".tabs [aria-current]", "Review")
}

func TestTheBrowserShowsABatchAndComparesItsAttempts(t *testing.T) {
	takesLong(t)
	needsBrowser(t)
	w := newWorld(t)
	c := w.serve()
	batch := call[task.Waited](c, "batch_tasks", args{"tasks": []args{
		{"name": "base", "prompt": "echo base >base"},
		{"name": "try", "prompt": "basename $PWD >choice", "attempts": 2},
		{"name": "last", "prompt": "echo last >last", "depends_on": []string{"base"}},
	}})
	b := w.browse()
	b.follow(".remarks a", batch.BatchID)
	b.until("document.querySelectorAll('.graph a').length === 4 && document.querySelectorAll('.edge').length === 1")
	left := func(name string) string {
		return fmt.Sprintf("[...document.querySelectorAll('.graph a')].find((a) => a.textContent.includes(%q)).getBoundingClientRect().x", name)
	}
	b.until(left("base") + " < " + left("last") + " && " + left("base") + " === " + left("try.2"))
	b.seeNo(".remarks", "looking for conflicts")
	b.seeNo(".remarks", "collides")

	b.follow(".tabs a", "Compare try")
	ids := map[string]string{}
	for _, member := range batch.Tasks {
		ids[member.Name] = member.TaskID
	}
	b.seeAll(".line.added", ids["try.1"], ids["try.2"])
	b.until("topOf('.line.added', %s) === topOf('.line.added', %s)", ids["try.1"], ids["try.2"])
	b.see(".flag", "recommended")
	b.click("#attempt-"+ids["try.2"]+" button", "Merge this one")
	b.confirm()
	b.see(".job", "Merged into main")
	same(t, "what landed", w.read("choice"), ids["try.2"]+"\n")
	b.see("#attempt-"+ids["try.1"], "discarded")

	b.follow(".tabs a", "Review all")
	b.seeAll(".line.added", "base", "last")
	b.seeAll("#included a", "base", "last")
	b.click("#open-merge", "")
	b.click("#merge label", "Check once")
	b.click("#merge .primary", "")
	b.see(".job", "The batch is merged")
	same(t, "the rest", w.read("base")+w.read("last"), "base\nlast\n")

	call[task.Waited](c, "batch_tasks", args{"tasks": []args{{"name": "slow", "prompt": forever}}, "background": true})
	b.open("batches/latest")
	contains(t, "the lasting address", b.text("location.pathname"), "/batches/batch_")
	b.click("button", "Cancel batch")
	b.confirm()
	b.see(".row", "cancelled")
}

func TestTabsShareOneStreamAndReconnect(t *testing.T) {
	takesLong(t)
	needsBrowser(t)
	w := newWorld(t)
	c, s := w.serve(), w.web("0")
	b := w.openBrowser(s.address)
	var tabs []*tab
	// A browser opens six connections to one server, so a stream for each of these would leave none.
	for range 9 {
		other, _ := b.another("")
		tabs = append(tabs, other)
	}
	c.work("touch a", args{"name": "first"})
	for _, other := range append(tabs, b) {
		other.see("a.name", "first")
	}
	b.do(chromedp.Navigate("about:blank")) // it was the one that listened
	c.work("touch b", args{"name": "second"})
	for _, other := range tabs {
		other.see("a.name", "second")
	}

	b = tabs[8]
	b.open("tasks/first")
	b.fill("#message-text", "touch typed")
	b.offline.Store(true)
	s.stop()
	b.see("#offline", "coppice web")
	b.click("#message-send", "")
	b.see("#refusal", "No reply")
	b.click("#refusal button", "Close")
	c.work("touch c", args{"name": "third"})
	address, err := url.Parse(s.address)
	must(t, err)
	same(t, "the address after a restart", w.web(address.Port()).address, s.address)
	tabs[0].see("a.name", "third")
	b.seeNo("#offline", "")
	b.click("#message-send", "")
	b.see("#turn-2", "touch typed")

	b.do(chromedp.Navigate("http://" + address.Host)) // as people type it
	b.see("a.name", "third")
}

func TestEveryViewIsLabelledLegibleAndFitsAPhone(t *testing.T) {
	takesLong(t)
	needsBrowser(t)
	d := serveFleetDemo(t)
	d.sh("coppice comment discount-codes src/cart.js:7 'A draft'")
	b := d.user.openBrowser(d.address)
	for _, path := range []string{
		"", "tasks/update-rates", "tasks/discount-codes", "tasks/discount-codes/review?view=split", "batches/latest",
		"batches/latest/compare?task=order-history",
	} {
		b.open(path)
		b.until("!shown('.loading').some((e) => e.getBoundingClientRect().top < innerHeight)")
		same(t, "controls with no label in "+path, b.text("unlabelled()"), "")
		for range 2 {
			before := b.text("getComputedStyle(document.body).backgroundColor")
			same(t, "faint text in "+path, b.text("faintTexts()"), "")
			b.click("#theme", "")
			b.until("getComputedStyle(document.body).backgroundColor !== %s", before)
		}
		b.do(chromedp.EmulateViewport(360, 740))
		same(t, "how far "+path+" overflows a phone", b.text("document.documentElement.scrollWidth - document.documentElement.clientWidth"), "0")
		b.do(chromedp.EmulateViewport(1280, 800))
	}
	b.click("#theme", "")
	b.reload()
	same(t, "the theme after a reload", b.text("document.documentElement.dataset.theme"), "dark")
	b.press("?")
	b.see("#keys", "Next or previous hunk")
	b.press(kb.Escape)
	b.seeNo("#keys", "")
}
