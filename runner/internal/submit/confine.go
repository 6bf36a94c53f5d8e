package submit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/confine"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree/mkdir"
)

// confine works out whether the kernel confines a back end's run, and adds what it may then
// write to the turn. For a read-only turn it returns what holds the agent to that.
func (s *submission) confine(request backend.Request, plan backend.Plan) (task.Guard, error) {
	if !s.turn.ReadOnly {
		if !request.Confined {
			return "", nil
		}
		return "", s.allowWrites(slices.Concat(plan.StateDirs, request.AddDirs), plan.StateDirs)
	}
	own, setting := cmp.Or(plan.Guard, task.GuardRules), s.turn.Settings.Confine
	wanted := !plan.Unconfinable && confine.Check() == nil
	if setting != nil {
		// An agent's sandbox, or its lack of tools, gives what was asked for.
		wanted = *setting && own != task.GuardSandbox && own != task.GuardNoTools
	}
	if !wanted {
		return own, nil
	}
	err := s.allowWrites(plan.StateDirs, plan.StateDirs)
	if err != nil && setting == nil {
		s.warn("the kernel does not hold this task to reading, because %v", err)
		return own, nil
	}
	return task.GuardKernel, err
}

// allowWrites adds places to what a confined turn may write besides its worktree.
func (s *submission) allowWrites(places, stateDirs []string) error {
	wt := s.task.Worktree
	switch err := confine.Check(); {
	case err != nil:
		return err
	case wt == nil && !s.turn.ReadOnly:
		return task.Invalid("confine", "a task that edits needs a worktree for it, since the checkout is what it guards").
			Give("worktree", "true", "")

	}
	writable := []string{}
	for _, place := range slices.Concat(places, s.config.ConfineWritable) {
		resolved := config.Resolve(config.ExpandHome(place))
		if s.inCheckout(resolved) != resolved {
			continue // it is part of the worktree
		}
		if opened := s.guardedFolder(resolved); opened != "" {
			return fmt.Errorf("%s would have to be writable, and that opens %s", resolved, opened)
		}
		writable = append(writable, resolved)
	}
	s.turn.Writable = append(writable, s.turn.Writable...)
	// A confined agent could not make its own state folder.
	for _, dir := range stateDirs {
		if !s.req.DryRun {
			_ = mkdir.All(config.ExpandHome(dir), 0o700)
		}
	}
	return nil
}

// guardedFolder returns a folder that must stay unwritable and that overlaps place, or "".
func (s *submission) guardedFolder(place string) string {
	guarded := []string{s.config.Home, s.config.Transcripts, config.Resolve(s.config.Path), s.task.Cwd}
	if repo := s.task.Repo; repo != nil {
		guarded = append(guarded, repo.Root, repo.CommonDir)
	}
	for _, dir := range guarded {
		_, holds := config.Within(place, dir)
		_, isIn := config.Within(dir, place)
		// A task in the home folder has every agent's state below it.
		if holds || isIn && dir != config.Resolve(config.ExpandHome("~")) {
			return dir
		}
	}
	return ""
}
