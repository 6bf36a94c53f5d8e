package submit

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/confine"
)

// confine works out what a confined turn may write besides its worktree.
func (s *submission) confine(request backend.Request, plan backend.Plan) error {
	if !request.Confined {
		return nil
	}
	wt := s.record.Worktree
	switch err := confine.Check(); {
	case err != nil:
		return err
	case wt == nil && !s.turn.ReadOnly:
		return errors.New("a task that edits needs worktree: true for it, since the checkout is what it guards")
	case wt != nil && wt.Branch != "" && !s.turn.ReadOnly:
		return errors.New("a confined agent can move no branch; leave branch out, and merge with the strategy branch")
	}
	places := slices.Concat(plan.StateDirs, s.config.ConfineWritable)
	if !s.turn.ReadOnly {
		places = append(places, request.AddDirs...)
	}
	guarded := []string{s.config.Home, s.config.Transcripts, config.Resolve(s.config.Path), s.record.Cwd}
	if repo := s.record.Repo; repo != nil {
		guarded = append(guarded, repo.Root, repo.CommonDir)
	}
	s.turn.Writable = []string{}
	for _, place := range places {
		place = config.Resolve(config.ExpandHome(place))
		if s.inCheckout(place) != place {
			continue // it is part of the worktree
		}
		if i := slices.IndexFunc(guarded, func(dir string) bool { return overlap(place, dir) }); i >= 0 {
			return fmt.Errorf("%s would have to be writable, and that opens %s", place, guarded[i])
		}
		s.turn.Writable = append(s.turn.Writable, place)
	}
	// A confined agent could not make its own state folder.
	for _, dir := range plan.StateDirs {
		if !s.req.DryRun {
			_ = os.MkdirAll(config.ExpandHome(dir), 0o700)
		}
	}
	return nil
}

func overlap(a, b string) bool {
	_, aHoldsB := config.Within(a, b)
	_, bHoldsA := config.Within(b, a)
	return aHoldsB || bHoldsA
}
