package submit

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"time"
	"unicode/utf8"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// findTask locks the task that the request continues or forks, or drafts a new one.
func (s *submission) findTask(ctx context.Context) (unlock func(), err error) {
	if s.req.ForkTask != "" {
		return s.forkTask(ctx)
	}
	argument, ref := "continue_task", s.req.ContinueTask
	if ref == "" {
		argument = "conversation_id"
		if ref, err = s.worktreeOfConversation(ctx); err != nil {
			return nil, task.About("conversation_id", err)
		}
	}
	if ref == "" {
		return func() {}, s.newTask(ctx)
	}
	if s.task, unlock, err = s.Finder.Lock(ctx, ref, s.req.Cwd); err != nil {
		return nil, task.About(argument, err)
	}
	if err := s.continueTask(ctx, argument); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

func (s *submission) newTask(ctx context.Context) error {
	cwd, err := s.config.WorkDir(s.req.Cwd)
	switch {
	case err != nil:
		return err
	case s.req.Base != "" && !s.req.Worktree:
		return task.Invalid("base", "it needs a worktree").Give("worktree", "true", "")
	case s.req.Branch != "" && !s.req.Worktree:
		return task.Invalid("branch", "it needs a worktree").Give("worktree", "true", "")
	}
	if err := s.draftTask(cwd); err != nil {
		return err
	}
	t := s.task
	s.adoptConversation()
	repo, err := s.openRepo(ctx, cwd)
	switch {
	case !utf8.ValidString(cwd + repo.GitDir):
		return task.Invalid("cwd", "%q is not valid UTF-8, which is not supported", cwd)
	case errors.Is(err, worktree.ErrNotRepository) && s.req.Worktree:
		return task.Invalid("worktree", "%s is not in a git repository; run git init there, or leave it out", cwd)
	case errors.Is(err, worktree.ErrNotRepository):
		return nil
	case err != nil:
		return task.About("cwd", err)
	case repo.Root == "" && !s.req.Worktree:
		return task.Invalid("cwd", "%s is a git folder with no files to work on, not a checkout", cwd).
			Give("worktree", "true", "")
	}
	t.Repo = &repo
	if subdir, inside := config.Within(repo.Root, cwd); inside && subdir != "." {
		t.Subdir = filepath.ToSlash(subdir)
	}
	if !s.req.Worktree {
		return nil
	}
	t.Worktree = &state.Worktree{Path: s.store.WorktreePath(repo, t.ID), Branch: s.req.Branch, Folder: state.Absent}
	return s.resolveNames(ctx)
}

// draftTask gives the submission a new task, with its turn.
func (s *submission) draftTask(cwd string) error {
	id := s.store.NewID()
	s.task = &state.Task{
		ID: id, Name: s.req.Name, Created: time.Now(), Cwd: cwd, ConversationID: s.req.ConversationID,
		StreamFile:     filepath.Join(s.config.Transcripts, id+".stream"),
		TranscriptFile: filepath.Join(s.config.Transcripts, id+".ndjson"),
	}
	return s.task.AddTurn(s.turn)
}

// adoptConversation has a new task go on with the agent that holds the conversation which it resumes.
func (s *submission) adoptConversation() {
	id, _ := s.store.Aliased(store.ConversationAlias(s.task.ConversationID))
	if last, err := s.store.Get(id); err == nil && last.ConversationID == s.task.ConversationID {
		s.task.ConversationUsage = last.ConversationUsage
		if s.req.Exec == "" {
			s.req.Backend = cmp.Or(s.req.Backend, agentSettings(last.Turns).Backend)
		}
	}
}

func refuseDiscarded(argument string, t *state.Task) error {
	return task.Invalid(argument, "%s is discarded", t.Label()).Do(task.ActionRestore, t.ID, "first")
}
