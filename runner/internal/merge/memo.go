package merge

import (
	"github.com/coppice/coppice/runner/internal/detached"
	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// A memo is a job as it is stored, so that another process can judge its result and repeat it.
type memo struct {
	Verdicts                             []savedVerdict
	Landed                               []savedLanding
	Settings                             []project.Project
	FailedCheck, Revised, LandedSettings bool
}

// A savedVerdict is a candidate and its verdict.
type savedVerdict struct {
	Task                           string
	Tree                           worktree.TreeID
	Parent                         worktree.CommitID
	Branch, Message, Setup, Checks string
	Hooks                          worktree.Hooks

	Refusal       *task.Problem
	Ran           []task.Verify
	Verify        *task.Verify
	Warnings      []string
	EditedMessage string
}

type savedLanding struct {
	Reply *task.Merge
	After *state.Task
}

func (j *job) memo() memo {
	m := memo{FailedCheck: j.failedCheck, Revised: j.revised, LandedSettings: j.landedSettings}
	for c, v := range j.verdicts {
		saved := savedVerdict{
			Task: c.task, Tree: c.tree, Parent: c.parent, Branch: c.branch, Message: c.message, Setup: c.setup,
			Checks: c.checks, Hooks: c.hooks, Ran: v.checks, Verify: v.verify, Warnings: v.warnings, EditedMessage: v.message,
		}
		if v.refusal != nil {
			saved.Refusal = task.AsProblem(v.refusal)
		}
		m.Verdicts = append(m.Verdicts, saved)
	}
	for _, l := range j.landed {
		m.Landed = append(m.Landed, savedLanding{l.reply, l.after})
	}
	for _, settings := range j.settings {
		m.Settings = append(m.Settings, settings)
	}
	return m
}

// recall returns an ended job as its process left it, or nil if that left nothing that this version can read.
func (mr *Merger) recall(ended *detached.Job) *job {
	var m memo
	if ended == nil || ended.Result.Memo.Decode(&m) != nil {
		return nil
	}
	j := newJob()
	j.failedCheck, j.revised, j.landedSettings = m.FailedCheck, m.Revised, m.LandedSettings
	if reply := new(task.Merge); ended.Reply(reply) == nil {
		j.reply = reply
	}
	for _, s := range m.Verdicts {
		v := verdict{checks: s.Ran, verify: s.Verify, warnings: s.Warnings, message: s.EditedMessage}
		if s.Refusal != nil {
			v.refusal = s.Refusal
		}
		j.verdicts[candidate{
			task: s.Task, tree: s.Tree, parent: s.Parent, branch: s.Branch, message: s.Message, setup: s.Setup,
			checks: s.Checks, hooks: s.Hooks,
		}] = v
	}
	for _, l := range m.Landed {
		j.landed[l.After.ID] = landedTask{l.Reply, l.After}
	}
	for _, saved := range m.Settings {
		settings, _ := project.Load(mr.Store, saved.Checkout) // only for where the user's trust is kept
		settings.File, settings.Checkout = saved.File, saved.Checkout
		j.settings[saved.Checkout.Root] = settings
	}
	return j
}
