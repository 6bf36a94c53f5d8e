// Package forgemock stands in for GitHub's and GitLab's APIs on loopback, for tests that run the real gh and glab.
// It imports nothing of Coppice's.
package forgemock

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
)

// A Mock is a forge with one repository and its forks.
type Mock struct {
	t      testing.TB
	server *httptest.Server
	routes *http.ServeMux
	// webURL is the start of the forge's web and git addresses.
	webURL string
	env    []string
	// unauthorized and rateLimited write those replies in the forge's own form.
	unauthorized func(http.ResponseWriter)
	rateLimited  func(http.ResponseWriter, time.Duration)

	mu sync.Mutex
	// repos starts with the repository that requests are made to.
	repos    []*repo
	requests []*request
	users    []*user
	checks   []*check
	lastID   int

	signedOut    bool
	limitedCalls int
	limitedFor   time.Duration
	drops        []string
}

// A Request is a pull request or merge request.
type Request struct {
	Number int
	// Title is without GitLab's "Draft: ".
	Title, Body, Branch, Target string
	Draft                       bool
	// State is "open", "merged" or "closed".
	State    string
	FromFork bool
}

// A Comment is on the whole request if it has no Path, and on a whole file if it has no Line.
type Comment struct {
	// Author is "reviewer" by default, or "stranger" without CanWrite. An author's access never changes.
	Author        string
	CanWrite      bool
	Path          string
	Line, EndLine int
	OldSide       bool
	Body          string
	// Resolved needs a Path on GitHub, where only review threads can be resolved.
	Resolved bool
	// Reply adds the comment to the latest thread, whose place and resolution it takes.
	Reply bool
	// Review makes Body that of a GitHub review in this state, such as "CHANGES_REQUESTED". With a Path, the comment
	// belongs to such a review. On GitLab, "PENDING" hides the comment and "APPROVED" makes it a system note.
	Review string
}

type request struct {
	Request
	source            *repo
	head, mergeCommit string
	comments          []*comment
}

type comment struct {
	Comment
	id     int
	author *user
	commit string
	// first is the comment that starts the thread, which may be this one.
	first *comment
}

type user struct {
	id       int
	name     string
	canWrite bool
}

type check struct {
	id                       int
	request                  *request
	commit, name, state, log string
	// status marks a commit status on GitHub, and a trigger job on GitLab.
	status bool
}

// CLIs returns the folder that holds gh and glab, and skips the test if there is none.
func CLIs(t testing.TB) string {
	t.Helper()
	dir := os.Getenv("COPPICE_FORGE_CLIS")
	if dir == "" {
		t.Skip("needs gh and glab: run scripts/install-tools forges, and set COPPICE_FORGE_CLIS to .tools/forges/bin")
	}
	if !filepath.IsAbs(dir) {
		t.Fatalf("COPPICE_FORGE_CLIS must be an absolute path, not %s", dir)
	}
	return dir
}

func start(t testing.TB, path, bare string) *Mock {
	m := &Mock{t: t, routes: http.NewServeMux(), lastID: 1000}
	m.repos = []*repo{{id: m.newID(), path: path, bare: bare}}
	m.server = httptest.NewServer(http.HandlerFunc(m.serve))
	t.Cleanup(m.server.Close)
	// As the proxy for https, the mock refuses whatever a program tries to send to a real host.
	m.env = []string{"HTTPS_PROXY=" + m.server.URL}
	return m
}

func (m *Mock) newID() int {
	m.lastID++
	return m.lastID
}

// URL is the repository's remote URL. The mock serves no git: map it to the bare repository with url.insteadOf.
func (m *Mock) URL() string { return m.webURL + "/" + m.repos[0].path + ".git" }

// ForkURL registers the bare repository as a fork, and returns its remote URL.
func (m *Mock) ForkURL(bare string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	i := slices.IndexFunc(m.repos, func(r *repo) bool { return r.bare == bare })
	if i < 0 {
		i = len(m.repos)
		m.repos = append(m.repos, &repo{id: m.newID(), path: fmt.Sprintf("forker%d/widgets", i), bare: bare})
	}
	return m.webURL + "/" + m.repos[i].path + ".git"
}

// Env returns the variables that point gh or glab at the mock. PATH is not among them: see CLIs.
func (m *Mock) Env() []string { return slices.Clone(m.env) }

// Requests returns every request, oldest first.
func (m *Mock) Requests() (all []Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range m.requests {
		all = append(all, r.Request)
	}
	return all
}

// change runs f on a request, with its head up to date.
func (m *Mock) change(number int, f func(*request)) {
	m.t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.request(number)
	if r == nil {
		m.t.Fatalf("the forge has no request %d", number)
	}
	f(r)
}

// Comment adds a comment on the request's present head.
func (m *Mock) Comment(number int, c Comment) {
	m.t.Helper()
	m.change(number, func(r *request) {
		added := &comment{Comment: c, id: m.newID(), author: m.authorOf(c), commit: r.head}
		added.first = added
		if c.Reply {
			added.first = r.comments[len(r.comments)-1].first
		}
		r.comments = append(r.comments, added)
	})
}

func (m *Mock) authorOf(c Comment) *user {
	name := c.Author
	if name == "" && c.CanWrite {
		name = "reviewer"
	} else if name == "" {
		name = "stranger"
	}
	for _, u := range m.users {
		if u.name == name {
			if u.canWrite != c.CanWrite {
				m.t.Errorf("%s has comments both with and without CanWrite", name)
			}
			return u
		}
	}
	u := &user{id: m.newID(), name: name, canWrite: c.CanWrite}
	m.users = append(m.users, u)
	return u
}

// SetCheck adds a run of a check on the request's present head, in place of any with that name. The state is
// "passed", "failed", "pending" or "skipped".
func (m *Mock) SetCheck(number int, name, state, log string) {
	m.t.Helper()
	m.addCheck(number, &check{name: name, state: state, log: log})
}

// SetStatus is SetCheck for a check that has no log: a commit status on GitHub, or a trigger job on GitLab.
func (m *Mock) SetStatus(number int, name, state string) {
	m.t.Helper()
	m.addCheck(number, &check{name: name, state: state, status: true})
}

func (m *Mock) addCheck(number int, c *check) {
	m.t.Helper()
	if !slices.Contains([]string{"passed", "failed", "pending", "skipped"}, c.state) {
		m.t.Fatalf("a check cannot be %q", c.state)
	}
	m.change(number, func(r *request) {
		c.id, c.request, c.commit = m.newID(), r, r.head
		m.checks = append(m.checks, c)
	})
}

// latestChecks returns the last run of each check, or of each status, on a commit.
func (m *Mock) latestChecks(commit string, status bool) (latest []*check) {
	for _, c := range m.checks {
		if c.commit == commit && c.status == status {
			latest = append(slices.DeleteFunc(latest, func(old *check) bool { return old.name == c.name }), c)
		}
	}
	return latest
}

// Close closes a request without merging it.
func (m *Mock) Close(number int) {
	m.t.Helper()
	m.change(number, func(r *request) { r.State = "closed" })
}

// MarkMerged records that a request was merged as commit. It changes no branch.
func (m *Mock) MarkMerged(number int, commit string) {
	m.t.Helper()
	m.change(number, func(r *request) { r.State, r.mergeCommit = "merged", commit })
}

// request returns nil if there is none with that number. An open request follows its branch.
func (m *Mock) request(number int) *request {
	if number < 1 || number > len(m.requests) {
		return nil
	}
	r := m.requests[number-1]
	if r.State == "open" {
		if tip := r.source.tip(r.Branch); tip != "" {
			r.head = tip
		}
	}
	return r
}

// openRequest returns the open request from a branch to a target, or nil.
func (m *Mock) openRequest(source *repo, branch, target string) *request {
	for _, r := range m.requests {
		if r.State == "open" && r.source == source && r.Branch == branch && r.Target == target {
			return r
		}
	}
	return nil
}

func (m *Mock) addRequest(source *repo, r Request) *request {
	r.Number, r.State, r.FromFork = len(m.requests)+1, "open", source != m.repos[0]
	m.requests = append(m.requests, &request{Request: r, source: source})
	return m.request(r.Number)
}

func (c *comment) createdAt() time.Time {
	return time.Date(2024, 1, 1, 0, 0, c.id, 0, time.UTC)
}
