package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/task"
)

func (a *app) publishCommand() *cobra.Command {
	var req task.PublishRequest
	var follow bool
	var how runner.Following
	cmd := &cobra.Command{
		Use:   "publish [flags] TASK",
		Short: "Push a task's work as a branch, and open its pull request",
		Long: "Check a task's work as a merge would, and push it as a branch. Publishing again adds\n" +
			"commits. --follow then gives the agent the request's feedback, and pushes its work,\n" +
			"until the request is merged or closed.",
		Example: `  coppice publish fix-auth
  coppice publish fix-auth --pull-request --draft
  coppice publish fix-auth --feedback
  coppice publish fix-auth --follow --rounds 3`,
		Args: taskOrBatch(&req.TaskID, &req.BatchID),
	}
	cmd.RunE = a.withRunner(func(ctx context.Context, _ []string) error {
		switch flags := cmd.Flags(); {
		case !follow && (flags.Changed("rounds") || flags.Changed("interval")):
			return errors.New("--rounds and --interval go with --follow")
		case follow && (req.Feedback || req.WaitMS != nil):
			return errors.New("--follow takes neither --feedback nor --wait-ms")
		case how.Rounds < 1 || how.Interval <= 0:
			return errors.New("--rounds and --interval must be more than 0")
		case follow:
			return a.followRequest(ctx, req, how)
		}
		reply, err := a.runner.Publish(ctx, req)
		if err != nil {
			return err
		}
		a.show(reply, func() { printPublished(reply, req.Feedback) })
		return exitFor(reply)
	})
	addFlags(cmd, &req, "task_id")
	cmd.Flags().BoolVar(&follow, "follow", false, "Open the request, and answer its feedback until it is merged or closed.")
	cmd.Flags().IntVar(&how.Rounds, "rounds", 5, "With --follow: the most turns to give the agent.")
	cmd.Flags().DurationVar(&how.Interval, "interval", time.Minute, "With --follow: the time between two looks at the request.")
	return cmd
}

func (a *app) followRequest(ctx context.Context, req task.PublishRequest, how runner.Following) error {
	a.busy.enable("following the request")
	var last task.Published
	how.Transcript, _ = a.follow()
	how.Say = func(step string) { a.progressLines("coppice: " + step + "\n") }
	how.Report = func(r *task.Published) {
		isNews := r.Pushed || r.Failed() || r.CommentsCount > 0 || r.State != last.State || !slices.Equal(r.Warnings, last.Warnings)
		if last = *r; isNews && !a.json {
			a.busy.hide()
			printPublished(r, false)
			a.busy.show()
		}
	}
	reply, err := a.runner.FollowRequest(ctx, req, how)
	a.busy.hide()
	if reply != nil && a.json {
		a.show(reply, nil)
	}
	switch {
	case errors.Is(err, runner.ErrRoundsUsed):
		remark("coppice", "the rounds are used, and the request is still open")
		return exitStillGoing
	case task.IsRefusal(err):
		remark("stopped", words.Problem(err))
		return exitFailed
	case err != nil:
		return err
	case reply.State == task.RequestClosed:
		return exitFailed
	}
	return exitFor(reply)
}

func printPublished(r *task.Published, feedback bool) {
	if r.InProgress {
		remark("coppice", jobGoesOn)
		return
	}
	for _, check := range r.Checks {
		printCheck(check)
	}
	branch := r.Remote + "/" + r.Branch
	switch {
	case r.State == task.RequestMerged:
		say("%s is merged into %s as %.12s", branch, r.Target, r.Commit)
	case r.Pushed:
		say("pushed %.12s to %s, for %s", r.Commit, branch, r.Target)
	case !r.Failed():
		say("%s is at %.12s, and nothing was pushed", branch, r.Commit)
	}
	if r.URL != "" {
		say("%s: %s", r.State, r.URL)
	}
	for _, check := range r.RemoteChecks {
		say("%s: %s", check.State, task.Path(check.Name))
	}
	for _, c := range r.Comments {
		say("%s", words.Comment(c.Comment))
	}
	switch {
	case r.Failed():
		printRefusal(r.Refused, r.Problem)
	case feedback && r.CommentsCount > 0:
		say("added %s. Send with: coppice comment %s --send", words.Plural(r.CommentsCount, "draft"), r.Comments[0].TaskID)
	case feedback:
		say("there is no new feedback")
	}
	if r.NeedsSync && !r.Failed() {
		remark("next", "the branch has other people's commits, or conflicts with its target; "+words.Command(task.ActionSyncAlone, r.TaskID))
	}
	warn(r.Warnings)
}
