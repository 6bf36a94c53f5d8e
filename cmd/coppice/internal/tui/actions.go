package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/charmbracelet/x/ansi"

	"github.com/coppice/coppice/runner/task"
)

// finished is how an action ended. Trouble stays on screen until it is dismissed.
type finished struct {
	// subject names the task, since the selection may have moved on.
	subject, words, trouble string
	// started is a new turn's task, and draft the prompt of one that was refused.
	started, draft string
	// merged is the task whose merge this was, whatever came of it.
	merged string
}

// asKeys rewords the runner's advice, where the dashboard has a key for it.
var asKeys = strings.NewReplacer(
	"continue_task with sync", "the key C", "discard_task with restore", "the key R", "merge_task with undo", "the key u",
	"use the strategy apply", "apply it with the key A", "read diff_task again", "read the diff again", "discard_task", "the key d", "continue_task", "The key c")

// begin counts an action, which must end in finished, so that quitting can wait for it.
func (m *model) begin(action tea.Cmd) tea.Cmd {
	if action != nil {
		m.working++
	}
	return action
}

func (m *model) conclude(f finished) {
	m.working--
	if f.merged != "" {
		m.merging[f.merged]--
	}
	m.message, m.pane.about, m.draft = f.words, "", cmp.Or(f.draft, m.draft)
	if f.trouble != "" {
		// It waits its turn: in place of a prompt, it would turn the rest of that into commands.
		title := strings.TrimSuffix(cmp.Or(f.words, "That did not work")+" · "+f.subject, " · ")
		m.notices = append(m.notices, &dialog{title: title, body: m.reword(asKeys.Replace(f.trouble))})
		m.quitting = false
	}
	if f.started != "" && !slices.ContainsFunc(m.all, func(t task.Summary) bool { return t.TaskID == f.started }) {
		m.all = slices.Insert(m.all, 0, task.Summary{TaskID: f.started, Status: task.Queued})
	}
	if f.started != "" && (m.dialog == nil || m.dialog.body != "") {
		m.selected, m.filter, m.pane.onDiff, m.pane.listing = f.started, "", false, false
	}
}

func failed(err error) finished { return finished{trouble: err.Error()} }

func (m *model) act(key string, t task.Summary) tea.Cmd {
	id, name := t.TaskID, cmp.Or(t.Name, `"`+ansi.Truncate(t.Prompt, 28, "…")+`"`)
	confirm := func(question string, action tea.Cmd) {
		m.dialog = &dialog{title: question, confirm: func() tea.Cmd { return action }}
	}
	confirmMerge := func(question string, req task.MergeRequest) {
		m.dialog = &dialog{title: question, confirm: func() tea.Cmd { return m.merge(req, name) }}
	}
	if id == "" {
		return nil
	} else if m.message = objection(key, t); m.message != "" {
		return nil
	}
	switch key {
	case "c":
		m.ask("Continue "+name, task.Request{ContinueTask: id, ReadOnly: t.ReadOnly})
	case "C":
		m.ask("Sync and continue "+name, task.Request{ContinueTask: id, Sync: true})
	case "x":
		confirm("Cancel "+name+"? Its work is kept.", m.watch(task.WatchRequest{TaskID: id, Cancel: true}, name+" has ended"))
	case "a":
		return m.watch(task.WatchRequest{TaskID: id, Acknowledge: true}, "acknowledged")
	case "m", "A":
		if diff := m.pane.diff; m.pane.onDiff && diff != nil && diff.TaskID == id {
			question, strategy := "Merge "+name+" into "+cmp.Or(diff.Target, "its target"), task.StrategySquash
			if key == "A" {
				question, strategy = "Apply "+name+" to your files", task.StrategyApply
			}
			confirmMerge(fmt.Sprintf("%s at %.7s? Files: %d", question, diff.Revision, diff.ChangesCount), task.MergeRequest{TaskID: id, Revision: diff.Revision, Strategy: strategy})
		} else {
			m.pane.onDiff, m.message = true, "read the diff, then press "+key+" again"
		}
	case "u":
		confirmMerge("Undo the last merge of "+name+"?", task.MergeRequest{TaskID: id, Undo: true})
	case "d":
		confirm("Discard "+name+"? R restores it.", m.discard(task.DiscardRequest{Ref: task.Ref{TaskID: id}}))
	case "R":
		return m.discard(task.DiscardRequest{Ref: task.Ref{TaskID: id}, Restore: true})
	case "s":
		return m.shell(id)
	}
	return nil
}

// objection says why a key makes no sense for a task, which saves asking first.
func objection(key string, t task.Summary) string {
	switch ended := t.Status.Finished(); {
	case !ended && slices.Contains([]string{"c", "C", "m", "A", "u", "d"}, key):
		return "its turn has not ended; wait, or cancel it with x"
	case ended && key == "x":
		return "it has ended already"
	case t.Review == task.NoReview && key == "u":
		return "it has no merge to take back"
	}
	return ""
}

func (m *model) ask(title string, req task.Request) {
	m.dialog = &dialog{title: title, text: m.draft, answer: func(prompt string) tea.Cmd {
		req.Prompt, req.Background, m.draft = prompt, true, ""
		return func() tea.Msg {
			reply, err := m.runner.Run(m.ctx, req, nil)
			if err != nil {
				return finished{trouble: err.Error() + "\n\nPress n or c to have your prompt back.", draft: prompt}
			}
			handle := reply.(*task.Handle)
			return finished{words: strings.Join(handle.Warnings, "; "), started: handle.TaskID}
		}
	}}
}

func (m *model) watch(req task.WatchRequest, words string) tea.Cmd {
	return func() tea.Msg {
		if _, err := m.runner.Watch(m.ctx, req, nil); err != nil {
			return failed(err)
		}
		return finished{words: words}
	}
}

func (m *model) merge(req task.MergeRequest, name string) tea.Cmd {
	m.merging[req.TaskID]++
	return func() tea.Msg {
		f := describeMerge(m.runner.Merge(m.ctx, req))
		f.subject, f.merged = name, req.TaskID
		return f
	}
}

func describeMerge(merge *task.Merge, err error) finished {
	if err != nil {
		return failed(err)
	}
	f := finished{trouble: strings.Join(merge.Warnings, "\n")}
	switch {
	case merge.Failed():
		f.words, f.trouble = "Refused: "+string(merge.Refused), merge.Error+"\n\n"+cmp.Or(merge.Verify, &task.Verify{}).OutputTail
	case merge.Undone && merge.PathsCount == 0:
		f.words = "pending again, but nothing was taken back"
	case merge.Undone:
		f.words = "taken back from " + merge.Target
	case merge.Strategy == task.StrategyApply:
		f.words = "applied to " + merge.Target + ", uncommitted"
	default:
		f.words = fmt.Sprintf("merged into %s as %.7s", merge.Target, merge.Commit)
	}
	return f
}

func (m *model) discard(req task.DiscardRequest) tea.Cmd {
	return func() tea.Msg {
		switch d, err := m.runner.Discard(m.ctx, req); {
		case err != nil:
			return failed(err)
		case d.Failed():
			return finished{words: "Refused: " + string(d.Refused), trouble: d.Error}
		case d.Restored:
			return finished{words: "restored", trouble: strings.Join(d.Warnings, "\n")}
		default:
			return finished{words: "discarded", trouble: strings.Join(d.Warnings, "\n")}
		}
	}
}

func (m *model) shell(id string) tea.Cmd {
	dir, err := m.runner.Path(m.ctx, task.Ref{TaskID: id})
	if err != nil {
		return func() tea.Msg { return failed(err) }
	}
	// Ctrl-C in the shell is the shell's.
	shell := exec.CommandContext(context.WithoutCancel(m.ctx), cmp.Or(os.Getenv("SHELL"), "sh"))
	shell.Dir = dir
	return tea.ExecProcess(shell, func(err error) tea.Msg {
		if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
			return failed(err)
		}
		return finished{}
	})
}
