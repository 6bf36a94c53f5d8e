package forge

import (
	"context"
	"fmt"
	"net/url"
	"strings"
)

type gitlabPipeline struct {
	ID int64 `json:"id"`
	// ProjectID is where it ran, which may be the fork.
	ProjectID int64  `json:"project_id"`
	SHA       string `json:"sha"`
	Ref       string `json:"ref"`
	Status    string `json:"status"`
	URL       string `json:"web_url"`
}

type gitlabJob struct {
	ID           int64  `json:"id"`
	Name         string `json:"name"`
	Status       string `json:"status"`
	AllowFailure bool   `json:"allow_failure"`
	URL          string `json:"web_url"`
}

func (j gitlabJob) state() CheckState {
	switch j.Status {
	case "success":
		return Passed
	case "failed":
		if j.AllowFailure {
			return Skipped
		}
		return Failed
	case "skipped", "canceled", "canceling", "manual":
		return Skipped
	}
	return Pending
}

// Checks gives each an ID of the form KIND/PROJECT/NUMBER.
func (g *gitlab) Checks(ctx context.Context, r Request) (checks []Check, err error) {
	m, err := g.get(ctx, r.Number)
	if err != nil {
		return nil, err
	}
	p := m.HeadPipeline
	if p == nil {
		return nil, nil
	}
	// Just after a push, the head pipeline is still the last commit's. A merged results pipeline runs on a commit of
	// its own, so the request's head stands in for that.
	commit := p.SHA
	if strings.HasPrefix(p.Ref, "refs/merge-requests/") && !strings.HasSuffix(p.Ref, "/head") {
		commit = m.SHA
	}
	if commit != r.Head {
		return nil, nil
	}
	for _, kind := range []string{"jobs", "bridges"} { // a bridge triggers another pipeline
		jobs, err := list[gitlabJob](ctx, g.api, fmt.Sprintf("projects/%d/pipelines/%d/%s", p.ProjectID, p.ID, kind))
		if err != nil {
			return nil, err
		}
		for _, job := range jobs {
			id := fmt.Sprintf("%s/%d/%d", kind, p.ProjectID, job.ID)
			checks = append(checks, Check{ID: id, Name: job.Name, URL: job.URL, State: job.state()})
		}
	}
	if len(checks) == 0 { // as when its configuration is invalid, or an outside service reports it
		id := fmt.Sprintf("pipelines/%d/%d", p.ProjectID, p.ID)
		checks = []Check{{ID: id, Name: "pipeline", URL: p.URL, State: gitlabJob{Status: p.Status}.state()}}
	}
	return checks, nil
}

func (g *gitlab) LogTail(ctx context.Context, c Check) (string, error) {
	rest, isJob := strings.CutPrefix(c.ID, "jobs/")
	if !isJob {
		return "", nil
	}
	project, job, _ := strings.Cut(rest, "/")
	return g.api.logTail(ctx, projectPath(project)+"/jobs/"+url.PathEscape(job)+"/trace")
}
