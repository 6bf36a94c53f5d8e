package tui

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"charm.land/bubbles/v2/table"
	"charm.land/bubbles/v2/viewport"
	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/coppice/coppice/cmd/coppice/internal/paint"
	"github.com/coppice/coppice/runner/task"
)

// A tab is one of the things that the pane can show.
type tab int

const (
	transcriptTab tab = iota
	diffTab
	historyTab
)

// A pane holds one tab of one version of one task. Any other gets a new
// pane, so a reply that comes late changes nothing on screen.
type pane struct {
	taskID string
	// subject identifies what was loaded. Clearing it makes the next Update load again.
	subject string
	// ctx ends when the pane is replaced.
	ctx  context.Context
	stop context.CancelFunc
	// loading says that a diff or a history is on its way.
	loading bool

	// text is shown in view. changed says that it must be wrapped again.
	text    string
	changed bool
	wrap    func(text string, width int) string
	view    viewport.Model

	transcript string
	// progress is how far the task had come when its history was last read.
	progress string

	diff *task.Diff
	// patches has each file's patch. The cursor of files says which one is shown.
	patches []*io.SectionReader
	files   table.Model
	// path is the file in patch. The task's next pane takes both over, to put the cursor back.
	path  task.Path
	patch patchView
}

func newPane(ctx context.Context, taskID, subject string) *pane {
	p := &pane{taskID: taskID, subject: subject, wrap: hardWrap, view: newViewport(), files: newTable(fileKeys)}
	p.ctx, p.stop = context.WithCancel(ctx)
	return p
}

// loadPane replaces the pane if the task or what to show of it has changed. It waits while a question
// is open, since that asks about what is on screen.
func (m *model) loadPane() {
	t := m.list.selected()
	if t.TaskID != m.sinceTask {
		m.sinceTask = ""
	}
	subject := fmt.Sprintln(version(t), m.tab, m.since(t.TaskID))
	if m.tab == historyTab {
		subject = "history of " + t.TaskID // it is updated in place, to stay where it was scrolled to
	}
	if subject != m.pane.subject && m.question == nil {
		m.replacePane(t.TaskID, subject)
	}
	if m.tab == historyTab && t.TaskID != "" && t.TaskID == m.pane.taskID {
		m.followHistory(m.pane, t)
	}
}

func (m *model) replacePane(id, subject string) {
	old, p := m.pane, newPane(m.ctx, id, subject)
	old.stop()
	if m.pane = p; old.taskID == id {
		p.path, p.patch = old.path, old.patch
	}
	switch {
	case id == "":
	case m.tab == diffTab:
		req := task.DiffRequest{TaskID: id, Since: m.since(id)}
		if old.taskID == id && old.diff != nil && old.diff.Since == req.Since {
			p.diff, p.patches, p.files = old.diff, old.patches, old.files // the keys go on working meanwhile
		}
		p.loading = true
		p.setText(paint.Faint.On("comparing…"))
		m.queued = append(m.queued, func() tea.Msg { return m.loadDiff(p, req) })
	case m.tab == historyTab:
		p.wrap = wrapHistory
	default:
		m.queued = append(m.queued, func() tea.Msg { return m.followTranscript(p.ctx, p, id) })
	}
}

func (p *pane) showError(err error) tea.Msg {
	return func() {
		p.loading, p.diff, p.patches = false, nil, nil
		p.setText(paint.Red.On(task.Printable(describeError(err))))
	}
}

func (m *model) followTranscript(ctx context.Context, p *pane, id string) tea.Msg {
	req := task.WatchRequest{TaskID: id, TailLines: new(2000)}
	for {
		watch, err := m.runner.Watch(ctx, req, nil)
		if err != nil {
			return p.showError(err)
		}
		if !watch.Found {
			return p.showError(errors.New("the task has been deleted"))
		}
		if watch.Content != "" {
			m.send(func() { p.addToTranscript(watch.Content) })
		} else if len(watch.Requests) > 0 {
			time.Sleep(400 * time.Millisecond) // a watch does not wait while a request is open
		}
		if watch.Finished && watch.NextCursor >= watch.Bytes {
			return nil
		}
		req = task.WatchRequest{TaskID: id, Cursor: new(int(watch.NextCursor)), WaitMS: new(60_000)}
		time.Sleep(100 * time.Millisecond) // each update wraps the whole transcript again
	}
}

// addToTranscript keeps only the end of a long transcript.
func (p *pane) addToTranscript(content string) {
	const keptBytes = 400_000
	p.transcript += content
	excess := max(0, len(p.transcript)-keptBytes)
	if !p.view.AtBottom() {
		// The user has scrolled back, so keep the same rows on screen.
		p.view.ScrollUp(strings.Count(hardWrap(task.Printable(p.transcript[:excess]), p.view.Width()), "\n"))
	}
	p.transcript = p.transcript[excess:]
	p.setText(colourTranscript(p.transcript))
}

var stepStyles = map[string]paint.Style{
	"←": paint.Green, "→": paint.Cyan, "$": paint.Cyan, "!": paint.Yellow, "⎿": paint.Faint, "●": paint.Faint,
	"==": paint.Bold,
}

func colourTranscript(transcript string) string {
	lines := strings.Split(task.Printable(transcript), "\n")
	for i, line := range lines {
		sign, _, _ := strings.Cut(strings.TrimLeft(line, " "), " ")
		lines[i] = stepStyles[sign].On(line)
	}
	return strings.Join(lines, "\n")
}

func (p *pane) setText(text string) { p.text, p.changed = strings.TrimSuffix(text, "\n"), true }

// resize wraps the text only if it or the width has changed. The viewport's own SoftWrap
// would measure every line for each frame. With follow, a view of the end stays at the end.
func (p *pane) resize(width, height int, follow bool) {
	offset := p.view.YOffset()
	follow = follow && p.view.AtBottom()
	if p.changed || width != p.view.Width() {
		p.view.SetWidth(width)
		p.view.SetContent(p.wrap(p.text, width))
		p.changed = false
	}
	p.view.SetHeight(height)
	if follow {
		offset = p.view.TotalLineCount()
	}
	p.view.SetYOffset(offset)
	if p.diff != nil {
		p.patch.resize(width, height)
	}
	resizeTable(&p.files, []table.Column{{Width: 4}, {Title: "FILE", Width: width - 6}}, width, height)
}

func hardWrap(text string, width int) string {
	return ansi.Hardwrap(strings.ReplaceAll(text, "\t", "    "), width, true)
}

// wrapIndented wraps at words. A line that starts with a space goes on at the column.
func wrapIndented(text string, width, column int) string {
	lines := strings.Split(strings.ReplaceAll(text, "\t", "    "), "\n")
	for i, line := range lines {
		indent := 0
		if strings.HasPrefix(line, " ") && len(line) > column {
			indent = column
		}
		room := max(2, width-indent)
		wrapped := hardWrap(ansi.Wrap(line[indent:], room, ""), room)
		lines[i] = line[:indent] + strings.ReplaceAll(wrapped, "\n", "\n"+strings.Repeat(" ", indent))
	}
	return strings.Join(lines, "\n")
}
