// Photograph prints a PNG of a review in the demo of the coppice that its argument names.
// Of Coppice's packages it imports only scripts/browser.
package main

import (
	"bufio"
	"context"
	"errors"
	"log"
	"os"
	"os/exec"
	"strings"

	"github.com/chromedp/chromedp"

	"github.com/coppice/coppice/scripts/browser"
)

func main() {
	if err := photograph(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

// steps are expressions that each become true in turn.
var steps = []string{
	`press("a.name", "discount-codes")`,
	`press("[aria-label$='.png'] [data-read]")`,
	`shown(".added", "DEBUG")[0]?.querySelector(".new").dispatchEvent(new MouseEvent("mousedown", {bubbles: true}))`,
	`document.body.dispatchEvent(new MouseEvent("mouseup", {bubbles: true}))`,
	`document.execCommand("insertText", false, "This line was for debugging. Please take it out.")`,
	`press("#comment-save")`,
	`shown("#open-send").length && !shown("#comment").length && (document.activeElement.blur(), scrollTo(0, 0), true)`,
}

func photograph(coppice string) error {
	home, err := os.MkdirTemp("", "browser-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	demo := exec.CommandContext(context.Background(), coppice, "demo", "--web", "--no-open")
	stdout, err := demo.StdoutPipe()
	if err := errors.Join(err, demo.Start()); err != nil {
		return err
	}
	defer func() { _, _ = demo.Process.Signal(os.Interrupt), demo.Wait() }()
	address, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return err
	}
	tab, stop, err := browser.Start(browser.Find(), home)
	defer stop()
	if err != nil {
		return err
	}
	if err := chromedp.Do(tab, chromedp.EmulateViewport(1200, 1016), chromedp.Navigate(strings.TrimSpace(address))); err != nil {
		return err
	}
	for _, step := range steps {
		if err := browser.Until(tab, step); err != nil {
			return err
		}
	}
	picture, err := chromedp.Run(tab, chromedp.CaptureScreenshot())
	if err != nil {
		return err
	}
	_, err = os.Stdout.Write(picture)
	return err
}
