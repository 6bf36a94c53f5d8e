//go:build unix

package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/coppice/coppice/runner/forgemock"
	"github.com/coppice/coppice/runner/task"
)

func TestTheDemoIsReviewedAndMergedOnScreen(t *testing.T) {
	needsBrowser(t)
	d := serveFleetDemo(t)
	b := d.user.openBrowser(d.address)
	b.follow("a.name", "discount-codes")
	b.until("shown('.images img').filter((image) => image.naturalWidth > 0).length === 2")
	b.see(".line.added .k", "export")
	b.see(".line.added mark", ", code: null")
	b.see(lineNumber("src/cart.js", "new", 39), "")
	b.drag(lineNumber("src/cart.js", "new", 39), lineNumber("src/cart.js", "new", 39))
	b.press("Remove this")
	b.click("#comment-save", "")
	b.seeNo("#comment", "")
	b.see(".line:has(> .draft)", "DEBUG")
	b.click("#open-send", "1 comment")
	b.click("#send .primary", "")
	b.follow("#show-changes", "")
	b.see("#said .markdown", "")
	b.seeAll(".line.removed, .line.added", `console.log("DEBUG line", line);`)
	b.click("#open-merge", "")
	b.click("#merge .primary", "")
	b.see(".job", "Merged into main")
	lacks(t, "the cart", d.read("src/cart.js"), "DEBUG")

	b.open("tasks/shipping-fee/review")
	b.see(".notice", "It conflicts with main in src/cart.js")
	b.click("#open-merge", "")
	b.click("#merge .primary", "")
	b.follow(".job button", "Sync and continue")
	b.see("#turn-2", "success")
	b.follow("#to-review a", "")
	b.click("#open-merge", "")
	b.click("#merge .primary", "")
	b.see(".job", "Merged into main")
	contains(t, "the cart", d.read("src/cart.js"), "discountFor", "shippingFor")
}

func TestADiffIsReadAndRevisedInTheBrowser(t *testing.T) {
	needsBrowser(t)
	w, c := reviewWorld(t)
	w.sh("seq 200 >src/long; git add -A; git commit -qm long")
	id := c.work(`sed 's/^10$/ten/; s/^100$/hundred/; s/^150$/half way/' src/long >x; mv x src/long
		mv src/a.txt docs/moved; rm src/b.txt; seq 3 >go.sum; printf 'caf\351\r\nend' >latin; printf '\0' >blob`).TaskID
	b := w.browse()
	b.open("tasks/" + id + "/review")
	b.seeAll(".tree summary, .tree a", "blob", "docs", "moved", "go.sum", "latin", "src", "b.txt", "long")
	b.see(".file", "A binary file")
	b.see(".fold", "src/a.txt → docs/moved")
	b.seeAll("[aria-label=latin] .line", "caf<U+FFFD>CR", "endno line break at the end")
	b.seeNo("[aria-label='go.sum'] .line", "")
	b.click(".fold", "go.sum")
	b.seeAll("[aria-label='go.sum'] .line", "1", "2", "3")

	const long = "[aria-label='src/long'] "
	b.click(".tree a", "long")
	b.click(long+".gap button", "Show 6 unchanged lines")
	b.seeNo(long+".gap", "Show 6 unchanged lines")
	for b.text("shown(%s).length", long+".gap") != "0" {
		gap := b.text("shown(%s)[0].id", long+".gap")
		b.click("#"+gap+" button:last-of-type", "")
		b.seeNo("#"+gap, "")
	}
	b.until("shown(%s).every((n, i) => n.dataset.n == i + 1 && [n.dataset.n, 'ten', 'hundred', 'half way'].includes(n.nextSibling.textContent))", long+".line:not(.removed) .new")
	same(t, "the lines with all context", b.text("shown(%s).length", long+".line"), "203")

	b.press("s")
	b.until("topOf(%s, '100') === topOf('.added', 'hundred')", long+".removed")
	b.reload()
	b.until("topOf(%s, '100') === topOf('.added', 'hundred')", long+".removed")
	b.press("s")
	b.until("topOf(%s, '100') < topOf('.added', 'hundred')", long+".removed")

	b.drag(lineNumber("src/long", "new", 99), lineNumber("src/long", "new", 101))
	b.see("#comment", "lines 99 to 101")
	b.press("A range")
	b.click("#comment-save", "")
	b.seeNo("#comment", "")
	b.see(".line .draft", "A range")
	b.drag(lineNumber("src/long", "old", 10), lineNumber("src/long", "old", 10))
	b.press("The old side")
	b.press(kb.Enter, chromedp.ModifierCtrl)
	b.seeNo("#comment", "")
	b.see(".removed .draft", "The old side")
	b.click("[aria-label=blob] button", "Comment")
	b.press("A file")
	b.click("#comment-save", "")
	b.seeNo("#comment", "")
	b.click(".attached .draft button", "Edit")
	b.press(", edited")
	b.click("#comment-save", "")
	b.seeNo("#comment", "")
	b.see(".attached .draft", "A file, edited")
	same(t, "the drafts", places(c.diff(id).Comments), "src/long:99-101; src/long:10 (old side); blob; ")
	b.click(".removed .draft button", "Remove")
	b.seeNo(".draft", "The old side")

	b.click("[aria-label=latin] [data-read]", "")
	b.click("[aria-label='src/b.txt'] [data-read]", "")
	b.seeNo("[aria-label=latin] .line", "")
	b.click(long+".hunk button", "Drop hunk")
	b.confirm()
	b.seeNo(".added", "ten")
	b.see(".added", "hundred")
	b.click("[aria-label='go.sum'] button", "Drop file")
	b.confirm()
	b.seeNo(".fold", "go.sum")
	lacks(t, "the work", c.diff(id).Patch, "+ten", "go.sum")
	b.seeNo("#stale, #since", "")

	// The work changes under a half-typed comment.
	b.see(lineNumber("src/long", "new", 150), "")
	b.drag(lineNumber("src/long", "new", 150), lineNumber("src/long", "new", 150))
	b.press("Half typed")
	top := b.text("topOf('#comment')")
	c.work("echo again >>latin", next(id))
	b.see("#stale", "The work has changed")
	same(t, "the comment", b.text("[topOf('#comment'), document.activeElement.value]"), top+",Half typed")
	b.click("#comment-save", "")
	b.see("#refusal", "The work has changed")
	b.follow("#refusal a", "Show the diff")
	b.seeAll(".tree .read", "b.txt")
	b.click(".tree a", "long")
	b.click(".line #comment-save", "")
	b.seeNo("#comment", "")
	b.see(".line .draft", "Half typed")
	b.leaving(func() { b.press("L") })
	b.seeAll(".fold", "latin")
	b.leaving(func() { b.choose("#turns select", "2") })
	b.see(".removed", "ten")

	w.sh("echo later >later; git add later; git commit -qm later")
	b.follow(".segments a", "All changes")
	before := b.text("shown('#work')[0].dataset.revision")
	b.click("#hint button", "Sync")
	b.see("#toasts", "Synced with main")
	b.until("shown('#work')[0].dataset.revision !== %s", before)
	b.seeNo("#stale", "")
	b.see("#open-send", "")
	b.press("S")
	b.fill("#send textarea", "And hurry")
	b.click("#send .primary", "")
	b.seeNo("#drafts", "")
	c.wait(id)
	contains(t, "the turn", w.sh("coppice show "+id), "And hurry", "src/long:99-101: A range", "src/long:150: Half typed")
}

func TestAReviewNeedsOnlyTheKeyboard(t *testing.T) {
	needsBrowser(t)
	w, c := reviewWorld(t)
	id := c.work(`sed 's/^5$/five/; s/^25$/last/' src/a.txt >x; mv x src/a.txt; echo new >src/c`).TaskID
	b := w.browse()
	b.leaving(func() { b.press("j" + kb.Enter) })
	b.see(".added", "five")
	b.see(".added", "new")
	b.press("]}jJJc")
	b.see("#comment", "lines 2 to 4")
	b.press("Why?")
	b.press(kb.Enter, chromedp.ModifierCtrl)
	b.seeNo("#comment", "")
	b.see(".line .draft", "Why?")
	b.press("}jD")
	b.see("#confirm", "this hunk")
	b.press(kb.Tab + kb.Enter)
	b.seeNo(".added", "last")
	b.see(".added", "five")
	b.press("]v")
	b.see(".tree .read", "a.txt")
	b.see("#open-merge", "")
	b.press("m")
	b.see("#merge", "1 comment will not have reached")
	b.press(kb.Enter)
	b.see(".job", "Merged into main")
	same(t, "what landed", w.sh("grep '[a-z]' src/a.txt"), "five")
	b.see("#undo", "")
	b.press("u")
	b.see("#confirm", "Take back")
	b.press(kb.Tab + kb.Enter)
	b.see(".job", "Taken back from main")
	same(t, "its review state", c.wait(id).Review, task.Pending)
	b.leaving(func() { b.press("g") })
	b.see("#group-review", "")
}

func TestWorkLandsFromTheBrowserOnlyAsItIsOnScreen(t *testing.T) {
	needsBrowser(t)
	w := newWorld(t)
	w.withRemote()
	wait, open := w.gate()
	c := w.serve()
	r := c.work("echo x >src/c; echo y >stray", args{"edit_scope": []string{"src"}})
	b := w.browse()
	b.open("tasks/" + r.TaskID + "/review")
	b.see(".flag", "out of scope")
	merge := func(check string) {
		t.Helper()
		b.click("#open-merge", "")
		b.text("shown('#merge [name=verify]')[0].select()")
		b.fill("#merge [name=verify]", check)
		b.click("#merge .primary", "")
	}

	w.in(r.Cwd).write("src/unseen", "z\n")
	b.see("#open-merge", "")
	merge("true")
	b.see(".job", "The work has changed")
	b.follow(".job a", "Show the diff")
	b.see(".fold", "src/unseen")
	b.click(".job button", "Close")
	b.seeNo(".job", "")

	merge("echo checking; " + wait + "; echo broken; false")
	b.click(".job button", "Allow the files out of scope")
	b.see(".job pre", "checking\n")
	b.click(".job button", "Stop it")
	b.see(".job", "cancelled")

	merge("echo checking; " + wait + "; echo broken; false")
	b.click(".job button", "Allow the files out of scope")
	b.see(".job pre", "checking\n")
	b.reload()
	open()
	b.see(".job .check-run pre", "broken")
	contains(t, "the check after a refusal", b.text("document.querySelector('#merge [name=verify]').value"), "echo broken")
	same(t, "anything landed", w.has("src/c"), false)
	contains(t, "what the agent would be told", b.text("shown('.job textarea')[0].value"), "the check failed")
	b.text("shown('.job textarea')[0].value = 'rm stray'")
	b.follow(".job button", "Sync and continue")
	b.see("#turn-2", "success")
	b.seeNo(".job", "")

	b.open("tasks/" + r.TaskID + "/review#publish")
	b.fill("#publish [name=branch]", "shown")
	b.click("#publish .primary", "")
	b.see(".job", "to shown on origin")
	same(t, "what was pushed", w.remote("diff --name-only main shown"), "src/c\nsrc/unseen")

	b.click("#open-merge", "")
	b.text("shown('#merge [name=verify]')[0].value = ''")
	b.fill("#merge [name=message]", "Land it\n\nWith a body")
	b.click("#merge .primary", "")
	b.see(".job", "Merged into origin/main")
	contains(t, "the commit", w.sh("git log -1 --format=%B"), "Land it\n\nWith a body\n")
	b.click("#undo button", "")
	c.work("touch src/more", next(r.TaskID))
	c.land(r.TaskID)
	b.confirm()
	b.see(".job", "The work has changed")
	same(t, "the later landing stands", w.has("src/more"), true)
	b.leaving(func() { b.text("setTimeout(() => location.assign(%s))", b.root+"tasks/"+r.TaskID) })
	b.until("shown('.landing').length === 2")
}

func TestASecondOpinionAndAPullRequestsFeedbackBecomeDraftsInTheBrowser(t *testing.T) {
	needsBrowser(t)
	onForges(t, func(_ *testing.T, w team) {
		id := w.c.work("echo x >src/c").TaskID
		w.scripted(verdictOf("ship_with_fixes", finding("src/c", 1, "major")))
		wait, open := w.gate()
		config := w.dir + "/.config/coppice/config.toml"
		w.write(config, strings.Replace(w.read(config), "cd ~/script;", wait+"; cd ~/script;", 1))
		b := w.with("COPPICE_BACKEND=scripted").browse()
		b.open("tasks/" + id + "/review")
		b.click("#hint button", "Second opinion")
		b.confirm()
		b.click("#toasts button", "Close")
		open()
		b.click(".notice button", "Add the findings")
		b.see(".line .draft", "major: Wrong.")

		b.press("p")
		b.click("#publish label", "Open or update")
		b.click("#publish .primary", "")
		b.see(".job", "The pull request is open")
		b.see(".job a", w.c.publish(id, args{"pull_request": true}).URL)
		w.forge.Comment(1, forgemock.Comment{Author: "ada", CanWrite: true, Path: "src/c", Line: 1, Body: "From a colleague"})
		b.click("#open-publish", "")
		b.click("#publish button", "Get its feedback")
		b.see(".job", "1 new draft")
		b.see(".line .draft", "From a colleague")
	})
}

func TestALongDiffLoadsByFileAndPageAndKeepsItsPlace(t *testing.T) {
	needsBrowser(t)
	w := newWorld(t)
	c := w.serve()
	id := c.work("seq -f 'line %g.' 20000 >a-long; mkdir many; for i in $(seq 101 310); do echo $i >many/$i; done").TaskID
	c.revise(id, noting(note("a-long", 15000, "Deep"), note("many/310", 1, "Far")))
	b := w.browse()
	b.open("tasks/" + id + "/review")
	b.see(".line", "line 1.")
	b.until("shown('.line').length <= 1000")
	b.click("#drafts summary", "")
	b.click("#drafts a", "a-long:15000")
	b.until("document.activeElement.matches('.line:has(.draft)') && topOf('.line .draft') < innerHeight")
	b.text("scrollBy(0, -2000)")
	b.see(".line", "line 14900.")
	top := b.text("topOf('.line', 'line 14900.')")
	b.reload()
	b.until("Math.abs(topOf('.line', 'line 14900.') - %s) <= 1", top)
	b.leaving(func() { b.press("t") })
	b.leaving(func() { b.text("setTimeout(() => history.back())") })
	b.until("Math.abs(topOf('.line', 'line 14900.') - %s) <= 1", top)
	b.until("shown('.line').length <= 3000")
	same(t, "a line's number", b.text("shown('.line', 'line 14900.')[0].querySelector('.new').dataset.n"), "14900")

	b.click("#drafts summary", "")
	b.follow("#drafts a", "many/310:1")
	b.see(".line .draft", "Far")
	b.see(".pager", "Page 2 of 2")
}

func TestChangingWorkTakesNeitherTheReadersPlaceNorTheirDialog(t *testing.T) {
	needsBrowser(t)
	w := newWorld(t)
	w.sh("for f in one two three; do seq -f \"$f %g\" 300 >$f; done; git add -A; git commit -qm long")
	c := w.serve()
	id := c.work("for f in one two three; do sed 's/0$/0 changed/' $f >x; mv x $f; done").TaskID
	b := w.browse()
	b.open("tasks/" + id + "/review")
	b.click(".tree a", "three")
	b.until("reachable('.added', 'three 150')")
	const staysPut = "Math.abs(topOf('.added', 'three 140') - %s) <= 1"
	b.until("(shown('.added', 'three 150')[0].scrollIntoView({block: 'center'}), true)")
	top := b.text("topOf('.added', 'three 140')")
	b.click(`[aria-label=three] .hunk [value$=":147"]`, "")
	b.confirm()
	b.until("!shown('.added', 'three 150').length && shown('.added', 'three 160').length")
	b.until(staysPut, top)

	b.click("#open-merge", "")
	b.fill("#merge textarea", "Fix the ")
	wait, open := w.gate()
	c.start(wait+"; seq 50 >>one", next(id))
	b.seeNo("#open-merge", "")
	open()
	b.see("#stale", "")
	b.press("discount bug")
	same(t, "the message", b.text("document.activeElement.value"), "Fix the discount bug")
	b.press(kb.Escape)
	c.wait(id)
	b.click("#show-all", "")
	b.seeNo("#stale", "")
	b.see("[aria-label=one] .size", "+80")
	b.until(staysPut, top)
}

func TestAPageLandsAnAmbiguousRevisionOnlyWithTheDiffThatItShowed(t *testing.T) {
	w := newWorld(t)
	c, v := w.serve(), newVisitor(t)
	response, _ := v.ask("GET", w.web("0").address, "")
	root, id := response.Request.URL.String(), c.work("touch new; git add -A; git commit -qm task").TaskID
	onScreen := func() string {
		_, page := v.ask("GET", root+"tasks/"+id+"/review", "")
		return regexp.MustCompile(`name="revision" value="([^"]+)"`).FindStringSubmatch(page)[1]
	}
	before := onScreen()
	w.sh("touch users; git add -A; git commit -qm user")
	c.work("git merge -q -s ours main", continuing(id)) // the same files now delete the user's
	for _, attempt := range [][2]string{{before, "The work has changed"}, {onScreen(), "Merged into main"}} {
		v.ask("POST", root+"do/merge", "task_id="+id+"&revision="+attempt[0])
		var outcome string
		eventually(t, "the merge ends", func() bool {
			_, outcome = v.ask("GET", root+"jobs/"+id, "")
			return strings.Contains(outcome, "data-dismissible")
		})
		contains(t, "the outcome", outcome, attempt[1])
	}
}
