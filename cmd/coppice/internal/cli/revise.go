package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner/task"
)

func (a *app) commentCommand() *cobra.Command {
	var req task.ReviseRequest
	var side string
	cmd := &cobra.Command{
		Use:   "comment [flags] TASK [PATH[:LINE[-LINE]] TEXT]",
		Short: "Comment on lines of a task's diff, and send the comments to its agent",
		Long: "Keep a draft comment on a file, a line or a range of a task's diff, or with only a\n" +
			"TASK list the drafts. --send gives them all to the agent as one turn. PATH is from\n" +
			"the repository's root. A TEXT of - is read from stdin.",
		Example: `  coppice comment fix-auth src/token.sh:2-3 "Read this from the config"
  coppice comment fix-auth src/token.sh:1 --side old "Why did this go?"
  coppice comment fix-auth --remove-comments c2
  coppice comment fix-auth --send`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || len(args) == 2 || len(args) == 1 && side != "" {
				return errors.New("comment takes a task, and for a new draft a place and then the text")
			}
			return nil
		},
		RunE: a.withRunner(func(ctx context.Context, args []string) (err error) {
			if req.TaskID = args[0]; len(args) > 1 {
				place, hasLines := task.ParsePlace(args[1])
				if hasLines && place.Line == 0 {
					return errors.New("lines count from 1; name the file alone to comment on all of it")
				}
				comment := task.NewComment{Path: string(place.Path), Line: place.Line, EndLine: place.EndLine, Side: task.Side(side)}
				if comment.Text, err = readPrompt(ctx, args[2:]); err != nil {
					return err
				}
				req.Comments = []task.NewComment{comment}
			}
			return a.revise(ctx, req, printDrafts)
		}),
	}
	cmd.Flags().StringVar(&side, "side", "", "old: the lines are those from before the change. (new, old)")
	addFlags(cmd, &req, "task_id", "comments", "drop", "sync")
	return cmd
}

func (a *app) dropCommand() *cobra.Command {
	var req task.ReviseRequest
	cmd := &cobra.Command{
		Use:   "drop [flags] TASK PATH[:LINE]...",
		Short: "Take files or hunks out of a task's work",
		Long: "Take a file, a folder, or the hunk that shows a line out of a task's work, with no\n" +
			"agent. It is a turn, so coppice rewind takes it back. PATH is from the repository's root.",
		Example: "  coppice drop fix-auth src/token.sh:2\n  coppice drop fix-auth notes.txt",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 2 {
				return errors.New("drop takes a task and then the files or hunks")
			}
			req.TaskID, req.Drop = args[0], args[1:]
			return nil
		},
		RunE: a.withRunner(func(ctx context.Context, _ []string) error { return a.revise(ctx, req, printEdits) }),
	}
	addOnlyFlags(cmd, &req, "revision")
	return cmd
}

func (a *app) syncCommand() *cobra.Command {
	req := task.ReviseRequest{Sync: true}
	cmd := &cobra.Command{
		Use:     "sync [flags] TASK",
		Short:   "Merge a task's target into its work",
		Long:    "Merge a task's target into its work, with no agent. If that conflicts, nothing\nchanges, and it exits 1.",
		Example: "  coppice sync fix-auth",
		Args:    oneTask(&req.TaskID),
		RunE:    a.withRunner(func(ctx context.Context, _ []string) error { return a.revise(ctx, req, printEdits) }),
	}
	addOnlyFlags(cmd, &req, "revision")
	return cmd
}

// revise makes the call, and follows the agent's turn if it starts one.
func (a *app) revise(ctx context.Context, req task.ReviseRequest, forPeople func(*task.Revised)) error {
	if req.Send {
		waiting := task.Request{Background: req.Background, WaitMS: req.WaitMS}
		return a.start(ctx, waiting, func(follow func(string)) (task.Reply, error) { return a.runner.Revise(ctx, req, follow) })
	}
	reply, err := a.runner.Revise(ctx, req, nil)
	if err != nil {
		return err
	}
	revised := reply.(*task.Revised)
	a.show(revised, func() {
		if revised.Failed() {
			printRefusal(revised.Refused, revised.Problem)
		} else {
			forPeople(revised)
		}
		warn(revised.Warnings)
	})
	return exitFor(revised)
}

func printDrafts(r *task.Revised) {
	shown := r.Comments
	if len(r.Added) > 0 {
		shown = slices.DeleteFunc(slices.Clone(shown), func(c task.Comment) bool { return !slices.Contains(r.Added, c.ID) })
	}
	for _, c := range shown {
		say("%s", words.Comment(c))
	}
	if r.CommentsCount == 0 {
		say("%s has no drafts.", r.TaskID)
	} else {
		say("%s has %s. Send with: coppice comment %[1]s --send", r.TaskID, words.Plural(r.CommentsCount, "draft"))
	}
}

func printEdits(r *task.Revised) {
	target := cmp.Or(r.Target, "its target")
	var dropped []string
	for _, place := range r.Dropped {
		dropped = append(dropped, place.String())
	}
	switch {
	case r.DropTurn > 0:
		say("dropped %s. To take that back: coppice rewind %s --from-turn %d", strings.Join(dropped, ", "), r.TaskID, r.DropTurn-1)
	case r.SyncTurn > 0:
		say("%s is synced with %s.", r.TaskID, target)
	default:
		say("%s has all of %s already.", r.TaskID, target)
	}
	remark("revision", fmt.Sprintf("%.12s", r.Revision))
}
