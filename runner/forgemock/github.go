package forgemock

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

// logHost stands for the storage that GitHub redirects to for a job's log.
const logHost = "logs.localhost"

// GitHub starts a mock of GitHub whose repository has the branches of a bare one.
func GitHub(t testing.TB, bare string) *Mock {
	m := start(t, "acme/widgets", bare)
	// github.localhost is the one host that gh speaks plain http to, and only a proxy can give it a port.
	m.webURL = "http://github.localhost"
	m.env = append(m.env, "GH_HOST=github.localhost", "GH_TOKEN="+token, "HTTP_PROXY="+m.server.URL)
	m.unauthorized = func(w http.ResponseWriter) {
		reply(w, http.StatusUnauthorized, object{"message": "Bad credentials"})
	}
	m.rateLimited = func(w http.ResponseWriter, after time.Duration) {
		w.Header().Set("Retry-After", seconds(after))
		reply(w, http.StatusForbidden, object{"message": "You have exceeded a secondary rate limit."})
	}
	g, route := github{m}, m.routes.HandleFunc
	const base = " /repos/acme/widgets"
	route("/", notFound)
	route("GET /user", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, object{"login": "me"}) })
	route("GET /repos/{owner}/{name}", g.getRepo)
	route("POST /graphql", g.graphQL)
	route("GET"+base+"/pulls", g.listPulls)
	route("POST"+base+"/pulls", g.createPull)
	route("GET"+base+"/pulls/{number}", m.withRequest(g.getPull))
	route("PATCH"+base+"/pulls/{number}", m.withRequest(g.editPull))
	route("GET"+base+"/pulls/{number}/comments", m.withRequest(g.listReviewComments))
	route("GET"+base+"/pulls/{number}/reviews", m.withRequest(g.listReviews))
	route("GET"+base+"/issues/{number}/comments", m.withRequest(g.listIssueComments))
	route("GET"+base+"/collaborators/{user}/permission", g.getPermission)
	route("GET"+base+"/commits/{commit}/check-runs", g.listCheckRuns)
	route("GET"+base+"/commits/{commit}/status", g.listStatuses)
	route("GET"+base+"/actions/jobs/{id}/logs", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://"+logHost+"/logs/"+r.PathValue("id")+"?sig=signature", http.StatusFound)
	})
	route("GET /logs/{id}", m.serveLog)
	return m
}

type github struct{ *Mock }

func githubRepo(r *repo) object {
	return object{"id": r.id, "full_name": r.path, "owner": object{"login": r.owner()}}
}

func (g github) getRepo(w http.ResponseWriter, r *http.Request) {
	for _, found := range g.repos {
		if strings.EqualFold(found.path, r.PathValue("owner")+"/"+r.PathValue("name")) {
			reply(w, http.StatusOK, githubRepo(found))
			return
		}
	}
	notFound(w, r)
}

// pull has the fields that a list gives.
func (g github) pull(r *request) object {
	pull := object{
		"number": r.Number, "node_id": fmt.Sprint("PR_", r.Number), "state": "closed", "draft": r.Draft,
		"html_url": fmt.Sprintf("%s/%s/pull/%d", g.webURL, g.repos[0].path, r.Number),
		"title":    r.Title, "body": orNull(r.Body), "merged_at": nil,
		"head": object{"ref": r.Branch, "sha": r.head, "repo": githubRepo(r.source)},
		"base": object{"ref": r.Target, "repo": githubRepo(g.repos[0])},
		// Before a merge, this names GitHub's test merge.
		"merge_commit_sha": strings.Repeat("e", 40),
	}
	switch r.State {
	case "open":
		pull["state"] = "open"
	case "merged":
		pull["merged_at"], pull["merge_commit_sha"] = "2024-01-02T00:00:00Z", orNull(r.mergeCommit)
	}
	return pull
}

func (g github) wholePull(r *request) object {
	pull := g.pull(r)
	pull["mergeable"] = nil
	if r.State == "open" {
		pull["mergeable"] = !g.conflicts(r)
	}
	return pull
}

func (g github) getPull(w http.ResponseWriter, _ *http.Request, found *request) {
	reply(w, http.StatusOK, g.wholePull(found))
}

func (g github) listPulls(w http.ResponseWriter, r *http.Request) {
	state := cmp.Or(r.FormValue("state"), "open")
	// GitHub ignores a head with no owner.
	owner, branch, filtered := strings.Cut(r.FormValue("head"), ":")
	var pulls []object
	for _, found := range slices.Backward(g.requests) {
		if filtered && (found.source.owner() != owner || found.Branch != branch) {
			continue
		}
		if pull := g.pull(g.request(found.Number)); state == "all" || pull["state"] == state {
			pulls = append(pulls, pull)
		}
	}
	reply(w, http.StatusOK, page(w, r, pulls))
}

func validationFailed(w http.ResponseWriter, reason object) {
	reason["resource"] = "PullRequest"
	reply(w, http.StatusUnprocessableEntity, object{"message": "Validation Failed", "errors": []object{reason}})
}

func custom(message string) object { return object{"code": "custom", "message": message} }

// githubTextProblem returns nil if GitHub would accept the title and the body.
func githubTextProblem(title, body string) object {
	switch {
	case strings.TrimSpace(title) == "":
		return object{"code": "missing_field", "field": "title"}
	case utf8.RuneCountInString(title) > 256:
		return custom("title is too long (maximum is 256 characters)")
	case utf8.RuneCountInString(body) > 65536:
		return custom("body is too long (maximum is 65536 characters)")
	}
	return nil
}

func (g github) createPull(w http.ResponseWriter, r *http.Request) {
	var in struct {
		Title, Body, Head, Base string
		Draft                   bool
	}
	if !decode(w, r, &in) {
		return
	}
	base := g.repos[0]
	owner, branch, hasOwner := strings.Cut(in.Head, ":")
	if !hasOwner {
		owner, branch = base.owner(), in.Head
	}
	i := slices.IndexFunc(g.repos, func(r *repo) bool { return r.owner() == owner })
	switch problem := githubTextProblem(in.Title, in.Body); {
	case problem != nil:
		validationFailed(w, problem)
	case i < 0 || g.repos[i].tip(branch) == "":
		validationFailed(w, object{"code": "invalid", "field": "head"})
	case base.tip(in.Base) == "":
		validationFailed(w, object{"code": "invalid", "field": "base"})
	case g.openRequest(g.repos[i], branch, in.Base) != nil:
		validationFailed(w, custom("A pull request already exists for "+owner+":"+branch+"."))
	case base.contains(in.Base, g.repos[i], g.repos[i].tip(branch)):
		validationFailed(w, custom("No commits between "+in.Base+" and "+branch))
	default:
		added := Request{Title: in.Title, Body: in.Body, Branch: branch, Target: in.Base, Draft: in.Draft}
		reply(w, http.StatusCreated, g.wholePull(g.addRequest(g.repos[i], added)))
	}
}

// editPull ignores a draft field, as GitHub does: only GraphQL changes that.
func (g github) editPull(w http.ResponseWriter, r *http.Request, found *request) {
	in := struct{ Title, Body string }{found.Title, found.Body}
	if !decode(w, r, &in) {
		return
	}
	if problem := githubTextProblem(in.Title, in.Body); problem != nil {
		validationFailed(w, problem)
		return
	}
	found.Title, found.Body = in.Title, in.Body
	reply(w, http.StatusOK, g.wholePull(found))
}

func (g github) listCheckRuns(w http.ResponseWriter, r *http.Request) {
	conclusions := map[string]string{"passed": "success", "failed": "failure", "skipped": "skipped"}
	var runs []object
	for _, c := range g.latestChecks(r.PathValue("commit"), false) {
		status := "completed"
		if c.state == "pending" {
			status = "in_progress"
		}
		runs = append(runs, object{
			"id": c.id, "name": c.name, "status": status, "conclusion": orNull(conclusions[c.state]),
			"html_url": fmt.Sprintf("%s/%s/actions/runs/1/job/%d", g.webURL, g.repos[0].path, c.id),
			"app":      object{"slug": "github-actions"},
		})
	}
	reply(w, http.StatusOK, object{"total_count": len(runs), "check_runs": page(w, r, runs)})
}

func (g github) listStatuses(w http.ResponseWriter, r *http.Request) {
	states := map[string]string{"passed": "success", "failed": "failure", "pending": "pending", "skipped": "success"}
	var statuses []object
	for _, c := range g.latestChecks(r.PathValue("commit"), true) {
		statuses = append(statuses, object{"id": c.id, "context": c.name, "state": states[c.state], "target_url": nil})
	}
	reply(w, http.StatusOK, object{"total_count": len(statuses), "statuses": page(w, r, statuses)})
}
