package forge

import (
	"context"
	"fmt"
	"net/url"
	"strings"
)

// A Check's ID starts with its kind, which says where its log is.
const (
	actionsJob   = "job"
	appCheckRun  = "run"
	commitStatus = "status"
)

type githubCheckRun struct {
	ID         int64  `json:"id"`
	Name       string `json:"name"`
	URL        string `json:"html_url"`
	Status     string `json:"status"`
	Conclusion string `json:"conclusion"`
	App        struct {
		Slug string `json:"slug"`
	} `json:"app"`
	Output struct {
		Summary string `json:"summary"`
		Text    string `json:"text"`
	} `json:"output"`
}

func (r githubCheckRun) check() Check {
	kind := appCheckRun
	if r.App.Slug == "github-actions" {
		kind = actionsJob
	}
	c := Check{ID: fmt.Sprintf("%s-%d", kind, r.ID), Name: r.Name, URL: r.URL, State: Skipped}
	switch {
	case r.Status != "completed", r.Conclusion == "action_required":
		c.State = Pending
	case r.Conclusion == "success":
		c.State = Passed
	case r.Conclusion == "failure", r.Conclusion == "timed_out", r.Conclusion == "startup_failure":
		c.State = Failed
	}
	return c
}

type githubStatus struct {
	ID      int64  `json:"id"`
	Context string `json:"context"`
	State   string `json:"state"`
	URL     string `json:"target_url"`
}

func (s githubStatus) check() Check {
	c := Check{ID: fmt.Sprintf("%s-%d", commitStatus, s.ID), Name: s.Context, URL: s.URL, State: Pending}
	switch s.State {
	case "success":
		c.State = Passed
	case "failure", "error":
		c.State = Failed
	}
	return c
}

func (g *github) Checks(ctx context.Context, r Request) (checks []Check, err error) {
	type runsPage struct {
		Runs []githubCheckRun `json:"check_runs"`
	}
	type statusesPage struct {
		Statuses []githubStatus `json:"statuses"`
	}
	commit := g.path("commits/%s", url.PathEscape(r.Head))
	err = eachPage(ctx, g.api, commit+"/check-runs?filter=latest", func(page runsPage) {
		for _, run := range page.Runs {
			checks = append(checks, run.check())
		}
	})
	if err != nil {
		return nil, err
	}
	err = eachPage(ctx, g.api, commit+"/status", func(page statusesPage) {
		for _, status := range page.Statuses {
			checks = append(checks, status.check())
		}
	})
	if err != nil {
		return nil, err
	}
	return checks, nil
}

func (g *github) LogTail(ctx context.Context, c Check) (string, error) {
	kind, id, _ := strings.Cut(c.ID, "-")
	switch kind {
	case actionsJob:
		// Newer versions of gh print a coloured log only with this flag, which older ones do not know. logTail removes
		// the sequences.
		const flag = "--allow-escape-sequences"
		path := g.path("actions/jobs/%s/logs", url.PathEscape(id))
		log, err := g.api.logTail(ctx, path, flag)
		if err != nil && strings.Contains(err.Error(), "unknown flag: "+flag) {
			return g.api.logTail(ctx, path)
		}
		return log, err
	case appCheckRun:
		var run githubCheckRun
		if err := g.api.get(ctx, g.path("check-runs/%s", url.PathEscape(id)), &run); err != nil {
			return "", err
		}
		return plainTail(strings.TrimSpace(run.Output.Summary + "\n\n" + run.Output.Text)), nil
	}
	return "", nil
}
