//go:build unix

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/coppice/coppice/scripts/browser"
)

// A webServer is a running coppice web.
type webServer struct {
	address string
	process *exec.Cmd
}

func (w *world) web(port string) *webServer {
	w.t.Helper()
	s := &webServer{process: w.command("coppice", "web", "--no-open", "--port", port)}
	var stderr strings.Builder
	s.process.Stderr = &stderr
	stdout, err := s.process.StdoutPipe()
	must(w.t, err)
	must(w.t, s.process.Start())
	w.t.Cleanup(func() {
		s.stop()
		lacks(w.t, "the server's log", stderr.String(), "ERROR", "panic")
	})
	line, err := bufio.NewReader(stdout).ReadString('\n')
	must(w.t, err)
	s.address = strings.TrimSpace(line)
	return s
}

func (s *webServer) stop() { _, _ = s.process.Process.Signal(syscall.SIGTERM), s.process.Wait() }

// A tab is a page in a real browser. Any message on its console fails the test.
type tab struct {
	t   *testing.T
	ctx context.Context
	// root is the address of the list of tasks.
	root string
	// offline lets the console say that the server cannot be reached.
	offline *atomic.Bool
}

// needsBrowser comes first in a test, so that one which is skipped does no work.
func needsBrowser(t *testing.T) {
	t.Helper()
	if browser.Find() == "" {
		t.Skip("no browser: install Chromium, or name one in COPPICE_BROWSER")
	}
}

// browse serves the world's repository, and opens it.
func (w *world) browse() *tab {
	w.t.Helper()
	return w.openBrowser(w.web("0").address)
}

// sharedBrowser is started by the first test that needs it, and stopped by stopBrowser.
var sharedBrowser = sync.OnceValues(func() (first context.Context, err error) {
	first, stopBrowser, err = browser.Start(browser.Find(), filepath.Join(filepath.Dir(bin), "browser"))
	return first, err
})

var stopBrowser = func() {}

// openBrowser opens an address in a window that shares no cookies or storage with another test's.
func (w *world) openBrowser(address string) *tab {
	w.t.Helper()
	first, err := sharedBrowser()
	must(w.t, err)
	ctx, closeTabs := chromedp.NewContext(first, chromedp.WithNewBrowserContext())
	w.t.Cleanup(closeTabs)
	must(w.t, chromedp.Do(ctx))
	b := (&tab{t: w.t, ctx: ctx, offline: new(atomic.Bool)}).listen()
	b.do(chromedp.Navigate(address))
	b.until("true")
	b.root = b.text("location.href")
	return b
}

func (b *tab) listen() *tab {
	listening, stop := context.WithCancel(b.ctx)
	messages := chromedp.Console(listening)
	var reader sync.WaitGroup
	reader.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			} else if m.Source != "network" || !b.offline.Load() {
				b.t.Errorf("the console says: %v", m)
			}
		}
	})
	b.t.Cleanup(func() { stop(); reader.Wait() })
	return b
}

// another opens a path in another tab of the same browser.
func (b *tab) another(path string) (_ *tab, closeTab func()) {
	b.t.Helper()
	ctx, closeTab := chromedp.NewContext(b.ctx)
	other := &tab{b.t, ctx, b.root, b.offline}
	other.do()
	other.listen().open(path)
	return other, closeTab
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, actions...))
}

func (b *tab) open(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.root + path))
	b.until("true")
}

// leaving waits for the page that something leads to.
func (b *tab) leaving(lead func()) {
	b.t.Helper()
	b.text("window.left = 'yes'")
	lead()
	b.until("!window.left")
}

func (b *tab) reload() {
	b.t.Helper()
	b.leaving(func() { b.text("setTimeout(() => location.reload())") })
}

func (b *tab) until(expression string, arguments ...any) {
	b.t.Helper()
	if err := browser.Until(b.ctx, expression, arguments...); err != nil {
		page, _ := browser.Eval[string](b.ctx, "location.href + '\\n' + document.body.innerText")
		b.t.Fatalf("%v\non %.4000s", err, page)
	}
}

// text returns the value of an expression as text.
func (b *tab) text(expression string, arguments ...any) string {
	b.t.Helper()
	value, err := browser.Eval[string](b.ctx, "String("+expression+")", arguments...)
	must(b.t, err)
	return value
}

// see waits for an element that is shown and has some text, and seeNo until there is none.
func (b *tab) see(selector, text string) {
	b.t.Helper()
	b.until("shown(%s, %s).length", selector, text)
}

func (b *tab) seeNo(selector, text string) {
	b.t.Helper()
	b.until("!shown(%s, %s).length", selector, text)
}

// seeAll waits until these are the texts of the elements that match.
func (b *tab) seeAll(selector string, texts ...string) {
	b.t.Helper()
	b.until("shown(%s).map((e) => e.textContent.trim()).join('|') === %s", selector, strings.Join(texts, "|"))
}

// click waits until a mouse could reach the element.
func (b *tab) click(selector, text string) { b.t.Helper(); b.until("press(%s, %s)", selector, text) }

func (b *tab) follow(selector, text string) {
	b.t.Helper()
	b.leaving(func() { b.click(selector, text) })
}

func (b *tab) confirm() { b.t.Helper(); b.click("#confirm-yes", "") }

func (b *tab) choose(selector, value string) {
	b.t.Helper()
	b.until("choose(%s, %s)", selector, value)
}

// press sends each character with its key, as a keyboard does, so that a shortcut can keep it from being typed.
func (b *tab) press(keys string, modifiers ...chromedp.Modifier) {
	b.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		down, up := events[0], events[len(events)-1]
		down.Text = events[1].Text
		for _, event := range []*input.DispatchKeyEventParams{down, up} {
			chromedp.KeyModifiers(modifiers...)(event)
			_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, *event)
			must(b.t, err)
		}
	}
}

// fill pastes text into a field.
func (b *tab) fill(selector, text string) {
	b.t.Helper()
	b.click(selector, "")
	b.text("document.execCommand('insertText', false, %s)", text)
}

// drag presses the mouse on one element, and lets it go on another that is near.
func (b *tab) drag(from, to string) {
	b.t.Helper()
	b.until("reachable(%s) && reachable(%s)", to, from)
	for i, selector := range []string{from, to} {
		var x, y float64
		_, err := fmt.Sscanf(b.text("[shown(%s)[0].getBoundingClientRect().right - 4, topOf(%s) + 8]", selector, selector), "%f,%f", &x, &y)
		must(b.t, err)
		b.do(chromedp.MouseEvent(chromedp.MouseMoved, x, y))
		if i == 0 {
			b.do(chromedp.MouseEvent(chromedp.MousePressed, x, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
		} else {
			b.do(chromedp.MouseEvent(chromedp.MouseReleased, x, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
		}
	}
}

// lineNumber selects the number of a line of a file's diff.
func lineNumber(path, side string, line int) string {
	return fmt.Sprintf(".file[aria-label=%q] .number.%s[data-n='%d']", path, side, line)
}

// rowOf selects a task's row in a group of the list.
func rowOf(group, id string) string { return fmt.Sprintf("#group-%s [id^=%s]", group, id) }
