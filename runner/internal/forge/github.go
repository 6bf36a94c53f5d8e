package forge

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// github makes requests to the repository target from source. Both are "owner/name".
type github struct {
	api            client
	target, source string
}

type githubRepo struct {
	ID       int64  `json:"id"`
	FullName string `json:"full_name"`
	Owner    struct {
		Login string `json:"login"`
	} `json:"owner"`
}

type githubPull struct {
	Number         int    `json:"number"`
	NodeID         string `json:"node_id"`
	URL            string `json:"html_url"`
	State          string `json:"state"`
	Draft          bool   `json:"draft"`
	Title          string `json:"title"`
	Body           string `json:"body"`
	MergedAt       string `json:"merged_at"`
	MergeCommitSHA string `json:"merge_commit_sha"`
	// Mergeable is nil in a list, and until GitHub has worked it out.
	Mergeable *bool `json:"mergeable"`
	Head      struct {
		Ref  string     `json:"ref"`
		SHA  string     `json:"sha"`
		Repo githubRepo `json:"repo"`
	} `json:"head"`
	Base struct {
		Ref string `json:"ref"`
	} `json:"base"`
}

func (p githubPull) request() *Request {
	r := &Request{
		Number: p.Number, URL: p.URL, State: Closed, Draft: p.Draft,
		Target: p.Base.Ref, Title: p.Title, Body: p.Body, Head: p.Head.SHA,
	}
	switch {
	case p.State == "open":
		r.State, r.Conflicts = Open, p.Mergeable != nil && !*p.Mergeable
	case p.MergedAt != "": // until then, merge_commit_sha is a test merge
		r.State, r.MergeCommit = Merged, p.MergeCommitSHA
	}
	return r
}

// path returns an API path in the target repository.
func (g *github) path(format string, args ...any) string {
	return "repos/" + g.target + "/" + fmt.Sprintf(format, args...)
}

func (g *github) Check(ctx context.Context) error {
	err := g.api.get(ctx, "user", nil)
	if refusedWith(err, http.StatusForbidden) { // an app's token, as in GitHub Actions, has no user
		return g.api.get(ctx, "repos/"+g.target, nil)
	}
	return err
}

// sourceRepo asks GitHub, because a remote's URL may have a name from before a rename or a transfer.
func (g *github) sourceRepo(ctx context.Context) (githubRepo, error) {
	var repo githubRepo
	err := g.api.get(ctx, "repos/"+g.source, &repo)
	return repo, err
}

func (g *github) Find(ctx context.Context, branch string) (*Request, error) {
	source, err := g.sourceRepo(ctx)
	if err != nil {
		return nil, err
	}
	head := url.QueryEscape(source.Owner.Login + ":" + branch)
	pulls, err := list[githubPull](ctx, g.api, g.path("pulls?state=all&sort=created&direction=desc&head=%s", head))
	if err != nil {
		return nil, err
	}
	var latest *Request
	for _, p := range pulls {
		switch {
		case p.Head.Repo.ID != source.ID || p.Head.Ref != branch:
		case p.State == "open":
			return g.Get(ctx, p.Number) // a list does not tell of conflicts
		case latest == nil:
			latest = p.request()
		}
	}
	return latest, nil
}

func (g *github) Get(ctx context.Context, number int) (*Request, error) {
	var pull githubPull
	if err := g.api.get(ctx, g.path("pulls/%d", number), &pull); err != nil {
		return nil, err
	}
	return pull.request(), nil
}

func (g *github) Open(ctx context.Context, r NewRequest) (*Request, error) {
	body := struct {
		Title string `json:"title"`
		Body  string `json:"body"`
		Head  string `json:"head"`
		// HeadRepo tells a fork from its parent where one organization owns both.
		HeadRepo string `json:"head_repo,omitempty"`
		Base     string `json:"base"`
		Draft    bool   `json:"draft"`
	}{Title: r.Title, Body: r.Body, Head: r.Branch, Base: r.Target, Draft: r.Draft}
	if !strings.EqualFold(g.source, g.target) {
		source, err := g.sourceRepo(ctx)
		if err != nil {
			return nil, err
		}
		body.Head = source.Owner.Login + ":" + r.Branch
		if owner, _, _ := strings.Cut(g.target, "/"); strings.EqualFold(owner, source.Owner.Login) {
			body.HeadRepo = source.FullName
		}
	}
	var pull githubPull
	if err := g.api.send(ctx, http.MethodPost, g.path("pulls"), body, &pull); err != nil {
		return nil, err
	}
	return pull.request(), nil
}

func (g *github) Edit(ctx context.Context, number int, title, body string, draft *bool) error {
	path := g.path("pulls/%d", number)
	if title != "" || body != "" {
		change := struct {
			Title string `json:"title,omitempty"`
			Body  string `json:"body,omitempty"`
		}{title, body}
		if err := g.api.send(ctx, http.MethodPatch, path, change, nil); err != nil {
			return err
		}
	}
	if draft == nil {
		return nil
	}
	var pull githubPull
	if err := g.api.get(ctx, path, &pull); err != nil || pull.Draft == *draft {
		return err
	}
	mutation := "markPullRequestReadyForReview"
	if *draft {
		mutation = "convertPullRequestToDraft"
	}
	query := "mutation($id: ID!) { " + mutation + "(input: {pullRequestId: $id}) { clientMutationId } }"
	return g.graphQL(ctx, query, graphQLVariables{ID: pull.NodeID}, nil)
}

type graphQLVariables struct {
	ID     string `json:"id,omitempty"`
	Owner  string `json:"owner,omitempty"`
	Name   string `json:"name,omitempty"`
	Number int    `json:"number,omitempty"`
	After  string `json:"after,omitempty"`
}

// graphQL relies on gh to fail if the reply lists errors.
func (g *github) graphQL(ctx context.Context, query string, variables graphQLVariables, out any) error {
	body := struct {
		Query     string           `json:"query"`
		Variables graphQLVariables `json:"variables"`
	}{query, variables}
	return g.api.send(ctx, http.MethodPost, "graphql", body, out)
}

func (g *github) Templates() (paths []string) {
	for _, dir := range []string{".github/", "", "docs/"} {
		paths = append(paths, dir+"pull_request_template.md", dir+"PULL_REQUEST_TEMPLATE.md")
	}
	return paths
}
