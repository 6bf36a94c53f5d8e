package submit

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/transcript"
	"github.com/coppice/coppice/runner/internal/workspace"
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
	owner, err := s.Finder.Find(ctx, id, "")
	switch {
	case errors.Is(err, store.ErrNotFound) && s.req.Worktree:
		return "", nil
	case errors.Is(err, store.ErrNotFound):
		return "", task.Invalid("conversation_id", "it ran in the worktree of %s, which has expired", id).
			Give("worktree", "true", "to resume it in a new one")
	case err == nil && owner.Worktree == nil && s.req.Worktree:
		return "", task.Invalid("conversation_id", "it ran in place as %s, and its agent would go on editing the "+
			"checkout; ask for no worktree, or start afresh", id)
	case err != nil || owner.Worktree == nil:
		return "", err
	}
	return id, nil
}

// checkContinuation refuses what a task cannot change once it exists.
func (s *submission) checkContinuation(argument string) error {
	t, req := s.task, s.req
	switch {
	case !t.Finished():
		return task.About(argument, workspace.StillRunning(t, ", and takes one turn at a time"))
	case req.Sync && t.Worktree == nil:
		return task.Invalid("sync", "%s runs in place, where there is nothing to bring in", t.Label())
	case req.Base != "":
		return task.Invalid("base", "%s has one already; leave it out", t.Label())
	case req.Branch != "" && (t.Worktree == nil || req.Branch != t.Worktree.Branch):
		return task.Invalid("branch", "%s cannot change branch; leave it out", t.Label())
	case req.Worktree && t.Worktree == nil:
		return task.Invalid("worktree", "%s ran in place and cannot move; start a new task", t.Label())
	case req.Name != "" && req.Name != t.Name && t.Name != "":
		return task.Invalid("name", "%s has a name already", t.Label())
	case argument == "continue_task" && req.ConversationID != "" && req.ConversationID != t.ConversationID:
		return task.Invalid("conversation_id", "it is not the conversation of %s; leave it out", t.Label())
	}
	return nil
}

// continueTask adds the turn to the submission's own copy of the task.
func (s *submission) continueTask(ctx context.Context, argument string) error {
	t, req := s.task, s.req
	if s.messageAfter > 0 {
		if err := s.checkMessage(); err != nil {
			return err
		}
	}
	if err := s.checkPlanned(); err != nil {
		return err
	}
	if err := s.checkContinuation(argument); err != nil {
		return err
	}
	if err := s.checkSamePlace(ctx); err != nil {
		return err
	}
	if err := s.chooseNewTarget(ctx); err != nil {
		return err
	}
	s.continues, t.Name, t.ConversationID = true, cmp.Or(req.Name, t.Name), cmp.Or(req.ConversationID, t.ConversationID)
	s.earlier, s.fromTurn = t.Turns, len(t.Turns)
	if err := s.planRewind(ctx); err != nil {
		return err
	}
	s.planNoAgent()
	if err := s.chooseConversation(); err != nil {
		return err
	}
	s.turn.Lineage.KeepsConversation = req.FromTurn != nil && t.ConversationID != ""
	return t.AddTurn(s.turn)
}

// planNoAgent gives a turn with no agent the last turn's shell command, so that the next turn can inherit it.
func (s *submission) planNoAgent() {
	if s.turn.Lineage.NoAgent = s.req.NoAgent; !s.req.NoAgent {
		return
	}
	s.turn.TakesMessages = false
	if turns := s.task.TurnsTo(s.fromTurn); len(turns) > 0 {
		s.turn.Exec = turns[len(turns)-1].Exec // a message runs it again
	}
}

// chooseConversation drops a conversation that the turn cannot go on with. A new one is given the task's history.
func (s *submission) chooseConversation() error {
	t, req := s.task, s.req
	if req.NoAgent {
		return nil
	}
	if was := agentSettings(t.TurnsTo(s.fromTurn)).Backend; t.ConversationID != "" && req.Backend != "" && req.Backend != was {
		if req.ConversationID != "" {
			return task.Invalid("backend", "that conversation is held by %s", was).
				Do(task.ActionContinue, t.ID, "to change back end")
		}
		s.warn("the conversation stays with %s, so the agent starts from the earlier prompts and the files", was)
		t.ConversationID = ""
	}
	if t.ConversationID != "" && req.Exec == "" && movedSinceAgentRan(t) {
		s.warn("the state folder has moved and the conversation belongs to its old place, " +
			"so the agent starts from the earlier prompts and the files")
		t.ConversationID = ""
	}
	if t.ConversationID == "" && req.Exec == "" {
		// The agent has never seen, or has forgotten, the turns before this one.
		s.orders.Earlier = s.store.History(t, s.fromTurn)
		if point := t.ConversationPointAt(s.fromTurn); point.Mark != "" && !movedSinceAgentRan(t) {
			s.forkPoint = point
		}
		if t.Turn().Result.FinishedReason == task.ConversationLost {
			s.warn("the earlier conversation is lost, so the agent starts from the earlier prompts and the files")
		}
	}
	return nil
}

func (s *submission) chooseNewTarget(ctx context.Context) (err error) {
	if s.req.Target == "" {
		return nil
	}
	s.turn.NewTarget, err = workspace.Of(s.store, s.task).FindDestination(ctx, s.req.Target)
	if task.HasCode(err, task.RefusedNoTarget) {
		return task.Invalid("target", "%s", task.AsProblem(err).Cause)
	}
	return err
}

// movedSinceAgentRan reports whether the task's folder is elsewhere than its agent knows it. Some agents
// cannot find the conversation then, and others would go on working in the old place.
func movedSinceAgentRan(t *state.Task) bool {
	for _, start := range slices.Backward(transcript.Starts(t.TranscriptFile)) {
		if start.Backend != registry.Exec && start.Turn <= len(t.Turns) && !t.Turns[max(1, start.Turn)-1].Lineage.NoAgent {
			return start.Cwd != t.WorkDir()
		}
	}
	return false
}

func (s *submission) checkSamePlace(ctx context.Context) error {
	t := s.task
	if t.Worktree == nil {
		if _, err := s.config.WorkDir(t.Cwd); err != nil {
			return err
		}
	}
	if s.req.Cwd == "" {
		return nil
	}
	project, err := s.Finder.Project(ctx, s.req.Cwd)
	if err != nil {
		return err
	}
	if project != t.Project() {
		return task.Invalid("cwd", "%s works in %s, and cannot move to another repository", t.Label(), t.Cwd)
	}
	if dir, _ := s.config.WorkDir(s.req.Cwd); dir != t.Cwd && dir != t.WorkDir() {
		s.warn("the turn runs where the task began, in %s, and relative paths are read from there", t.WorkDir())
	}
	return nil
}

// forkConversation lets a turn with no conversation start from a copy of the earlier one, if its agent can make that.
// It returns the plan as it then is.
func (s *submission) forkConversation(ctx context.Context, plan backend.Plan) (backend.Plan, error) {
	name := s.turn.Settings.Backend
	if len(s.orders.Earlier) == 0 || s.turn.Attached {
		return plan, nil
	}
	if plan.Forks && s.forkPoint.Backend == name {
		s.orders.Fork = &backend.ForkPoint{ConversationID: s.forkPoint.Conversation, Mark: s.forkPoint.Mark}
		request := s.request(s.task)
		return s.planOn(ctx, s.turn, &request)
	}
	wentBack := s.source != nil || s.req.FromTurn != nil || s.earlier[len(s.earlier)-1].Kind() == task.RewindTurn
	if wentBack && cmp.Or(s.config.Backends[name].Type, name) != registry.Exec {
		s.warn("%s cannot copy the conversation up to that turn, so it starts a new one from the prompts and answers "+
			"so far, and the files", name)
	}
	return plan, nil
}
