package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/coppice/coppice/runner/task"
)

func nameOf(t task.Summary) string { return cmp.Or(t.Name, `"`+ansi.Truncate(t.Prompt, 28, "…")+`"`) }

// pressOnTask takes the zero Summary if no task is selected.
func (m *model) pressOnTask(key string, t task.Summary) {
	if m.message = objection(key, t); m.message != "" {
		return
	}
	switch id, name := t.TaskID, nameOf(t); key {
	case "n":
		if m.scope.All && t.Cwd != "" {
			m.askPrompt("New task in "+filepath.Base(t.Cwd), task.Request{Worktree: true, Cwd: t.Cwd})
		} else {
			m.askPrompt("New task", task.Request{Worktree: true, Cwd: m.scope.Cwd})
		}
	case "c":
		m.askPrompt("Continue "+name, task.Request{ContinueTask: id, ReadOnly: t.ReadOnly})
	case "C":
		m.askPrompt("Sync and continue "+name, task.Request{ContinueTask: id, Sync: true})
	case "t":
		m.askMessage(t)
	case "w":
		m.showMessages(t)
	case "x":
		req := task.WatchRequest{TaskID: id, Cancel: true}
		m.question = &question{"Cancel " + name + "? Its work is kept.", func() { m.watch(name, req, name+" has ended") }}
	case "a":
		m.watch(name, task.WatchRequest{TaskID: id, Acknowledge: true}, "acknowledged")
	case "m", "A":
		m.askMerge(key, name)
	case "v", "i", "X", "F", "S", "D", "U":
		m.pressInReview(key, name)
	case "L":
		m.switchSince(id)
	case "u":
		req := task.MergeRequest{TaskID: id, Undo: true}
		m.question = &question{"Undo the last merge of " + name + "?", func() { m.merge(name, req) }}
	case "d":
		m.question = &question{"Discard " + name + "? R restores it.", func() { m.discard(t, false) }}
	case "R":
		m.discard(t, true)
	case "s":
		m.openShell(t)
	}
}

// objection says why a key makes no sense for a task, so that no question is asked in vain.
func objection(key string, t task.Summary) string {
	switch ended := t.Status.Finished(); {
	case t.TaskID == "" && key != "n":
		return "no task is selected"
	case !ended && slices.Contains([]string{"c", "C", "m", "A", "u", "d", "S", "D", "U"}, key):
		return "its turn has not ended; wait, or cancel it with x"
	case ended && key == "x" && !t.Job.Running():
		return "it has ended already"
	case len(t.Messages) == 0 && key == "w":
		return "no message waits for it"
	case t.Review == task.NoReview && key == "u":
		return "it has no merge to take back"
	}
	return ""
}

// An outcome is how an action ended. The summary goes in the footer, and details in a notice.
type outcome struct{ summary, details string }

// act runs an action in the background. Its notice names the subject, since the user may
// have selected another task by then.
func (m *model) act(subject string, action func() (outcome, error)) {
	m.working++
	m.queued = append(m.queued, func() tea.Msg {
		o, err := action()
		return func() {
			m.working--
			m.report(subject, o, err)
		}
	})
}

func (m *model) report(subject string, o outcome, err error) {
	if err != nil {
		o = outcome{"That did not work", describeError(err) + "\n\n" + o.details}
	}
	m.message, m.pane.subject = o.summary, ""
	if o.details != "" {
		m.notices = append(m.notices, newNotice(o.summary+" · "+subject, o.details))
		m.quitting = false
	}
}

func (m *model) askPrompt(title string, req task.Request) {
	m.askWithDraft(title, func(text string) {
		req.Prompt, req.Background = text, true
		m.act(title, func() (outcome, error) { return m.startTurn(req) })
	})
}

func (m *model) startTurn(req task.Request) (outcome, error) {
	reply, err := m.runner.Run(m.ctx, req, nil)
	if err != nil {
		m.send(func() { m.draft = req.Prompt })
		return outcome{details: "Press n or c to have your prompt back."}, err
	}
	handle := reply.(*task.Handle)
	m.send(func() { m.showStarted(handle.TaskID) })
	return outcome{summary: strings.Join(handle.Warnings, "; ")}, nil
}

// showStarted selects a task that may not be listed yet, unless the user is answering something.
func (m *model) showStarted(id string) {
	if indexOf(m.list.all, id) < 0 {
		m.list.all = slices.Insert(m.list.all, 0, task.Overview{Summary: task.Summary{TaskID: id, Status: task.Queued}})
	}
	if m.question == nil && m.prompt == nil {
		m.list.filter, m.tab, m.onFiles = "", transcriptTab, false
		m.list.refresh(id)
	}
}

func (m *model) watch(name string, req task.WatchRequest, summary string) {
	m.act(name, func() (outcome, error) {
		watched, err := m.runner.Watch(m.ctx, req, nil)
		if err == nil && watched.Problem != nil {
			err = watched.Problem
		}
		return outcome{summary: summary}, err
	})
}

// askMerge asks about the revision that is on screen. If its whole diff is not, it shows that first.
func (m *model) askMerge(key, name string) {
	diff := m.pane.diff
	if diff == nil || diff.Since != "" {
		m.tab, m.sinceTask, m.message = diffTab, "", "read the whole diff, then press "+key+" again"
		m.pane.forgetPlace()
		return
	}
	req := task.MergeRequest{TaskID: diff.TaskID, Revision: diff.Revision, Strategy: task.StrategySquash}
	text := "Merge " + name + " into " + cmp.Or(diff.Target, "its target")
	if key == "A" {
		text, req.Strategy = "Apply "+name+" to your files", task.StrategyApply
	}
	text += fmt.Sprintf(" at %.7s? Files: %d", diff.Revision, diff.ChangesCount)
	m.question = &question{text, func() { m.merge(name, req) }}
}

func (m *model) merge(name string, req task.MergeRequest) {
	m.list.merging[req.TaskID]++
	m.act(name, func() (outcome, error) {
		defer m.send(func() {
			if m.list.merging[req.TaskID]--; m.pane.taskID == req.TaskID {
				m.pane.forgetPlace() // whatever is still pending is to be read from its start
			}
		})
		merge, err := m.runner.Merge(context.WithoutCancel(m.ctx), req) // it goes on after the dashboard
		if err != nil {
			return outcome{}, err
		}
		return describeMerge(merge.Worded(describeError)), nil
	})
}

func describeMerge(merge *task.Merge) outcome {
	unchecked := ""
	if merge.Unchecked() {
		unchecked = "; no check ran"
	}
	switch warnings := strings.Join(merge.Warnings, "\n"); {
	case merge.InProgress:
		return outcome{summary: "the merge goes on"}
	case merge.Failed():
		output := cmp.Or(merge.Verify, &task.Verify{}).OutputTail
		return outcome{"Refused: " + string(merge.Refused), merge.Error + "\n\n" + output}
	case merge.Undone && merge.PathsCount == 0:
		return outcome{"pending again, but nothing was taken back", warnings}
	case merge.Undone:
		return outcome{"taken back from " + merge.Target, warnings}
	case merge.Strategy == task.StrategyApply:
		return outcome{"applied to " + merge.Target + ", uncommitted" + unchecked, warnings}
	default:
		return outcome{fmt.Sprintf("merged into %s as %.7s", merge.Target, merge.Commit) + unchecked, warnings}
	}
}

func (m *model) discard(t task.Summary, restore bool) {
	m.act(nameOf(t), func() (outcome, error) {
		switch d, err := m.runner.Discard(m.ctx, task.DiscardRequest{Ref: task.Ref{TaskID: t.TaskID}, Restore: restore}); {
		case err != nil:
			return outcome{}, err
		case d.Failed():
			return outcome{"Refused: " + string(d.Refused), describeError(d.Problem)}, nil
		case d.Restored:
			return outcome{"restored", strings.Join(d.Warnings, "\n")}, nil
		default:
			return outcome{"discarded", strings.Join(d.Warnings, "\n")}, nil
		}
	})
}

func (m *model) openShell(t task.Summary) {
	dir, err := m.runner.Path(m.ctx, task.Ref{TaskID: t.TaskID})
	if err != nil {
		m.report(nameOf(t), outcome{}, err)
		return
	}
	// Ctrl-C in the shell can cancel m.ctx, which must not kill the shell.
	shell := exec.CommandContext(context.WithoutCancel(m.ctx), cmp.Or(os.Getenv("SHELL"), "sh"))
	shell.Dir = dir
	m.queued = append(m.queued, tea.ExecProcess(shell, func(err error) tea.Msg {
		if _, exited := errors.AsType[*exec.ExitError](err); exited {
			err = nil // that is only the status of the user's last command
		}
		return func() { m.report(nameOf(t), outcome{}, err) }
	}))
}
