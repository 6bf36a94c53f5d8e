package merge

import (
	"context"
	"fmt"

	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// A stack lands several tasks with one move of their target. Each is planned on the commit of the one beneath it.
type stack struct {
	// all has every task in order, and layers those that the last plan could stack.
	all, layers []*layer
	// checker runs the checks, in the name of one task or another, and holds the stack's place in line.
	checker   *merge
	checksRun int
	// failedWithout has the checks that failed with a task, and without it too.
	failedWithout []workspace.Check
	warnings      []string
}

// A layer is one task of a stack. Its merge has no checks, so its verdict is that of the hooks alone.
type layer struct {
	*merge
	// needs are the checks that a merge of the task alone would run.
	needs   []workspace.Check
	planned Plan
	hooked  verdict
	// err keeps the task from landing. Unless it is final, the next plan tries again, since its cause may be a task
	// that has left the stack.
	err   error
	final bool
}

func (s *stack) add(m *merge) error {
	if len(s.all) == 0 {
		s.checker = &merge{store: m.store, repo: m.repo, job: m.job, reply: newReply(m.req)}
	} else if first := s.all[0]; first.destination.TargetRef() != m.destination.TargetRef() {
		return task.Invalid("verify_together", "the tasks need one target, but %s has %q and %s has %q",
			first.task().Label(), first.destination.Target, m.task().Label(), m.destination.Target).
			Give("target", "", "to land them all there")
	}
	s.all, m.checks = append(s.all, &layer{merge: m, needs: m.checks}), nil
	return nil
}

// land lands the tasks that it can, and leaves an error in each of the others.
func (s *stack) land(ctx context.Context) {
	if len(s.all) == 0 {
		return
	}
	err := s.checker.applyWhenChecked(ctx,
		func() error { return s.planAndApply(ctx) }, func() error { return s.removeCulprits(ctx) })
	s.warnings = append(s.warnings, s.checker.reply.Warnings...)
	for _, l := range s.all {
		if err != nil && !l.final { // any refusal that it has assumes that those beneath it land
			l.err, l.planned.Warnings = err, nil
		}
		if l.err = l.reportPlan(l.planned, l.err); l.err == nil {
			// post-commit looks at HEAD, so it runs once, for the top.
			l.finish(context.WithoutCancel(ctx), l.planned, l == s.layers[len(s.layers)-1])
		}
	}
}

// planAndApply does for the whole stack what merge.planAndApply does for one task.
func (s *stack) planAndApply(ctx context.Context) error {
	writer, err := landing.Begin(ctx, s.checker.store, s.checker.repo)
	if err != nil {
		return err
	}
	defer writer.Close()
	files, err := s.locate(ctx, writer)
	if err != nil {
		return err
	}
	if err := s.plan(ctx, files, false); err != nil || len(s.layers) == 0 {
		return err
	}
	top := s.trialOf(len(s.layers))
	if !s.hasPassed(top) {
		return errUnchecked
	}
	if err := s.write(ctx, writer); err != nil {
		return err
	}
	v, _ := s.verdictOn(top)
	s.warnings = v.warnings
	for _, l := range s.layers {
		l.reloadLanded()
		l.report(l.hooked)
		l.reply.Checks, l.reply.Verify = v.checks, v.verify
		l.reportCommit(ctx, &l.planned)
	}
	return nil
}

// build plans the stack and makes its commits. Hooks and signers run, so the repository is locked only to be read.
func (s *stack) build(ctx context.Context) error {
	writer, err := landing.Begin(ctx, s.checker.store, s.checker.repo)
	if err != nil {
		return err
	}
	files, err := s.locate(ctx, writer)
	if writer.Close(); err != nil {
		return err
	}
	return s.plan(ctx, files, true)
}

// locate begins each task's plan at the target as it is now, and returns the state of its checkout, if it has one.
func (s *stack) locate(ctx context.Context, writer *landing.Writer) (*snapshot.Files, error) {
	var first *layer
	for _, l := range s.all {
		if l.final {
			continue
		}
		l.planned, l.hooked = Plan{Landing: l.landing}, verdict{}
		if l.err = l.locate(ctx, &l.planned); l.err == nil && first == nil {
			first = l
		}
	}
	if first == nil {
		return nil, nil
	}
	files, err := first.readCheckout(ctx, writer.Marked(first.planned.Checkout), Commit)
	if files != nil {
		files.Close() // a plan of a commit reads only its lists
	}
	return files, err
}

// plan stacks the tasks that have been located. Where a commit has yet to be made, it does that if it may, and
// otherwise returns errUnchecked.
func (s *stack) plan(ctx context.Context, files *snapshot.Files, mayCommit bool) error {
	s.layers = nil
	beneath := map[string]state.Landing{}
	for _, l := range s.all {
		if l.err != nil {
			continue
		}
		p := &l.planned
		if len(s.layers) > 0 {
			// From stays at the branch's tip, so the user's files are held against all that the move would write.
			last := s.layers[len(s.layers)-1].planned
			p.From, p.Onto, p.Target, p.Checkout, p.Warnings = last.From, last.To, last.Target, last.Checkout, nil
			if files != nil {
				files.Uncommitted = last.Uncommitted
			}
		}
		l.beneath = beneath
		l.err = l.plan(ctx, p, files)
		if l.err == nil && !l.takeCommit() {
			if !mayCommit {
				return errUnchecked
			}
			if l.err = s.makeCommit(ctx, l); l.err != nil {
				l.final = true
			} else {
				l.takeCommit()
			}
		}
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case l.err == nil:
			s.layers, beneath[l.task().ID] = append(s.layers, l), p.Landing
		case !task.IsRefusal(l.err):
			l.final = true
		}
	}
	return nil
}

// takeCommit gives the plan its commit, or the layer the hooks' refusal. It reports whether either is known.
func (l *layer) takeCommit() bool {
	v, known := l.verdict(l.planned)
	switch l.hooked = v; {
	case known && v.refusal != nil:
		l.report(v)
		l.err = v.refusal
	case known && l.commit.of == l.candidate(l.planned):
		l.planned.To = l.commit.point
	default:
		return false
	}
	return true
}

// makeCommit runs a layer's hooks, and makes its commits if they pass. takeCommit then finds one or the other.
func (s *stack) makeCommit(ctx context.Context, l *layer) (err error) {
	v, known := l.verdict(l.planned)
	if !known {
		revision := l.worktree().Work
		l.space = l.space.SharedWith(tasksOf(s.layers))
		if v, err = l.runHooksAndChecks(ctx, l.planned); err != nil {
			return err
		}
		l.keepVerdict(l.planned, v)
		l.final = l.worktree().Work != revision // the hooks changed the work, and nobody has reviewed that
	}
	if v.refusal != nil {
		return nil //nolint:nilerr // the refusal is kept with the verdict
	}
	author, err := l.author(ctx, l.planned)
	if err != nil {
		return err
	}
	if author.Signs {
		s.checker.leaveLine() // unlike a check, a signer has no time limit
	}
	return l.prepareCommit(ctx, l.planned, author, v.message)
}

// write moves the branch to the top of the stack, and gives each task a landing of its own.
func (s *stack) write(ctx context.Context, writer *landing.Writer) error {
	var stacked []landing.Stacked
	hasChecks := len(s.trialOf(len(s.layers)).checks) > 0
	for i, l := range s.layers {
		own := l.planned.Landing
		if i > 0 {
			below := s.trialOf(i)
			checked := len(below.checks) > 0 && s.hasPassed(below)
			own.From, own.OntoUnchecked = own.Onto, hasChecks && !checked
		}
		if err := l.space.PinLanding(ctx, own); err != nil {
			return err
		}
		stacked = append(stacked, landing.Stacked{Task: l.task(), Landing: own})
	}
	return writer.LandStack(ctx, stacked, func(ctx context.Context, whole state.Landing) error {
		for _, l := range s.layers {
			if err := l.space.DetachFrom(ctx, whole.Target); err != nil {
				return err
			}
		}
		return writer.Marked(whole.Checkout).Advance(ctx, worktree.AdvanceRequest{
			Branch: whole.Target, From: whole.From, To: whole.To, Untouched: whole.UntouchedFiles(),
			Reason: fmt.Sprintf("coppice: %s %d tasks together", whole.Strategy, len(stacked)),
		})
	})
}
