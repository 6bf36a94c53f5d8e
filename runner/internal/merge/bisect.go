package merge

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/workspace"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// A trial is a tree of the stack, and the checks to run on it.
type trial struct {
	tree   worktree.TreeID
	parent worktree.Point
	checks []workspace.Check
	// host is the task in whose name they run, and space has the confinement of all the layers.
	host  *merge
	space workspace.Workspace
}

// trialOf returns the trial of the lowest n layers, which has each distinct check that they need.
func (s *stack) trialOf(n int) trial {
	top := s.layers[n-1]
	t := trial{tree: top.planned.To.Tree, parent: top.planned.Onto}
	t.host, t.space = top.merge, top.space.SharedWith(tasksOf(s.layers[:n]))
	for _, l := range s.layers[:n] {
		t.checks = appendDistinct(t.checks, l.needs)
	}
	return t
}

func tasksOf[M interface{ task() *state.Task }](merges []M) (tasks []*state.Task) {
	for _, m := range merges {
		tasks = append(tasks, m.task())
	}
	return tasks
}

func appendDistinct(checks, more []workspace.Check) []workspace.Check {
	for _, check := range more {
		if !slices.ContainsFunc(checks, check.Is) {
			checks = append(checks, check)
		}
	}
	return checks
}

// prepareChecker readies the checker for a trial, and returns the plan to give it.
func (s *stack) prepareChecker(t trial) (p Plan) {
	s.checker.space, s.checker.project, s.checker.checks = t.space, t.host.project, t.checks
	p.Onto, p.To.Tree = t.parent, t.tree
	return p
}

func (s *stack) verdictOn(t trial) (_ verdict, known bool) {
	return s.checker.verdict(s.prepareChecker(t))
}

func (s *stack) hasPassed(t trial) bool {
	v, known := s.verdictOn(t)
	return known && v.refusal == nil
}

// run returns the verdict on a trial, and runs its checks unless that is known.
func (s *stack) run(ctx context.Context, t trial) (v verdict, err error) {
	v, known := s.verdictOn(t)
	for !known && err == nil {
		s.checksRun++
		v, known, err = s.checker.reachVerdict(ctx, s.prepareChecker(t))
	}
	return v, err
}

// failed returns the checks that did not pass. If setup failed, that is all of them.
func (t trial) failed(v verdict) (failed []workspace.Check) {
	for i, check := range t.checks {
		if i >= len(v.checks) || !v.checks[i].Passed {
			failed = append(failed, check)
		}
	}
	return failed
}

// failingAt returns a verdict that shows one of the checks as its failure.
func (t trial) failingAt(v verdict, check workspace.Check) verdict {
	if i := slices.IndexFunc(t.checks, check.Is); i < len(v.checks) {
		v.verify = &v.checks[i]
	}
	return v
}

// removeCulprits builds the stack, and takes tasks out until its top passes or none is left.
func (s *stack) removeCulprits(ctx context.Context) error {
	for {
		if err := s.build(ctx); err != nil || len(s.layers) == 0 {
			return err
		}
		if v, err := s.run(ctx, s.trialOf(len(s.layers))); err != nil || v.refusal == nil {
			return err
		}
		n, err := s.bisect(ctx)
		if err != nil {
			return err
		}
		if err := s.blame(ctx, n); err != nil {
			return err
		}
	}
}

// bisect is for a stack whose top has failed. It returns an n for which the lowest n layers fail, and one fewer pass
// or are none.
func (s *stack) bisect(ctx context.Context) (int, error) {
	good, bad := len(s.layers)-1, len(s.layers)
	for good > 0 && !s.hasPassed(s.trialOf(good)) { // an earlier search may have cleared some
		good--
	}
	for bad-good > 1 {
		middle := (good + bad) / 2
		switch v, err := s.run(ctx, s.trialOf(middle)); {
		case err != nil:
			return 0, err
		case v.refusal == nil:
			good = middle
		default:
			bad = middle
		}
	}
	return bad, nil
}

// blame refuses layer n, counting from 1, and finds out whether its checks fail without it too.
func (s *stack) blame(ctx context.Context, n int) error {
	culprit, with := s.layers[n-1], s.trialOf(n)
	v, _ := s.verdictOn(with)
	without := trial{tree: with.parent.Tree, parent: with.parent, host: with.host, space: with.space, checks: with.failed(v)}
	place := culprit.planned.Place
	if n > 1 {
		place += " with the tasks before it"
		without.checks = slices.DeleteFunc(without.checks, among(s.trialOf(n-1).checks)) // those have passed there
	}
	before, err := s.run(ctx, without)
	if err != nil {
		return err
	}
	failsAnyway := without.failed(before)
	if caused := slices.DeleteFunc(with.failed(v), among(failsAnyway)); len(caused) > 0 {
		culprit.failCheck(with.failingAt(v, caused[0]), "it fails once this task is added to "+place)
		return nil
	}
	culprit.failCheck(v, "it also fails on "+place+" without this task, so the task may not be the cause")
	s.giveUpOn(failsAnyway, culprit.planned.Place)
	return nil
}

// giveUpOn is given checks that fail without the task that was just taken out. The first time, that task may simply
// have failed to make them pass. After that, a search would only blame the tasks one by one, so it refuses all that
// need a check which fails on the top too.
func (s *stack) giveUpOn(checks []workspace.Check, place string) {
	top := s.trialOf(len(s.layers))
	v, _ := s.verdictOn(top)
	var broken []workspace.Check
	for _, check := range checks {
		if among(s.failedWithout)(check) && among(top.failed(v))(check) {
			broken = append(broken, check)
		}
	}
	s.failedWithout = append(s.failedWithout, checks...)
	for _, l := range s.layers {
		if i := slices.IndexFunc(l.needs, among(broken)); i >= 0 && !l.final {
			l.failCheck(top.failingAt(v, l.needs[i]),
				"it fails with all the tasks, and also on "+place+" without this task, so the task may not be the cause")
		}
	}
}

// failCheck takes a task out of the stack for good.
func (l *layer) failCheck(v verdict, finding string) {
	what := "the check"
	if len(v.checks) == 0 {
		what = "setup"
	}
	l.report(v)
	l.final, l.err = true, task.Refuse(task.RefusedVerifyFailed, "%s %q failed: %s",
		what, text.Line(v.verify.Command, 200), finding).Do(task.ActionSync, l.task().ID, "to let the agent see why")
}

func among(checks []workspace.Check) func(workspace.Check) bool {
	return func(check workspace.Check) bool { return slices.ContainsFunc(checks, check.Is) }
}
