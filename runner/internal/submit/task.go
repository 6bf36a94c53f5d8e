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
	"github.com/coppice/coppice/runner/internal/transcript"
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
	s.previous = r.Turn()
	if was := s.previous.Settings.Backend; r.ConversationID != "" && (req.Backend != "" && req.Backend != was || req.Exec != "") {
		if req.ConversationID != "" {
			return fmt.Errorf("backend: that conversation is held by %s; use continue_task to change", was)
		}
		s.warn("the conversation stays with %s, so the agent starts from the earlier prompts and the files", was)
		r.ConversationID = ""
	}
	if r.ConversationID == "" {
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
				s.req.Backend = cmp.Or(s.req.Backend, last.Turn().Settings.Backend)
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
	s.turn.Protect = p.Protect
	wt := s.record.Worktree
	if wt == nil || workspace.Of(s.store, s.record).Present() {
		return nil
	}
	wt.Setup = p.Setup != ""
	return p.Trusted(p.Setup)
}
