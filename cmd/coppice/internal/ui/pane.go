package ui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/coppice/coppice/cmd/coppice/internal/paint"
	"github.com/coppice/coppice/runner/task"
)

// A pane shows the selected task's transcript or diff.
type pane struct {
	onDiff bool
	// about is what it was filled for, and stop ends the calls that fill it.
	about string
	stop  context.CancelFunc
	ctx   context.Context

	transcript string
	diff       *task.Diff
	// files has each file's coloured lines, and file is the one on screen.
	files [][]string
	file  int
	// scroll counts lines from the end of a transcript, or from the top of a file.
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
	m.pane = pane{onDiff: m.pane.onDiff, about: about, stop: stop, ctx: ctx}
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

var (
	fileStart = regexp.MustCompile(`(?m)^diff --git `)
	forGit    = regexp.MustCompile(`\n(index|---|\+\+\+) .*`)
)

// fill passes over the replies that were meant for an earlier pane.
func (m *model) fill(msg tea.Msg) tea.Cmd {
	const kept = 400_000
	p := &m.pane
	if t, ok := msg.(transcribed); ok && t.ctx == p.ctx {
		if t.err != nil {
			p.problem = t.err.Error()
			return nil
		}
		if p.transcript += t.watch.Content; p.scroll > 0 {
			p.scroll += strings.Count(t.watch.Content, "\n")
		}
		p.transcript = p.transcript[max(0, len(p.transcript)-kept):]
		if !t.watch.Finished || t.watch.NextCursor < t.watch.Bytes {
			return m.transcribe(task.WatchRequest{TaskID: t.watch.TaskID, Cursor: new(int(t.watch.NextCursor)), WaitMS: new(60_000)})
		}
	} else if c, ok := msg.(compared); ok && c.ctx == p.ctx {
		if p.diff = c.diff; c.err != nil {
			p.problem = c.err.Error()
			return nil
		}
		for _, section := range fileStart.Split(c.diff.Patch, -1)[1:] {
			p.files = append(p.files, strings.Split(strings.TrimSuffix(paint.Patch(shorten("diff --git "+section)), "\n"), "\n"))
		}
	}
	return nil
}

// shorten leaves out what only git apply needs of one file's patch.
func shorten(section string) string {
	if head, _, binary := strings.Cut(section, "\nGIT binary patch\n"); binary {
		section = head + "\nbinary, or not UTF-8\n"
	}
	head, _, _ := strings.Cut(section, "\n@@ ")
	return forGit.ReplaceAllString(head, "") + section[len(head):]
}

// lines returns what fits, after wrapping, and keeps the scroll within it.
func (p *pane) lines(width, height int) []string {
	if p.problem != "" {
		return wrap([]string{paint.Red.On(task.Printable(p.problem))}, width)
	}
	if p.onDiff {
		all := p.diffLines()
		p.scroll = max(0, min(p.scroll, len(all)-1))
		return wrap(all[p.scroll:min(len(all), p.scroll+height)], width)
	}
	all := strings.Split(strings.TrimSuffix(task.Printable(p.transcript), "\n"), "\n")
	p.scroll = max(0, min(p.scroll, len(all)-1))
	all = all[max(0, len(all)-p.scroll-height) : len(all)-p.scroll]
	for i, line := range all {
		mark, _, _ := strings.Cut(strings.TrimLeft(line, " "), " ")
		all[i] = map[string]paint.Style{"←": paint.Green, "→": paint.Cyan, "$": paint.Cyan, "!": paint.Yellow, "⎿": paint.Faint, "●": paint.Faint, "==": paint.Bold}[mark].On(line)
	}
	all = wrap(all, width)
	return all[max(0, len(all)-height):]
}

func (p *pane) diffLines() (lines []string) {
	if p.diff == nil {
		return []string{paint.Faint.On("comparing…")}
	}
	note := func(style paint.Style, format string, args ...any) {
		lines = append(lines, style.On(oneLine(fmt.Sprintf(format, args...))))
	}
	if len(p.diff.ScopeViolations) > 0 {
		note(paint.Red, "out of scope: %v", p.diff.ScopeViolations)
	}
	if len(p.diff.Conflicts) > 0 {
		note(paint.Red, "conflicts with the target: %v", p.diff.Conflicts)
	}
	for _, clash := range p.diff.ConflictsWith {
		note(paint.Yellow, "conflicts with %s: %v", cmp.Or(clash.Name, clash.TaskID), clash.Paths)
	}
	for _, o := range p.diff.Reviews {
		note(paint.Cyan, "review by %s: %s", o.Backend, o)
	}
	for _, warning := range p.diff.Warnings {
		note(paint.Yellow, "%s", warning)
	}
	if len(p.files) == 0 {
		return append(lines, "no changes")
	}
	return append(lines, p.files[p.file]...)
}
