package forgemock

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

// GitLab starts a mock of GitLab whose project, in a subgroup, has the branches of a bare repository.
func GitLab(t testing.TB, bare string) *Mock {
	m := start(t, "acme/tools/widgets", bare)
	m.webURL = m.server.URL
	m.env = append(m.env, "GITLAB_HOST="+m.server.Listener.Addr().String(), "API_PROTOCOL=http", "GITLAB_TOKEN="+token)
	m.unauthorized = func(w http.ResponseWriter) {
		reply(w, http.StatusUnauthorized, object{"message": "401 Unauthorized"})
	}
	m.rateLimited = func(w http.ResponseWriter, after time.Duration) {
		w.Header().Set("Retry-After", seconds(after))
		http.Error(w, "Retry later", http.StatusTooManyRequests)
	}
	g := gitlab{m}
	m.routes.HandleFunc("/", notFound)
	m.routes.HandleFunc("GET /api/v4/user", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, object{"id": 1, "username": "me"})
	})
	g.route("GET", "", g.getProject)
	g.route("POST", "/merge_requests", g.createRequest)
	g.route("GET", "/merge_requests", g.inTarget(g.listRequests))
	g.route("GET", "/merge_requests/{number}", g.inTarget(m.withRequest(g.getRequest)))
	g.route("PUT", "/merge_requests/{number}", g.inTarget(m.withRequest(g.editRequest)))
	g.route("GET", "/merge_requests/{number}/discussions", g.inTarget(m.withRequest(g.listDiscussions)))
	g.route("GET", "/members/all/{id}", g.inTarget(g.getMember))
	g.route("GET", "/pipelines/{id}/jobs", g.inSource(g.listJobs(false)))
	g.route("GET", "/pipelines/{id}/bridges", g.inSource(g.listJobs(true)))
	g.route("GET", "/jobs/{id}/trace", g.inSource(m.serveLog))
	return m
}

type gitlab struct{ *Mock }

// project returns the one that the route names by path or id, or nil.
func (g gitlab) project(r *http.Request) *repo {
	for _, found := range g.repos {
		if name := r.PathValue("project"); strings.EqualFold(name, found.path) || name == strconv.Itoa(found.id) {
			return found
		}
	}
	return nil
}

func only(allowed func(*http.Request) bool, handle http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if allowed(r) {
			handle(w, r)
		} else {
			notFound(w, r)
		}
	}
}

func (g gitlab) route(method, path string, handle http.HandlerFunc) {
	exists := func(r *http.Request) bool { return g.project(r) != nil }
	g.routes.HandleFunc(method+" /api/v4/projects/{project}"+path, only(exists, handle))
}

// inTarget serves a route only in the project that requests are made to.
func (g gitlab) inTarget(handle http.HandlerFunc) http.HandlerFunc {
	return only(func(r *http.Request) bool { return g.project(r) == g.repos[0] }, handle)
}

// inSource serves a job or a pipeline only in the project where it ran, which for a fork's request is the fork.
func (g gitlab) inSource(handle http.HandlerFunc) http.HandlerFunc {
	return only(func(r *http.Request) bool {
		job := g.job(r)
		return job != nil && job.request.source == g.project(r)
	}, handle)
}

// job returns the check with the route's id, or nil. A pipeline has the id of its last job.
func (g gitlab) job(r *http.Request) *check {
	for _, c := range g.checks {
		if c.id == atoi(r.PathValue("id")) {
			return c
		}
	}
	return nil
}

func (g gitlab) getProject(w http.ResponseWriter, r *http.Request) {
	reply(w, http.StatusOK, object{"id": g.project(r).id, "path_with_namespace": g.project(r).path})
}

func fullTitle(r *request) string {
	if r.Draft {
		return "Draft: " + r.Title
	}
	return r.Title
}

// mergeRequest has the fields that a list gives. Every merge is a squash onto a fast-forward target.
func (g gitlab) mergeRequest(r *request) object {
	return object{
		"id": 5000 + r.Number, "iid": r.Number, "state": strings.Replace(r.State, "open", "opened", 1),
		"web_url": fmt.Sprintf("%s/%s/-/merge_requests/%d", g.webURL, g.repos[0].path, r.Number),
		"title":   fullTitle(r), "description": orNull(r.Body), "draft": r.Draft,
		"source_branch": r.Branch, "target_branch": r.Target,
		"source_project_id": r.source.id, "target_project_id": g.repos[0].id,
		"sha": orNull(r.head), "merge_commit_sha": nil, "squash_commit_sha": orNull(r.mergeCommit),
		"has_conflicts": g.conflicts(r),
	}
}

// getRequest gives the last pipeline that ran, which after a push may be that of an older commit.
func (g gitlab) getRequest(w http.ResponseWriter, _ *http.Request, found *request) {
	o := g.mergeRequest(found)
	o["head_pipeline"] = nil
	for _, c := range g.checks {
		if c.request == found {
			o["head_pipeline"] = object{"id": c.id, "project_id": found.source.id, "sha": c.commit, "ref": found.Branch}
		}
	}
	reply(w, http.StatusOK, o)
}

func (g gitlab) listRequests(w http.ResponseWriter, r *http.Request) {
	state, branch := cmp.Or(r.FormValue("state"), "all"), r.FormValue("source_branch")
	var all []object
	for _, found := range slices.Backward(g.requests) {
		if branch != "" && found.Branch != branch {
			continue
		}
		if o := g.mergeRequest(g.request(found.Number)); state == "all" || o["state"] == state {
			all = append(all, o)
		}
	}
	reply(w, http.StatusOK, page(w, r, all))
}

var (
	draftPrefix = regexp.MustCompile(`(?i)^(draft:|\[draft\]|\(draft\))\s*`)
	quickAction = regexp.MustCompile(`(?im)^/(merge|close|approve|ready|draft|label|assign)( .*)?$`)
)

// setText gives r a title and a description as GitLab would, or refuses the call and returns false.
func (g gitlab) setText(w http.ResponseWriter, r *Request, title, description string) bool {
	var problem object
	switch {
	case strings.TrimSpace(title) == "":
		problem = object{"title": []string{"can't be blank"}}
	case utf8.RuneCountInString(title) > 255:
		problem = object{"title": []string{"is too long (maximum is 255 characters)"}}
	case utf8.RuneCountInString(description) > 1<<20:
		problem = object{"description": []string{"is too long (maximum is 1048576 characters)"}}
	}
	if problem != nil {
		reply(w, http.StatusBadRequest, object{"message": problem})
		return false
	}
	if action := quickAction.FindString(description); action != "" {
		g.t.Errorf("GitLab would run the quick action %q in a description", action)
	}
	r.Title, r.Draft = draftPrefix.ReplaceAllString(title, ""), draftPrefix.MatchString(title)
	r.Body = strings.TrimRight(description, " \r\n")
	return true
}

func (g gitlab) createRequest(w http.ResponseWriter, r *http.Request) {
	var in struct {
		Title, Description string
		SourceBranch       string `json:"source_branch"`
		TargetBranch       string `json:"target_branch"`
		TargetProjectID    int    `json:"target_project_id"`
	}
	if !decode(w, r, &in) {
		return
	}
	source, added := g.project(r), Request{Branch: in.SourceBranch, Target: in.TargetBranch}
	refuse := func(status int, message string) { reply(w, status, object{"message": []string{message}}) }
	switch other := g.openRequest(source, added.Branch, added.Target); {
	case cmp.Or(in.TargetProjectID, source.id) != g.repos[0].id:
		refuse(http.StatusUnprocessableEntity, "The mock takes no requests into a fork")
	case source.tip(added.Branch) == "":
		refuse(http.StatusBadRequest, "Source branch does not exist")
	case g.repos[0].tip(added.Target) == "":
		refuse(http.StatusBadRequest, "Target branch does not exist")
	case other != nil:
		refuse(http.StatusConflict,
			fmt.Sprintf("Another open merge request already exists for this source branch: !%d", other.Number))
	case g.setText(w, &added, in.Title, in.Description):
		reply(w, http.StatusCreated, g.mergeRequest(g.addRequest(source, added)))
	}
}

func (g gitlab) editRequest(w http.ResponseWriter, r *http.Request, found *request) {
	in := struct{ Title, Description string }{fullTitle(found), found.Body}
	if decode(w, r, &in) && g.setText(w, &found.Request, in.Title, in.Description) {
		g.getRequest(w, r, found)
	}
}

func (g gitlab) listJobs(bridges bool) http.HandlerFunc {
	statuses := map[string]string{"passed": "success", "failed": "failed", "pending": "running", "skipped": "skipped"}
	return func(w http.ResponseWriter, r *http.Request) {
		var jobs []object
		for _, c := range slices.Backward(g.latestChecks(g.job(r).commit, bridges)) {
			jobs = append(jobs, object{
				"id": c.id, "name": c.name, "status": statuses[c.state], "allow_failure": false,
				"web_url": fmt.Sprintf("%s/%s/-/jobs/%d", g.webURL, c.request.source.path, c.id),
			})
		}
		reply(w, http.StatusOK, page(w, r, jobs))
	}
}
