//go:build linux

package e2e

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/coppice/coppice/runner/task"
)

func TestATaskIsStartedAndSteeredInTheBrowser(t *testing.T) {
	takesLong(t)
	needsBrowser(t)
	w := newWorld(t)
	c, b := w.serve(), w.browse()
	b.press("n")
	b.fill("#new-task [name=prompt]", "@run echo one >one\n@choose Which colour?\n@write done x\n@say **Finished** with `one`")
	b.fill("#new-task [name=name]", "latest")
	b.choose("#new-task [name=backend]", "agy-acp")
	b.click("#new-task label", "Ask me")
	b.click("#new-task .primary", "")
	b.see("#refusal", "Name: ")
	b.reload()
	b.press("n")
	same(t, "the form after a reload", b.text("['name', 'backend'].map((n) => shown(`#new-task [name=${n}]`)[0].value) + shown('[name=ask]')[0].checked"), "latest,agy-acptrue")
	b.text("shown('#new-task [name=name]')[0].value = 'steered'")
	b.follow("#new-task .primary", "")

	b.see(".request pre", "echo one >one")
	b.fill("#message-text", "Withdrawn")
	b.choose("#delivery", "queue")
	b.click("#message-send", "")
	b.click(".held button", "Withdraw")
	b.seeNo(".held", "")
	b.click(".request button", "Allow once")
	b.click(".request button", "Blue")
	b.see(".markdown strong", "Finished")
	b.see("#heading", "to review")
	b.seeNo(".tool pre", "")
	b.click(".tool summary", "echo one")
	b.see(".tool pre", "")
	same(t, "the work", c.wait("steered").FilesTouched, paths("done", "one"))

	b.press("i")
	b.press("@run echo two >two")
	b.press(kb.Enter, chromedp.ModifierCtrl)
	b.fill(".denial [name=text]", "Not that way")
	b.press(kb.Enter)
	b.see(".own", "Not that way")
	b.see("#turn-2", "")
	same(t, "after a denial", c.wait("steered").FilesTouched, paths("done", "one"))
	b.see(".tool pre", "") // it is still open

	b.fill("#message-text", "@run echo three >three")
	b.click("#message-send", "")
	b.see(".request", "three")
	b.click("#cancel", "")
	b.click("#confirm button", "Not now")
	b.click("#cancel", "")
	b.confirm()
	b.see("#turn-3", "cancelled")
	b.click("#acknowledge", "")
	b.seeNo("#acknowledge", "")

	b.press("n")
	b.fill("#new-task [name=prompt]", "@say Thirty lines.")
	b.choose("#new-task [name=backend]", "agy")
	b.follow("#new-task button", "Only ask")
	b.see(".markdown", "Thirty lines.")
	b.see("#turn-1", "question")
}

func TestATaskIsRewoundForkedDiscardedAndRestoredInTheBrowser(t *testing.T) {
	takesLong(t)
	needsBrowser(t)
	w := newWorld(t)
	c := w.serve()
	id := c.work("touch one", args{"verify": "echo '# checked'"}).TaskID
	c.work("touch two", next(id))
	b := w.browse()
	b.open("tasks/" + id)
	b.see(".entry pre", "# checked")
	b.see("#turn-2 .check-run", "check passed")
	b.follow("#turn-2 a", "1 file")
	b.seeAll(".fold", "two")
	b.seeNo("#open-merge", "")
	b.leaving(func() { b.press("t") })

	b.click("#open-rewind", "")
	b.choose("#rewind select", "1")
	b.click("#rewind .primary", "")
	b.see("#turn-2", "taken back")
	b.see("#turn-3", "success")
	same(t, "the work after a rewind", c.diff(id).ChangesCount, 1)

	b.click("#open-fork", "")
	b.fill("#fork textarea", "touch three")
	b.choose("#fork [name=from_turn]", "2")
	b.fill("#fork [name=name]", "forked")
	b.follow("#fork .primary", "")
	b.see("#history", "A fork of "+id)
	same(t, "the fork's work", c.wait("forked").FilesTouched, paths("one", "three", "two"))

	b.click("#discard", "")
	b.confirm()
	b.see("#heading", "discarded")
	same(t, "its review state", c.wait("forked").Review, task.Discarded)
	b.click("#restore", "")
	b.see("#heading", "to review")

	denied := c.run("@insist curl x", isolated, args{"backend": "agy"})
	b.open("tasks/" + denied.TaskID)
	b.see("#now", "Denied")
	b.click("#now button", "carry on")
	b.confirm()
	b.see("#turn-2", "")
	c.wait(denied.TaskID)
	contains(t, "what the next turn may do", w.lastAgyCall().Settings, "curl")

	inPlace := c.run("touch here").TaskID
	b.open("tasks/" + inPlace)
	b.click("#undo button", "Undo last turn")
	b.confirm()
	b.see(".job", "Taken back")
	same(t, "the file is there", w.has("here"), false)
}

func TestALiveTranscriptKeepsTheReadersPlaceAndText(t *testing.T) {
	takesLong(t)
	needsBrowser(t)
	w := newWorld(t)
	w.sh("mkfifo ../more")
	c := w.serve()
	id := c.start("seq -f 'early %g' 3000; cat ~/more; cat ~/more; "+forever, isolated).TaskID
	b := w.browse()
	b.open("tasks/" + id)
	b.see(".markdown", "early 3000")
	const endIsInWindow = "Math.abs(shown('#conversation')[0].getBoundingClientRect().bottom - innerHeight) < 2"
	w.sh("seq -f 'middle %g' 100 >../more")
	b.see(".markdown", "middle 100")
	b.until(endIsInWindow)
	same(t, "the start is loaded", b.text("shown('.own').length"), "0")

	b.fill("#message-text", "half typed")
	b.until("(scrollTo(0, 0), shown('.own', 'Turn 1').length)")
	b.text("scrollTo(0, 900)")
	top := b.text("topOf('.markdown')")
	w.sh("seq -f 'late %g' 1500 >../more")
	b.see(".markdown", "late 1500")
	c.cancel(id)
	b.see("#heading", "cancelled")
	same(t, "the place", b.text("topOf('.markdown')"), top)
	same(t, "the field", b.text("document.activeElement.value"), "half typed")

	b.reload()
	b.until("topOf('.markdown') == %s", top)
	same(t, "the field after a reload", b.text("shown('#message-text')[0].value"), "half typed")
	b.until("(shown('#transcript .loading')[0]?.scrollIntoView(), !shown('#transcript .loading').length)")
	said := b.text("shown('.markdown').map((e) => e.textContent).join('')")
	same(t, "how many lines there are", strings.Count(said, "early")+strings.Count(said, "middle")+strings.Count(said, "late"), 4600)
}
