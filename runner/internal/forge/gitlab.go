package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/coppice/coppice/runner/text"
)

// gitlab makes requests to the project target from source. Both are paths such as "group/subgroup/name".
type gitlab struct {
	api            client
	target, source string
}

type gitlabRequest struct {
	IID             int    `json:"iid"`
	URL             string `json:"web_url"`
	State           string `json:"state"`
	Draft           bool   `json:"draft"`
	Title           string `json:"title"`
	Description     string `json:"description"`
	SourceProjectID int64  `json:"source_project_id"`
	SourceBranch    string `json:"source_branch"`
	TargetBranch    string `json:"target_branch"`
	SHA             string `json:"sha"`
	MergeCommitSHA  string `json:"merge_commit_sha"`
	SquashCommitSHA string `json:"squash_commit_sha"`
	HasConflicts    bool   `json:"has_conflicts"`
	// HeadPipeline is nil in a list.
	HeadPipeline *gitlabPipeline `json:"head_pipeline"`
}

var (
	draftPrefix = text.Pattern(`(?i)^((draft:|\[draft\]|\(draft\))\s*)+`)
	// GitLab runs a description's lines such as "/merge" as the user. An agent writes some of that text, so these
	// lines are sent with a backslash, which Markdown hides.
	quickAction        = text.Pattern(`(?m)^([ \t\r]*)(/\r*\w+(?:\s|$))`)
	escapedQuickAction = text.Pattern(`(?m)^([ \t\r]*)\\(/\r*\w+(?:\s|$))`)
)

func escapeQuickActions(body string) string { return quickAction().ReplaceAllString(body, `$1\$2`) }

// draftTitle returns the title that makes a request a draft, or not: GitLab has no other switch.
func draftTitle(title string, draft bool) string {
	title = draftPrefix().ReplaceAllString(title, "")
	if draft {
		return "Draft: " + title
	}
	return title
}

func (m gitlabRequest) request() *Request {
	r := &Request{
		Number: m.IID, URL: m.URL, Draft: m.Draft, Target: m.TargetBranch, Head: m.SHA,
		Title: draftTitle(m.Title, false), Body: escapedQuickAction().ReplaceAllString(m.Description, "$1$2"),
	}
	switch m.State {
	case "merged":
		r.State, r.MergeCommit = Merged, cmp.Or(m.MergeCommitSHA, m.SquashCommitSHA)
	case "closed":
		r.State = Closed
	default: // "opened", or "locked" while it is being merged
		r.State, r.Conflicts = Open, m.HasConflicts
	}
	return r
}

func projectPath(project string) string { return "projects/" + url.PathEscape(project) }

// path returns an API path in the target project.
func (g *gitlab) path(format string, args ...any) string {
	return projectPath(g.target) + "/" + fmt.Sprintf(format, args...)
}

func (g *gitlab) projectID(ctx context.Context, project string) (int64, error) {
	var found struct {
		ID int64 `json:"id"`
	}
	err := g.api.get(ctx, projectPath(project), &found)
	return found.ID, err
}

func (g *gitlab) Check(ctx context.Context) error { return g.api.get(ctx, "user", nil) }

func (g *gitlab) Find(ctx context.Context, branch string) (*Request, error) {
	source, err := g.projectID(ctx, g.source)
	if err != nil {
		return nil, err
	}
	path := g.path("merge_requests?state=all&order_by=created_at&sort=desc&source_branch=%s", url.QueryEscape(branch))
	all, err := list[gitlabRequest](ctx, g.api, path)
	if err != nil {
		return nil, err
	}
	var latest *Request
	for _, m := range all {
		switch r := m.request(); {
		case m.SourceProjectID != source || m.SourceBranch != branch:
		case r.State == Open:
			return r, nil
		case latest == nil:
			latest = r
		}
	}
	return latest, nil
}

func (g *gitlab) get(ctx context.Context, number int) (gitlabRequest, error) {
	var m gitlabRequest
	err := g.api.get(ctx, g.path("merge_requests/%d", number), &m)
	return m, err
}

func (g *gitlab) Get(ctx context.Context, number int) (*Request, error) {
	m, err := g.get(ctx, number)
	if err != nil {
		return nil, err
	}
	return m.request(), nil
}

func (g *gitlab) Open(ctx context.Context, r NewRequest) (*Request, error) {
	body := struct {
		Title           string `json:"title"`
		Description     string `json:"description"`
		SourceBranch    string `json:"source_branch"`
		TargetBranch    string `json:"target_branch"`
		TargetProjectID int64  `json:"target_project_id"`
	}{Title: r.Title, Description: escapeQuickActions(r.Body), SourceBranch: r.Branch, TargetBranch: r.Target}
	if r.Draft {
		body.Title = draftTitle(r.Title, true)
	}
	var err error
	if body.TargetProjectID, err = g.projectID(ctx, g.target); err != nil {
		return nil, err
	}
	// A request is created in its source project, and then belongs to the target.
	var m gitlabRequest
	if err := g.api.send(ctx, http.MethodPost, projectPath(g.source)+"/merge_requests", body, &m); err != nil {
		return nil, err
	}
	return m.request(), nil
}

func (g *gitlab) Edit(ctx context.Context, number int, title, body string, draft *bool) error {
	if title != "" || draft != nil {
		now, err := g.get(ctx, number)
		if err != nil {
			return err
		}
		title = draftTitle(cmp.Or(strings.TrimSpace(title), now.Title), *cmp.Or(draft, &now.Draft))
	}
	if title == "" && body == "" {
		return nil
	}
	change := struct {
		Title       string `json:"title,omitempty"`
		Description string `json:"description,omitempty"`
	}{title, escapeQuickActions(body)}
	return g.api.send(ctx, http.MethodPut, g.path("merge_requests/%d", number), change, nil)
}

func (g *gitlab) Templates() []string {
	return []string{".gitlab/merge_request_templates/Default.md", ".gitlab/merge_request_templates/default.md"}
}
