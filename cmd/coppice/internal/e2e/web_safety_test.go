//go:build linux

package e2e

import (
	"encoding/json"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/coppice/coppice/runner/task"
)

// A visitor makes plain requests of a site, with the cookies that it has been given.
type visitor struct {
	t *testing.T
	http.Client
}

func newVisitor(t *testing.T) *visitor {
	jar, err := cookiejar.New(nil)
	must(t, err)
	return &visitor{t, http.Client{Jar: jar}}
}

// ask takes names and values of headers last.
func (v *visitor) ask(method, address, form string, headers ...string) (*http.Response, string) {
	v.t.Helper()
	req, err := http.NewRequest(method, address, strings.NewReader(form))
	must(v.t, err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	if host := req.Header.Get("Host"); host != "" {
		for _, cookie := range v.Jar.Cookies(req.URL) {
			req.AddCookie(cookie)
		}
		req.Host = host
	}
	response, err := v.Do(req)
	must(v.t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	must(v.t, err)
	return response, string(body)
}

func (v *visitor) status(method, address, form string, headers ...string) int {
	v.t.Helper()
	response, _ := v.ask(method, address, form, headers...)
	return response.StatusCode
}

func TestTheWebFaceLetsInOnlyItsOwnPagesWithTheToken(t *testing.T) {
	w := newWorld(t)
	w.sh("echo private >.env; git checkout -qb private; echo private >secret; git add secret; git commit -qm s; git checkout -q main")
	c := w.serve()
	id := c.work("echo '<svg/>' >a.svg; echo '<p>' >page.html; ln -s ~/repo/.env link", args{"name": "hidden-name"}).TaskID
	s := w.web("0")
	contains(t, "the address", s.address, "http://127.0.0.1:")
	origin, _, _ := strings.Cut(s.address, "/?")
	v, stranger := newVisitor(t), newVisitor(t)
	response, page := v.ask("GET", s.address, "")
	root := response.Request.URL.String()
	contains(t, "the page", page, "hidden-name")
	lacks(t, "the page and its address", page+root, strings.Split(s.address, "=")[1], "<script>")
	contains(t, "the cookie", response.Request.Response.Header.Get("Set-Cookie"), "HttpOnly", "SameSite=Strict")
	contains(t, "the policy", response.Header.Get("Content-Security-Policy"), "default-src 'none'", "script-src 'self';", "img-src 'self';")
	lacks(t, "the policy", response.Header.Get("Content-Security-Policy"), "unsafe")
	same(t, "the cookies that another server here is sent", len(v.Jar.Cookies(&url.URL{Scheme: "http", Host: "127.0.0.1:1", Path: "/"})), 0)
	same(t, "the token's file", w.sh("ls -l ../state/web-token | cut -c1-10"), "-rw-------")

	for _, address := range []string{origin, origin + "/?token=", origin + "/?token=wrong", root, root + "events", root + "tasks/" + id} {
		response, page := stranger.ask("GET", address, "", "Cookie", "coppice=wrong")
		same(t, "a stranger at "+address, response.StatusCode, http.StatusUnauthorized)
		lacks(t, "what a stranger sees", page, "hidden-name", strings.TrimPrefix(root, origin))
	}
	discard := root + "do/discard"
	same(t, "a stranger's form", stranger.status("POST", discard, "task_id="+id), http.StatusUnauthorized)
	for _, header := range [][]string{
		{"Host", "example.test"}, {"Origin", "http://127.0.0.1:1"}, {"Origin", "null"}, {"Sec-Fetch-Site", "same-site"},
	} {
		same(t, "a form with "+strings.Join(header, ": "), v.status("POST", discard, "task_id="+id, header...), http.StatusForbidden)
	}
	same(t, "a form as a link", v.status("GET", discard+"?task_id="+id, ""), http.StatusNotFound)
	_, refusal := v.ask("POST", root+"do/merge", "task_id="+id)
	contains(t, "a merge of no revision", refusal, "data-refused")
	same(t, "the task after all that", c.wait(id).Review, task.Pending)
	same(t, "through a tunnel", v.status("GET", root, "", "Host", "localhost:9"), http.StatusOK)
	same(t, "an unknown task", v.status("GET", root+"tasks/absent", ""), http.StatusNotFound)

	_, page = v.ask("GET", root+"tasks/"+id+"/review", "")
	file := origin + html.UnescapeString(regexp.MustCompile(`<img src="([^"]*/file\?path=)`).FindStringSubmatch(page)[1])
	for path, want := range map[string]string{"a.svg": "image/svg+xml", "page.html": "text/plain; charset=utf-8"} {
		response, _ := v.ask("GET", file+path, "")
		same(t, "the type of "+path, response.Header.Get("Content-Type"), want)
		contains(t, "its policy", response.Header.Get("Content-Security-Policy"), "sandbox")
	}
	_, target := v.ask("GET", file+"link", "")
	same(t, "a link's content", target, w.repo+"/.env")
	otherTree := strings.Replace(file, c.diff(id).Revision, w.sh("git rev-parse private^{tree}"), 1)
	for _, address := range []string{file + ".env", file + "../repo/.env", file + w.repo + "/.env", file + "src", otherTree + "secret"} {
		same(t, address, v.status("GET", address, ""), http.StatusNotFound)
	}

	port := origin[strings.LastIndex(origin, ":")+1:]
	contains(t, "a port in use", w.coppice("web", "--port", port).stderr, "address already in use", "--port")
	contains(t, "a port out of range", w.coppice("web", "--port", "70000").stderr, "--port")
}

func TestTheBrowserIsOpenedWithAnAddressThatWorksOnce(t *testing.T) {
	w := newWorld(t)
	w.write("../opener", "#!/bin/sh\necho \"$1\" >~/draft; mv ~/draft ~/opened\n")
	w.sh("chmod +x ../opener")
	cmd := w.with("BROWSER="+w.dir+"/opener").command("coppice", "web", "--port", "0", "--json")
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	defer (&webServer{process: cmd}).stop()
	var printed struct{ URL string }
	must(t, json.NewDecoder(stdout).Decode(&printed))
	eventually(t, "the browser is opened", func() bool { return w.has("../opened") })
	for address, want := range map[string]int{strings.TrimSpace(w.read("../opened")): http.StatusUnauthorized, printed.URL: http.StatusOK} {
		same(t, "the first visit", newVisitor(t).status("GET", address, ""), http.StatusOK)
		same(t, "the second", newVisitor(t).status("GET", address, ""), want)
	}
}

func TestHostileTextStaysTextInTheBrowser(t *testing.T) {
	takesLong(t)
	needsBrowser(t)
	var fetched atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { fetched.Add(1) }))
	defer elsewhere.Close()
	// It is a file's name and a branch's too, so it has no slash or space. It turns the direction of the text after it.
	const hostile, shown = "\"'><x-bad>&amp;{{.}}\u202e", `"'><x-bad>&amp;{{.}}`
	w := newWorld(t, "BAD="+hostile)
	w.write("../answer", hostile+"\n\n<x-bad onclick=x>\n<script>alert(1)</script>\n\n[one](javascript:alert(1)) <javascript:alert(2)> "+
		"[two](/do/discard) [three](data:text/html,x) ![remote]("+elsewhere.URL+"/a.png) [fine](https://example.test/\"><x-bad>)\n\n"+
		"| a |\n|:-:|\n| <x-bad> |\n\n```\"><x-bad>\n<x-bad>\n```\n\n```html\n<x-bad>\n```\n")
	w.write("../picture.svg", `<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="document.title='ran'">`+
		`<script>fetch("`+elsewhere.URL+`")</script></svg>`)
	w.sh(`git checkout -qb "$(printf %s "$BAD" | tr -d .)"; (echo "f$BAD"; seq 20) >src/code.js; git add -A; git commit -qm code`)
	c := w.serve()
	script := "# " + hostile + `
		mkdir "$BAD"; echo "$BAD" >"$BAD/$BAD"; printf x >"$(printf 'new\nline\377')"; echo "$BAD" >>src/code.js; cp ~/picture.svg .
		cat ~/answer; echo "$BAD" >&2`
	id := c.work(script, args{"edit_scope": []string{"src"}, "verify": "echo \"$BAD\" # " + hostile}).TaskID
	c.run("# "+hostile+"\nmkdir \"$BAD\"; echo other >\"$BAD/$BAD\"; echo \"$BAD\" >&2; false", isolated)
	c.revise(id, noting(note("src/code.js", 22, hostile)))
	asks := c.start("@run echo "+strings.Trim(hostile, "\"'")+"\n", isolated, args{"backend": "agy-acp", "ask": true}).TaskID
	c.watch(asks, args{"wait": true})
	c.message(asks, hostile, args{"delivery": "queue"})
	chooses := c.start("@choose "+hostile, isolated, args{"backend": "agy-acp", "ask": true}).TaskID
	batch := call[task.Waited](c, "batch_tasks", args{"tasks": []args{{"prompt": script, "attempts": 2, "name": "try"}, {"prompt": "# " + hostile}}})

	b := w.browse()
	isText := func(places ...string) {
		t.Helper()
		for _, place := range places {
			b.see(place, "<x-bad>")
		}
		same(t, "elements that the text made", b.text(`[...document.querySelectorAll("x-bad, [onclick], main script, [href^=javascript], [href^=data], img:not([src^='/'])")]`), "")
		same(t, "the page turns text around", b.text(`document.body.textContent.includes("\u202e")`), "false")
	}
	b.see("a.name", shown)
	isText(".remarks .waiting", "#collisions code")
	b.open("?q=" + url.QueryEscape(hostile) + "&agent=" + url.QueryEscape(hostile))
	contains(t, "the search", b.text("shown('#search')[0].value"), shown)
	isText()

	b.open("tasks/" + id)
	isText("h1", ".tabs", ".own", ".markdown p", ".markdown pre", ".markdown td", ".note", ".tool", ".entry.tail", "#now .notice", ".clamp", ".check-run")
	contains(t, "the title", b.text("document.title"), shown)
	b.seeAll(".markdown a", "[image] remote", "fine")
	b.open("tasks/" + asks)
	isText(".request pre", ".held", ".note")
	b.see(".request pre", "<U+202E>")
	b.open("tasks/" + chooses)
	isText(".request pre")
	b.fill(".request textarea", hostile)
	b.click(".request button", "Answer")
	isText(".own + .own, .note + .own")
	b.open("batches/" + batch.BatchID)
	isText(".row")
	b.open("batches/" + batch.BatchID + "/compare?task=try")
	isText(".answer", ".fold", ".line")

	b.open("tasks/" + id + "/review")
	b.click(".tree a", "code.js")
	b.click("[aria-label='src/code.js'] .gap button", "")
	isText(".tree summary", ".tree a", ".fold", ".hunk", ".added", ".expanded", ".line .draft", ".notice.failed", ".notice.waiting")
	b.see(".added", "<U+202E>")
	for _, name := range []string{"<x-bad>", `new\nline\xff`} {
		b.until("(shown('.file', %s)[0]?.querySelector('[data-comment-file]').click(), shown('#comment').length)", name)
		b.press("Named")
		b.click("#comment-save", "")
		b.seeNo("#comment", "")
		b.see(".attached .draft", name)
	}
	b.click("#open-merge", "")
	isText("#merge")
	b.click("#merge .primary", "")
	isText(".job .cause")
	b.click(".job button", "Allow the files out of scope")
	b.see(".job", "Merged into")
	isText(".job .title", ".job .check-run")

	b.open("tasks/" + id + "/review?turn=1")
	b.click(".tree a", "picture.svg")
	b.until("shown('.images img')[0]?.naturalWidth === 9")
	same(t, "requests that the pages made elsewhere", fetched.Load(), 0)
	// Opened by itself, the picture is refused its script, and the console says so.
	alone, closeTab := chromedp.NewContext(b.ctx)
	defer closeTab()
	picture := &tab{t: t, ctx: alone}
	picture.do(chromedp.Navigate(b.text("shown('.images img')[0].src")))
	same(t, "the picture's title", picture.text("document.documentElement.nodeName + document.title"), "svg")
	same(t, "requests that it made", fetched.Load(), 0)
}
