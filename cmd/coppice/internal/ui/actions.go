package ui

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
	words, trouble string
	// started is a new turn's task, and draft the prompt of one that was refused.
	started, draft string
}

// begin counts an action, which must end in finished, so that quitting can wait for it.
func (m *model) begin(action tea.Cmd) tea.Cmd {
	if action != nil {
		m.working++
	}
	return action
}

func (m *model) conclude(f finished) {
	m.working--
	m.message, m.pane.about, m.draft = f.words, "", cmp.Or(f.draft, m.draft)
	if f.trouble != "" {
		// It waits its turn: in place of a prompt, it would turn the rest of that into commands.
		m.notices = append(m.notices, &dialog{title: cmp.Or(f.words, "That did not work"), body: m.reword(f.trouble)})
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
	confirm := func(question string, action tea.Cmd) { m.dialog = &dialog{title: question, confirm: action} }
	if id == "" {
		return nil
	} else if (key == "c" || key == "C") && !t.Status.Finished() {
		m.message = "its turn has not ended; wait, or cancel it with x"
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
		diff, verb, strategy := m.pane.diff, "Merge", task.StrategySquash
		if key == "A" {
			verb, strategy = "Apply", task.StrategyApply
		}
		if m.pane.onDiff && diff != nil && diff.TaskID == id {
			confirm(fmt.Sprintf("%s %s at %.7s? Files: %d", verb, name, diff.Revision, diff.ChangesCount), m.merge(task.MergeRequest{TaskID: id, Revision: diff.Revision, Strategy: strategy}))
		} else {
			m.pane.onDiff, m.message = true, "read the diff, then press "+key+" again"
		}
	case "u":
		confirm("Undo the last merge of "+name+"?", m.merge(task.MergeRequest{TaskID: id, Undo: true}))
	case "d":
		confirm("Discard "+name+"? R restores it.", m.discard(task.DiscardRequest{Ref: task.Ref{TaskID: id}}))
	case "R":
		return m.discard(task.DiscardRequest{Ref: task.Ref{TaskID: id}, Restore: true})
	case "s":
		return m.shell(id)
	}
	return nil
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

func (m *model) merge(req task.MergeRequest) tea.Cmd {
	return func() tea.Msg {
		switch merge, err := m.runner.Merge(m.ctx, req); {
		case err != nil:
			return failed(err)
		case merge.Failed():
			return finished{words: "Refused: " + string(merge.Refused), trouble: merge.Error + "\n\n" + cmp.Or(merge.Verify, &task.Verify{}).OutputTail}
		case merge.Undone:
			return finished{words: "taken back from " + merge.Target, trouble: strings.Join(merge.Warnings, "\n")}
		case merge.Strategy == task.StrategyApply:
			return finished{words: "applied to " + merge.Target + ", uncommitted", trouble: strings.Join(merge.Warnings, "\n")}
		default:
			return finished{words: fmt.Sprintf("merged into %s as %.7s", merge.Target, merge.Commit), trouble: strings.Join(merge.Warnings, "\n")}
		}
	}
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
