package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"
	"unicode/utf8"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// findTask locks the task that the request continues, or describes a new one.
func (s *submission) findTask(ctx context.Context) (unlock func(), err error) {
	argument, ref := "continue_task", s.req.ContinueTask
	if ref == "" {
		argument = "conversation_id"
		if ref, err = s.worktreeOfConversation(ctx); err != nil {
			return nil, fmt.Errorf("conversation_id: %w", err)
		}
	}
	if ref == "" {
		return func() {}, s.newTask(ctx)
	}
	if s.record, unlock, err = s.finder.Hold(ctx, ref, s.req.Cwd); err != nil {
		return nil, fmt.Errorf("%s: %w", argument, err)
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
		return errors.New("base: it needs worktree: true")
	case s.req.Branch != "" && !s.req.Worktree:
		return errors.New("branch: it needs worktree: true")
	}
	id := s.store.NewID()
	r := &store.Record{
		Version: store.Version, ID: id, Name: s.req.Name, Created: time.Now(), Cwd: cwd, ConversationID: s.req.ConversationID,
		StreamFile: filepath.Join(s.config.Transcripts, id+".stream"), TranscriptFile: filepath.Join(s.config.Transcripts, id+".ndjson"),
		Review: task.NoReview, Turns: []*store.Turn{s.turn},
	}
	s.record = r
	if id, _ := s.store.Aliased(store.ConversationAlias(r.ConversationID)); id != "" {
		// The conversation goes on with the agent that holds it.
		if last, err := s.store.Load(id); err == nil && last.ConversationID == r.ConversationID {
			r.Counted = last.Counted
			if s.req.Exec == "" {
				s.req.Backend = cmp.Or(s.req.Backend, last.AgentSettings().Backend)
			}
		}
	}
	repo, err := worktree.Open(ctx, cwd, s.config.Home)
	switch {
	case !utf8.ValidString(cwd + repo.GitDir):
		return fmt.Errorf("cwd: %q is not valid UTF-8, which is not supported", cwd)
	case errors.Is(err, worktree.ErrNotRepository) && s.req.Worktree:
		return fmt.Errorf("worktree: %s is not in a git repository; run git init there, or leave worktree out", cwd)
	case errors.Is(err, worktree.ErrNotRepository):
		return nil
	case err != nil:
		return fmt.Errorf("cwd: %w", err)
	case repo.Root == "" && !s.req.Worktree:
		return fmt.Errorf("cwd: %s is a git folder with no files to work on; use a checkout, or pass worktree: true", cwd)
	}
	r.Repo = &repo
	if subdir, inside := config.Within(repo.Root, cwd); inside && subdir != "." {
		r.Subdir = filepath.ToSlash(subdir)
	}
	if !s.req.Worktree {
		return nil
	}
	r.Worktree, r.Review = &store.Worktree{Path: s.store.WorktreePath(repo, id), Branch: s.req.Branch}, task.Pending
	return s.resolveNames(ctx)
}

// readProject takes in the repository's own settings.
func (s *submission) readProject() error {
	if s.record.Repo == nil {
		return nil
	}
	p, err := project.Load(s.store, *s.record.Repo)
	if err != nil {
		return err
	}
	s.project, s.turn.Protect = p, p.Protect
	wt := s.record.Worktree
	if wt == nil || workspace.Of(s.store, s.record).Present() {
		return nil
	}
	wt.Setup = p.Setup != ""
	return p.Trusted(p.Setup)
}
