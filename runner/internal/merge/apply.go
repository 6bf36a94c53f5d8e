package merge

import (
	"context"
	"fmt"

	"github.com/coppice/coppice/runner/internal/landing"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/snapshot"
)

// planAndApply makes a plan and applies it, with the repository locked so that the plan holds
// throughout. It runs no program of the user's: where one must run first, it returns errUnchecked.
func (m *merge) planAndApply(ctx context.Context) (p Plan, err error) {
	p.Landing = m.landing
	if p.Found { // gc only found the work on the branch, so the commits are the user's and stay
		p.Method, p.Place = RecordOnly, m.undoes.Target
		p.warn("its work had reached %s without this task's merge, so that branch is left as it is", p.Place)
		return p, m.recordOnly(p)
	}
	writer, err := landing.Begin(ctx, m.store, m.repo)
	if err != nil {
		return p, err
	}
	defer writer.Close()
	if err := m.locate(ctx, &p); err != nil {
		return p, err
	}
	checkout := writer.Marked(p.Checkout)
	files, err := m.readCheckout(ctx, checkout, p.Method)
	if err != nil {
		return p, err
	}
	if files != nil {
		defer files.Close()
	}
	if err := m.plan(ctx, &p, files); err != nil {
		return p, err
	}

	v, known := m.verdict(p)
	switch m.report(v); {
	case !known:
		return p, errUnchecked
	case v.refusal != nil || m.req.DryRun:
		return p, v.refusal
	case p.Method == RecordOnly:
		return p, m.recordOnly(p)
	case p.Method == WriteFiles:
		err = m.writeFiles(ctx, writer, files, p)
	case p.Method == MoveBack:
		err = m.moveBranch(ctx, writer, checkout, p)
	default:
		err = m.commitToBranch(ctx, writer, checkout, &p, v.message)
	}
	return p, err
}

func (m *merge) recordOnly(p Plan) error {
	if m.req.DryRun {
		return nil
	}
	return m.space.Update(func(t *state.Task) error { return t.Land(p.Landing) })
}

func (m *merge) commitToBranch(
	ctx context.Context, writer *landing.Writer, checkout worktree.Repo, p *Plan, message string,
) error {
	if m.commit.of != m.candidate(*p) {
		author, err := m.author(ctx, *p)
		if err != nil {
			return err
		}
		if author.Signs {
			return errUnchecked
		}
		if err := m.prepareCommit(ctx, *p, author, message); err != nil {
			return err
		}
	}
	p.To = m.commit.point
	if err := m.moveBranch(ctx, writer, checkout, *p); err != nil {
		return err
	}
	m.reportCommit(ctx, p)
	return nil
}

// reportCommit tells of the commit that has landed.
func (m *merge) reportCommit(ctx context.Context, p *Plan) {
	m.reply.Commit, p.Warnings = string(p.To.Commit), append(p.Warnings, m.commit.warnings...)
	if left, err := m.uncommittedLeftOut(ctx, *p); len(left) > 0 || err != nil {
		p.warn("the task built on uncommitted work, which the commit leaves out: %s", text.Some(left))
	}
}

func (m *merge) moveBranch(ctx context.Context, writer *landing.Writer, checkout worktree.Repo, p Plan) error {
	return m.write(ctx, writer, p.Landing, func(ctx context.Context) error {
		if err := m.space.DetachFrom(ctx, p.Target); err != nil {
			return err
		}
		reason := fmt.Sprintf("coppice: %s %s", p.Strategy, m.task().ID)
		return checkout.Advance(ctx, worktree.AdvanceRequest{
			Branch: p.Target, From: p.From, To: p.To, Reason: reason, Untouched: p.UntouchedFiles(),
		})
	})
}

// writeFiles first puts both sides in commits, since From is the only copy of what the user had.
func (m *merge) writeFiles(ctx context.Context, writer *landing.Writer, files *snapshot.Files, p Plan) (err error) {
	id := m.task().ID
	if p.From, err = m.repo.InternalCommit(ctx, p.From.Tree, "The working files before "+id, files.Head); err != nil {
		return err
	}
	if p.To, err = m.repo.InternalCommit(ctx, p.To.Tree, "The working files after "+id, p.From.Commit); err != nil {
		return err
	}
	return m.write(ctx, writer, p.Landing, func(ctx context.Context) error { return files.Land(ctx, p.To.Tree) })
}

// write pins what an undo will need, and then has the landing carried out and recorded.
func (m *merge) write(
	ctx context.Context, writer *landing.Writer, l state.Landing, carryOut func(context.Context) error,
) error {
	if err := m.space.PinLanding(ctx, l); err != nil {
		return err
	}
	if err := writer.Land(ctx, m.task(), l, carryOut); err != nil {
		return err
	}
	m.reloadLanded()
	return nil
}

func (m *merge) reloadLanded() {
	if err := m.space.Reload(); err != nil {
		m.warn("it has landed, but the task's record cannot be read: %v", err)
	}
}
