package web

import (
	"cmp"
	"context"
	"fmt"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner/task"
)

func (s *Server) merge(ctx context.Context, c call, req task.MergeRequest) (outcome, error) {
	if req.Strategy == task.StrategyApply {
		req.Message = "" // the form has one whichever way is chosen
	}
	merged, err := s.runner.Merge(ctx, req)
	if err != nil {
		return outcome{}, err
	}
	return s.describeMerge(merged, &c), nil
}

// describeMerge takes no call for a merge that was asked for elsewhere.
func (s *Server) describeMerge(m *task.Merge, c *call) (o outcome) {
	switch {
	case m.InProgress:
		o.Title = "The merge goes on."
	case m.Failed():
		o = s.refusal(cmp.Or(m.Problem, &task.Problem{Code: m.Refused, Cause: m.Error, Paths: m.Paths}), c)
	case m.Undone && m.PathsCount == 0:
		o.Title = "The work is pending again, but there was nothing to take back."
	case m.Undone:
		o.Title = "Taken back from " + m.Target + "."
	case m.DryRun:
		o.Title = "It would merge. Nothing was changed."
	case m.BatchID != "":
		o.Title = "The batch is merged."
	case m.Strategy == task.StrategyApply:
		o.Title = "Applied to " + m.Target + ", uncommitted."
	case m.Commit == "":
		o.Title = m.Target + " had this work already."
	default:
		o.Title = fmt.Sprintf("Merged into %s as %.7s.", m.Target, m.Commit)
	}
	if o.Checks, o.Warnings = m.Checks, m.Warnings; m.Unchecked() {
		o.Notes = append(o.Notes, "No check ran.")
	}
	for _, t := range m.Tasks {
		o.Notes = append(o.Notes, cmp.Or(t.Name, t.TaskID)+": "+describeLanded(t))
		if o.Warnings = append(o.Warnings, t.Warnings...); t.Verify != nil {
			o.Checks = append(o.Checks, *t.Verify)
		}
		if t.Error != "" {
			o.Steps = append(o.Steps, step{Label: "Review " + cmp.Or(t.Name, t.TaskID), Link: s.link(pathOf(t.TaskID) + "/review")})
		}
	}
	return o
}

func describeLanded(t task.Landed) string {
	switch {
	case t.Problem != nil:
		return t.Problem.Cause
	case t.Merged && t.Commit != "":
		return fmt.Sprintf("merged as %.7s", t.Commit)
	case t.Merged:
		return "merged"
	case t.Undone:
		return "taken back"
	}
	return cmp.Or(t.Error, t.Note)
}

func (s *Server) publish(ctx context.Context, c call, req task.PublishRequest) (outcome, error) {
	published, err := s.runner.Publish(ctx, req)
	if err != nil {
		return outcome{}, err
	}
	o := s.describePublished(published, &c)
	if req.Feedback && !o.Refused {
		o.Title = "The feedback gave " + words.Plural(published.CommentsCount, "new draft") + "."
	}
	return o, nil
}

func (s *Server) describePublished(p *task.Published, c *call) (o outcome) {
	switch {
	case p.InProgress:
		o.Title = "The push goes on."
	case p.Failed():
		o = s.refusal(cmp.Or(p.Problem, &task.Problem{Code: p.Refused, Cause: p.Error, Paths: p.Paths}), c)
	case p.Pushed:
		o.Title = fmt.Sprintf("Pushed %.7s to %s on %s.", p.Commit, p.Branch, p.Remote)
	default:
		o.Title = fmt.Sprintf("%s on %s has this work already.", p.Branch, p.Remote)
	}
	o.Checks, o.Warnings, o.PullRequest = p.Checks, p.Warnings, p.URL
	if p.URL != "" {
		o.Notes = append(o.Notes, "The pull request is "+string(p.State)+".")
	}
	if p.NeedsSync {
		o.Notes = append(o.Notes, "It needs a sync.")
	}
	for _, check := range p.RemoteChecks {
		o.Notes = append(o.Notes, check.Name+": "+check.State)
	}
	return o
}
