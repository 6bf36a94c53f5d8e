package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner/task"
)

// maxFormBytes has room for the longest prompt, encoded.
const maxFormBytes = 4 << 20

// An action makes one call of the runner, and words its reply.
type action func(context.Context, call) (outcome, error)

// calling returns an action that is given its form as a request.
func calling[Request any](do func(context.Context, call, Request) (outcome, error)) action {
	return func(ctx context.Context, c call) (outcome, error) {
		var req Request
		if err := c.decode(&req); err != nil {
			return outcome{}, err
		}
		return do(ctx, c, req)
	}
}

func (s *Server) actions() map[string]action {
	return map[string]action{
		"start": calling(s.start), "explore": calling(s.explore), "rewind": calling(s.rewind), "fork": calling(s.fork),
		"message": calling(s.message), "answer": calling(s.answer), "cancel": calling(s.cancel), "acknowledge": calling(s.acknowledge),
		"revise": calling(s.revise), "review": calling(s.secondOpinion), "discard": calling(s.discard),
		"models": calling(s.models), "merge": s.asJob(calling(s.merge)), "publish": s.asJob(calling(s.publish)),
	}
}

// act carries out a form. It goes on if the tab is closed.
func (s *Server) act(r *http.Request) (view, error) {
	r.Body = http.MaxBytesReader(nil, r.Body, maxFormBytes)
	if err := r.ParseForm(); err != nil {
		return view{}, fmt.Errorf("the form cannot be read: %w", err)
	}
	c := call{r.PathValue("action"), r.PostForm}
	do := s.actions()[c.action]
	if do == nil {
		return view{}, task.Refuse(task.RefusedNotFound, "there is no such action; reload the page")
	}
	s.acting.RLock()
	defer s.acting.RUnlock()
	o, err := do(context.WithoutCancel(r.Context()), c)
	if err != nil {
		o = s.refusal(err, &c)
	}
	return view{"outcome", o}, nil
}

func (s *Server) start(ctx context.Context, _ call, req task.Request) (outcome, error) {
	req.Background, req.DryRun = true, false
	return s.started(s.runner.Run(ctx, req, nil))
}

func (s *Server) explore(ctx context.Context, c call, req task.Request) (outcome, error) {
	if req.ReadOnly = true; req.Verify != "" {
		return outcome{}, task.Invalid("verify", "a question changes nothing, so it takes no check")
	}
	return s.start(ctx, c, req)
}

func (s *Server) rewind(ctx context.Context, c call, req task.Request) (outcome, error) {
	if req.FromTurn == nil {
		return outcome{}, task.Invalid("from_turn", "choose a turn")
	}
	return s.start(ctx, c, task.Rewind(req))
}

func (s *Server) fork(ctx context.Context, _ call, req task.ForkRequest) (outcome, error) {
	req.Background = true
	return s.started(s.runner.Fork(ctx, req, nil))
}

func (s *Server) secondOpinion(ctx context.Context, _ call, req task.ReviewRequest) (outcome, error) {
	req.Background = true
	o, err := s.started(s.runner.Review(ctx, req, nil))
	o.Title, o.Steps, o.Go = "Asked for a second opinion. It will show here.", []step{{Label: "Watch it", Link: o.Go}}, ""
	return o, err
}

// started leads to the task whose turn has begun.
func (s *Server) started(reply task.Reply, err error) (outcome, error) {
	handle, isHandle := reply.(*task.Handle)
	if err != nil || !isHandle {
		return outcome{}, err
	}
	return outcome{Go: s.link(pathOf(handle.TaskID)), Warnings: handle.Warnings}, nil
}

func (s *Server) message(ctx context.Context, _ call, req task.MessageRequest) (outcome, error) {
	receipt, err := s.runner.Message(ctx, req)
	switch {
	case err != nil:
		return outcome{}, err
	case receipt.Withdrawn:
		return outcome{Title: "The message is withdrawn."}, nil
	}
	return outcome{Title: receipt.Note, Warnings: receipt.Warnings}, nil
}

func (s *Server) answer(ctx context.Context, c call, req task.AnswerRequest) (outcome, error) {
	req.Text = cmp.Or(c.fields.Get("choice"), req.Text)
	_, err := s.runner.Answer(ctx, req)
	return outcome{}, err
}

// cancel stops a task or a batch, or else the job that it has.
func (s *Server) cancel(ctx context.Context, c call, req task.WaitRequest) (outcome, error) {
	req.Cancel, req.TaskIDs = true, c.fields["task_id"]
	_, err := s.runner.Wait(ctx, req, nil)
	return outcome{}, err
}

func (s *Server) acknowledge(ctx context.Context, _ call, ref task.Ref) (outcome, error) {
	watched, err := s.runner.Watch(ctx, task.WatchRequest{TaskID: ref.TaskID, Acknowledge: true, Brief: true}, nil)
	if err == nil && watched.Problem != nil {
		err = watched.Problem
	}
	return outcome{}, err
}

func (s *Server) revise(ctx context.Context, c call, req task.ReviseRequest) (outcome, error) {
	if c.fields.Has("path") {
		req.Comments = make([]task.NewComment, 1)
		if err := c.decode(&req.Comments[0]); err != nil {
			return outcome{}, err
		}
	}
	req.Background = req.Send
	reply, err := s.runner.Revise(ctx, req, nil)
	revised, isRevised := reply.(*task.Revised)
	switch {
	case err != nil:
		return outcome{}, err
	case !isRevised:
		o, err := s.started(reply, nil)
		o.Title, o.Go = "The agent has your comments. This page will say when the work has changed.", ""
		return o, err
	case revised.Problem != nil:
		return outcome{}, revised.Problem
	}
	o := outcome{Warnings: revised.Warnings}
	if req.Revision != "" {
		o.Revision = revised.Revision
	}
	switch {
	case revised.DropTurn > 0:
		o.Title = fmt.Sprintf("Dropped. To have it back, rewind to turn %d.", revised.DropTurn-1)
	case revised.SyncTurn > 0:
		o.Title = "Synced with " + revised.Target + "."
	case revised.Synced:
		o.Title = "It has all of " + revised.Target + " already."
	}
	return o, nil
}

func (s *Server) discard(ctx context.Context, _ call, req task.DiscardRequest) (outcome, error) {
	d, err := s.runner.Discard(ctx, req)
	switch {
	case err != nil:
		return outcome{}, err
	case d.Problem != nil:
		return outcome{}, d.Problem
	case d.Restored:
		return outcome{Title: "Restored.", Warnings: d.Warnings}, nil
	case d.Review != task.Discarded:
		return outcome{Title: "It had no pending work to discard.", Warnings: d.Warnings}, nil
	}
	return outcome{Title: "Discarded. Restore brings it back.", Warnings: d.Warnings}, nil
}

func (s *Server) models(ctx context.Context, _ call, req task.BackendRequest) (outcome, error) {
	models, err := s.runner.Models(ctx, req)
	if err != nil {
		return outcome{}, err
	}
	title := fmt.Sprintf("%s has %s.", models.Backend, words.Plural(len(models.ModelIDs), "model"))
	return outcome{Title: title, Notes: []string{strings.Join(models.ModelIDs, ", ")}}, nil
}
