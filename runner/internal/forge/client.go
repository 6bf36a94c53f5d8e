package forge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"
)

// A program is a forge's own command line tool.
type program string

const (
	gh   program = "gh"
	glab program = "glab"
)

const (
	callTimeout = 2 * time.Minute
	maxReply    = 64 << 20
	maxPages    = 500
)

// quietEnv turns off prompts, pagers, colour, debugging, update checks and telemetry.
var quietEnv = []string{
	"NO_COLOR=1", "CLICOLOR=0", "CLICOLOR_FORCE=0", "PAGER=cat", "DEBUG=",
	"GH_PROMPT_DISABLED=1", "GH_PAGER=cat", "GH_FORCE_TTY=", "GH_DEBUG=", "GH_NO_UPDATE_NOTIFIER=1", "GH_TELEMETRY=false",
	"GLAB_NO_PROMPT=1", "GLAB_PAGER=cat", "GLAB_DEBUG=", "GLAB_DEBUG_HTTP=", "GLAB_CHECK_UPDATE=false",
	"GLAB_SEND_TELEMETRY=false",
}

// A client calls one host's API with "gh api" or "glab api".
type client struct {
	program   program
	host, dir string
}

// A call is one HTTP request.
type call struct {
	method, path string
	// body, if set, is sent as JSON.
	body  any
	flags []string
}

func (c client) get(ctx context.Context, path string, out any) error {
	return c.send(ctx, http.MethodGet, path, nil, out)
}

// send makes a call, and decodes its reply into out unless that is nil.
func (c client) send(ctx context.Context, method, path string, body, out any) error {
	_, err := c.exchange(ctx, call{method: method, path: path, body: body}, out)
	return err
}

func (c client) exchange(ctx context.Context, call call, out any) (http.Header, error) {
	body := tailBuffer{limit: maxReply}
	header, err := c.run(ctx, call, &body)
	if err != nil || out == nil {
		return header, err
	}
	if err := json.Unmarshal(body.bytes(), out); err != nil {
		return nil, &Failure{
			What: fmt.Sprintf("the reply from %s cannot be read (%v)", c.host, err),
			Fix:  fmt.Sprintf("check that %s is up to date, and that no proxy answers in the forge's place", c.program),
		}
	}
	return header, nil
}

// eachPage decodes each page of a list and passes it to use. Both forges link to the next page. Only its number is
// followed, so a reply cannot send the token elsewhere.
func eachPage[Page any](ctx context.Context, c client, path string, use func(Page)) error {
	separator := "?"
	if strings.Contains(path, "?") {
		separator = "&"
	}
	for number := 1; number <= maxPages; number++ {
		var page Page
		pagePath := fmt.Sprintf("%s%sper_page=100&page=%d", path, separator, number)
		header, err := c.exchange(ctx, call{method: http.MethodGet, path: pagePath}, &page)
		if err != nil {
			return err
		}
		use(page)
		if !strings.Contains(header.Get("Link"), `rel="next"`) && header.Get("X-Next-Page") == "" {
			return nil
		}
	}
	return c.tooManyPages()
}

// list returns the items of all pages, where each page is an array.
func list[Item any](ctx context.Context, c client, path string) ([]Item, error) {
	var all []Item
	err := eachPage(ctx, c, path, func(page []Item) { all = append(all, page...) })
	return all, err
}

// run makes a call and streams the reply's body to w. It does not use proc, which cuts long lines: a page of JSON is
// one line.
func (c client) run(ctx context.Context, call call, w io.Writer) (http.Header, error) {
	limited, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	cmd, err := c.command(limited, call)
	if err != nil {
		return nil, err
	}
	reply, stderr := newReply(w), tailBuffer{limit: 4096}
	cmd.Stdout, cmd.Stderr = reply, &stderr
	err = cmd.Run()
	switch {
	case (err == nil || errors.Is(err, exec.ErrWaitDelay)) && reply.status/100 == 2:
		return reply.header, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case limited.Err() != nil:
		return nil, c.connectionFailed(fmt.Sprintf("no answer in %s", callTimeout))
	case cmd.ProcessState == nil:
		return nil, c.cannotStart(err)
	}
	return nil, c.explain(reply, cmd.ProcessState, string(stderr.bytes()))
}

func (c client) command(ctx context.Context, call call) (*exec.Cmd, error) {
	cmd := exec.CommandContext(ctx, string(c.program), "api", "--include", "--method", call.method)
	cmd.Dir, cmd.WaitDelay = c.dir, time.Second
	cmd.Env = append(cmd.Environ(), quietEnv...)
	if c.program == glab && strings.Contains(c.host, ":") {
		// glab's --hostname refuses a port. Without that flag it prefers the host of a git remote, so hide those.
		cmd.Env = append(cmd.Env, "GIT_DIR="+os.DevNull)
		if hostInVariable(glab, "GITLAB_HOST").name != c.host {
			cmd.Env = append(cmd.Env, "GITLAB_HOST="+c.host)
		}
	} else {
		cmd.Args = append(cmd.Args, "--hostname", c.host)
	}
	if call.body != nil {
		data, err := json.Marshal(call.body)
		if err != nil {
			return nil, err
		}
		cmd.Stdin = bytes.NewReader(data)
		cmd.Args = append(cmd.Args, "--header", "Content-Type: application/json", "--input", "-")
	}
	cmd.Args = append(append(cmd.Args, call.flags...), call.path)
	return cmd, nil
}
