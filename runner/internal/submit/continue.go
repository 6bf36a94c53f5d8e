package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/transcript"
	"github.com/coppice/coppice/runner/task"
)

// worktreeOfConversation returns the worktree task that conversation_id belongs
// to. Its agent remembers paths there, so the turn must not run anywhere else.
func (s *submission) worktreeOfConversation(ctx context.Context) (id string, err error) {
	if s.req.ConversationID == "" {
		return "", nil
	}
	if id, err = s.store.Aliased(store.ConversationAlias(s.req.ConversationID)); id == "" {
		return "", err
	}
	owner, err := s.finder.Find(ctx, id, "")
	switch {
	case errors.Is(err, store.ErrNotFound) && s.req.Worktree:
		return "", nil
	case errors.Is(err, store.ErrNotFound):
		return "", fmt.Errorf("it ran in the worktree of %s, which has expired; pass worktree: true to resume it in a new one", id)
	case err == nil && owner.Worktree == nil && s.req.Worktree:
		return "", fmt.Errorf("it ran in place as %s, and its agent would go on editing the checkout; leave worktree out, or start afresh", id)
	case err != nil || owner.Worktree == nil:
		return "", err
	}
	return id, nil
}

// checkContinuation refuses what a task cannot change once it exists.
func (s *submission) checkContinuation(argument string) error {
	r, req := s.record, s.req
	switch {
	case !r.Finished():
		return fmt.Errorf("%s: %s is still %s, and takes one turn at a time; wait for it or cancel it", argument, r.Label(), r.Turn().Status)
	case req.Sync && r.Worktree == nil:
		return fmt.Errorf("sync: %s runs in place, where there is nothing to bring in", r.Label())
	case req.Base != "":
		return fmt.Errorf("base: %s has one already; leave it out", r.Label())
	case req.Branch != "" && (r.Worktree == nil || req.Branch != r.Worktree.Branch):
		return fmt.Errorf("branch: %s cannot change branch; leave it out", r.Label())
	case req.Worktree && r.Worktree == nil:
		return fmt.Errorf("worktree: %s ran in place and cannot move; start a new task", r.Label())
	case req.Name != "" && req.Name != r.Name && r.Name != "":
		return fmt.Errorf("name: %s has a name already", r.Label())
	case argument == "continue_task" && req.ConversationID != "" && req.ConversationID != r.ConversationID:
		return fmt.Errorf("conversation_id: it is not the conversation of %s; leave it out", r.Label())
	}
	return nil
}

func (s *submission) continueTask(ctx context.Context, argument string) error {
	r, req := s.record, s.req
	if err := cmp.Or(s.checkContinuation(argument), s.checkSamePlace(ctx)); err != nil {
		return err
	}
	if req.Name != "" {
		r.Name = req.Name
	}
	if req.ConversationID != "" {
		r.ConversationID = req.ConversationID
	}
	s.previous, s.agent = r.Turn(), r.AgentSettings()
	if was := s.agent.Backend; r.ConversationID != "" && req.Backend != "" && req.Backend != was {
		if req.ConversationID != "" {
			return fmt.Errorf("backend: that conversation is held by %s; use continue_task to change", was)
		}
		s.warn("the conversation stays with %s, so the agent starts from the earlier prompts and the files", was)
		r.ConversationID = ""
	}
	if r.ConversationID == "" && req.Exec == "" {
		// The agent has never seen, or has forgotten, what this prompt follows on.
		s.earlier = transcript.Prompts(r.TranscriptFile)
		if s.previous.Result.FinishedReason == task.ConversationLost {
			s.warn("the earlier conversation is lost, so the agent starts from the earlier prompts and the files")
		}
	}
	if r.Worktree != nil {
		r.Review = task.Pending
	}
	r.Turns = append(r.Turns, s.turn)
	return nil
}

func (s *submission) checkSamePlace(ctx context.Context) error {
	r := s.record
	if err := r.CheckRepo(); err != nil {
		return err
	}
	if r.Worktree == nil {
		if _, err := s.config.WorkDir(r.Cwd); err != nil {
			return err
		}
	}
	if s.req.Cwd == "" {
		return nil
	}
	project, err := s.finder.Project(ctx, s.req.Cwd)
	if err == nil && project != r.Project() {
		return fmt.Errorf("cwd: %s works in %s, and cannot move to another repository", r.Label(), r.Cwd)
	}
	if dir, _ := s.config.WorkDir(s.req.Cwd); err == nil && dir != r.Cwd && dir != r.WorkDir() {
		s.warn("the turn runs where the task began, in %s, and relative paths are read from there", r.WorkDir())
	}
	return err
}
