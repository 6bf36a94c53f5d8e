package tui

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/coppice/coppice/cmd/coppice/internal/paint"
	"github.com/coppice/coppice/runner/task"
)

// A pane shows the selected task's transcript or diff.
type pane struct {
	// listing shows the diff's files in place of one file's hunks.
	onDiff, listing bool
	// about is what it was filled for, and stop ends the calls that fill it.
	about string
	stop  context.CancelFunc
	ctx   context.Context

	transcript string
	diff       *task.Diff
	// files has each file's patch, and file is the one on screen.
	files []string
	file  int
	// rows is the content wrapped to width, or nil once that has changed.
	rows  []string
	width int
	// scroll counts rows from the end of a transcript, or from the top of a file.
	scroll  int
	problem string
}

type transcribed struct {
	ctx   context.Context
	watch *task.Watch
	err   error
}

type compared struct {
	ctx  context.Context
	diff *task.Diff
	err  error
}

// follow refills the pane if it is about something else by now, but never under a dialog:
// that asks about what is on screen.
func (m *model) follow() tea.Cmd {
	about := fmt.Sprint(stamp(m.current()), m.pane.onDiff)
	if about == m.pane.about || m.dialog != nil && !m.dialog.live {
		return nil
	}
	m.pane.stop()
	ctx, stop := context.WithCancel(m.ctx)
	m.pane = pane{onDiff: m.pane.onDiff, listing: m.pane.listing, about: about, stop: stop, ctx: ctx}
	switch id := m.selected; {
	case id == "":
		return nil
	case !m.pane.onDiff:
		return m.transcribe(task.WatchRequest{TaskID: id, TailLines: new(2000)})
	default:
		return func() tea.Msg {
			diff, err := m.runner.Diff(ctx, task.DiffRequest{Ref: task.Ref{TaskID: id}, Whole: true})
			return compared{ctx, diff, err}
		}
	}
}

func (m *model) transcribe(req task.WatchRequest) tea.Cmd {
	ctx := m.pane.ctx
	return func() tea.Msg {
		if req.Cursor != nil {
			time.Sleep(30 * time.Millisecond) // no eye follows more
		}
		watch, err := m.runner.Watch(ctx, req, nil)
		if err == nil && !watch.Found {
			err = errors.New("the task has been deleted")
		}
		return transcribed{ctx, watch, err}
	}
}

// fill passes over the replies that were meant for an earlier pane.
func (m *model) fill(msg tea.Msg) tea.Cmd {
	const kept = 400_000
	p := &m.pane
	if t, ok := msg.(transcribed); ok && t.ctx == p.ctx {
		p.rows = nil
		if t.err != nil {
			p.problem = t.err.Error()
			return nil
		}
		if p.scroll > 0 && t.watch.Content != "" {
			p.scroll += len(wrap(strings.Split(t.watch.Content, "\n"), p.width)) - 1
		}
		p.transcript += t.watch.Content
		p.transcript = p.transcript[max(0, len(p.transcript)-kept):]
		if !t.watch.Finished || t.watch.NextCursor < t.watch.Bytes {
			return m.transcribe(task.WatchRequest{TaskID: t.watch.TaskID, Cursor: new(int(t.watch.NextCursor)), WaitMS: new(60_000)})
		}
	} else if c, ok := msg.(compared); ok && c.ctx == p.ctx {
		if c.err != nil {
			p.problem = c.err.Error()
			return nil
		}
		p.diff, p.files, p.rows = c.diff, byFile(c.diff), nil
	}
	return nil
}

func (p *pane) scrollDown(lines int) {
	switch {
	case p.listing:
		p.turnFile(min(max(lines, -p.file), len(p.files)-1-p.file))
	case p.onDiff:
		p.scroll += lines
	default:
		p.scroll -= lines
	}
}

func (p *pane) turnFile(by int) {
	if len(p.files) > 0 {
		p.file, p.scroll, p.rows = (p.file+by+len(p.files))%len(p.files), 0, nil
	}
}

// lines returns the rows that are in view, and keeps the scroll within them.
func (p *pane) lines(width, height int) []string {
	if p.problem != "" {
		return wrap([]string{paint.Red.On(task.Printable(p.problem))}, width)
	}
	if p.listing && len(p.files) > 0 {
		return p.fileLines(width, height)
	}
	if p.rows == nil || p.width != width {
		p.rows, p.width = wrap(p.content(), width), width
	}
	hidden := max(0, len(p.rows)-height)
	p.scroll = max(0, min(p.scroll, hidden))
	if p.onDiff {
		return p.rows[p.scroll:]
	}
	return p.rows[hidden-p.scroll:]
}

var stepStyles = map[string]paint.Style{"←": paint.Green, "→": paint.Cyan, "$": paint.Cyan, "!": paint.Yellow, "⎿": paint.Faint, "●": paint.Faint, "==": paint.Bold}

func (p *pane) content() []string {
	if p.onDiff {
		return p.diffLines()
	}
	lines := strings.Split(strings.TrimSuffix(task.Printable(p.transcript), "\n"), "\n")
	for i, line := range lines {
		mark, _, _ := strings.Cut(strings.TrimLeft(line, " "), " ")
		lines[i] = stepStyles[mark].On(line)
	}
	return lines
}
