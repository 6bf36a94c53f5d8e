// Package browser drives a headless Chromium, for the tests, the benchmark and the screenshots of coppice web.
// It imports nothing of Coppice's.
package browser

import (
	"cmp"
	"context"
	_ "embed" // for page.js
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/chromedp"
)

// Find returns the program that COPPICE_BROWSER names, or a Chromium on PATH, or "".
func Find() string {
	found := os.Getenv("COPPICE_BROWSER")
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		path, _ := exec.LookPath(name)
		found = cmp.Or(found, path)
	}
	return found
}

// Start starts a browser that has an empty home and reaches only this machine. The context is its first tab.
func Start(program, home string) (tab context.Context, stop func(), err error) {
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program), chromedp.UserDataDir(home + "/profile"), chromedp.WindowSize(1280, 900), chromedp.DisableGPU,
		chromedp.NoInheritEnv, chromedp.Env("HOME="+home, "PATH=/usr/bin:/bin"), chromedp.WSURLReadTimeout(Patience),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // it does not start as root otherwise
	})
	allocator, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	tab, _ = chromedp.NewContext(allocator)
	return tab, func() { _ = chromedp.Cancel(tab); stopBrowser() }, chromedp.Do(tab)
}

// Patience only keeps a broken run from hanging.
var Patience = 2 * time.Minute

// helpers declares the functions that an expression can use.
//
//go:embed page.js
var helpers string

// Eval returns the value of a JavaScript expression, in which each %s stands for the next argument as a literal.
func Eval[Value any](tab context.Context, expression string, arguments ...any) (Value, error) {
	limited, stop := context.WithTimeout(tab, Patience)
	defer stop()
	program := "(async () => {" + helpers + "\nreturn (" + fill(expression, arguments) + ")})()"
	return chromedp.Run(limited, chromedp.Evaluate[Value](program, chromedp.EvalAwaitPromise))
}

// Until waits for an expression to be true in a page whose scripts have started. Pages may change meanwhile.
func Until(tab context.Context, expression string, arguments ...any) error {
	for giveUp := time.Now().Add(Patience); ; time.Sleep(10 * time.Millisecond) {
		holds, err := Eval[bool](tab, "await soon(() => isReady() && ("+expression+"))", arguments...)
		if holds {
			return nil
		}
		if time.Now().After(giveUp) || tab.Err() != nil {
			return fmt.Errorf("it never became true: %s: %w", fill(expression, arguments), cmp.Or(err, context.DeadlineExceeded))
		}
	}
}

func fill(expression string, arguments []any) string {
	var filled strings.Builder
	for _, argument := range arguments {
		literal, _ := json.Marshal(argument)
		before, after, _ := strings.Cut(expression, "%s")
		filled.WriteString(before + string(literal))
		expression = after
	}
	return filled.String() + expression
}
