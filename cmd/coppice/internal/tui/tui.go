// Package tui is the dashboard. It shows what package runner says, and calls it for each key.
package tui

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/task"
)

// A model is the whole screen's state.
type model struct {
	ctx    context.Context
	runner *runner.Runner
	scope  task.ListRequest

	width, height int
	// all is every task, and shown those that pass the filter.
	all, shown []task.Summary
	loaded     bool
	// filter is what has been typed, and applied what shown was made with.
	filter, applied string
	// selected is an id, so that it stays put when the list changes.
	selected string
	// conflicts is known for some pending tasks; forecasting says that one is being found.
	conflicts   map[string]bool
	forecasting bool
	// epoch rises with each change to the list that may outdate a diff.
	epoch int

	pane pane
	// zoomed gives the pane all rows but the selected task's.
	zoomed  bool
	dialog  *dialog
	message string
	// draft is a prompt that was refused or left, for the next one to begin with.
	draft string
	// notices are dialogs that wait for the open one to close.
	notices []*dialog
	// working counts the actions under way, for which quitting waits.
	working int
	// merging counts each task's merges that are under way.
	merging  map[string]int
	quitting bool
	reword   func(string) string
}

// Run shows the dashboard until the user quits. Tasks go on after it. reword puts the
// runner's advice in a person's terms.
func Run(ctx context.Context, r *runner.Runner, scope task.ListRequest, reword func(string) string) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if _, err := r.List(ctx, scope); err != nil {
		return err
	}
	program := tea.NewProgram(&model{ctx: ctx, runner: r, scope: scope, reword: reword, conflicts: map[string]bool{}, merging: map[string]int{}, pane: pane{stop: func() {}}}, tea.WithContext(ctx))
	go func() {
		if err := r.Changes(ctx, func() { program.Send(load(ctx, r, scope)) }); err != nil {
			program.Send(listed{err: err})
		}
	}()
	_, err := program.Run()
	return err
}

type listed struct {
	tasks []task.Summary
	err   error
}

// load ends with a pause as long as it took, so that a busy fleet cannot keep a core busy.
func load(ctx context.Context, r *runner.Runner, scope task.ListRequest) (l listed) {
	began := time.Now()
	defer func() { time.Sleep(min(time.Since(began), 200*time.Millisecond)) }()
	for scope.Limit = new(0); ; {
		page, err := r.List(ctx, scope)
		if err != nil {
			return listed{err: err}
		}
		if l.tasks, scope.Cursor = append(l.tasks, page.Tasks...), page.NextCursor; scope.Cursor == "" {
			return l
		}
	}
}

func (m *model) Init() tea.Cmd { return nil }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		if m.width == 0 && msg.Width > 0 {
			// Bubble Tea reads the first size before it listens for changes, so it may be stale.
			cmd = tea.RequestWindowSize
		}
		m.width, m.height = msg.Width, msg.Height
	case tea.KeyPressMsg:
		cmd = m.press(msg)
	case tea.PasteMsg:
		m.typed(msg.Content)
	case listed:
		m.take(msg)
	case transcribed, compared:
		cmd = m.fill(msg)
	case forecast:
		if m.forecasting = false; msg.epoch == m.epoch {
			m.conflicts[msg.id] = msg.conflicts
		}
	case finished:
		m.conclude(msg)
	}
	if m.quitting && m.working == 0 {
		return m, tea.Quit
	}
	if m.dialog == nil && len(m.notices) > 0 {
		m.dialog, m.notices = m.notices[0], m.notices[1:]
	}
	m.narrow()
	return m, tea.Batch(cmd, m.follow(), m.forecast())
}

func (m *model) take(l listed) {
	if l.err != nil {
		m.message = l.err.Error()
		return
	}
	if !slices.EqualFunc(m.all, l.tasks, func(a, b task.Summary) bool { return stamp(a) == stamp(b) }) {
		m.epoch++
		clear(m.conflicts)
	}
	m.all, m.loaded = l.tasks, true
}

// stamp changes when a task's turn or review does.
func stamp(t task.Summary) string {
	if !t.Status.Finished() {
		return t.TaskID + string(t.Status)
	}
	return fmt.Sprint(t.TaskID, t.Status, t.Review, t.DurationSeconds)
}

// narrow applies the filter. A selected task that stops matching stays, or the next key
// would act on another.
func (m *model) narrow() {
	words := strings.Fields(strings.ToLower(m.filter))
	m.shown = slices.DeleteFunc(slices.Clone(m.all), func(t task.Summary) bool {
		return len(words) > 0 && !matches(t, words) && (t.TaskID != m.selected || m.filter != m.applied)
	})
	m.applied = m.filter
	m.move(0)
}

func matches(t task.Summary, words []string) bool {
	state, _ := describe(t)
	text := strings.ToLower(fmt.Sprintln(t.TaskID, t.Name, state, t.Status, t.Review, t.Backend, t.BatchID, t.Prompt))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

func (m *model) index() int {
	return max(0, slices.IndexFunc(m.shown, func(t task.Summary) bool { return t.TaskID == m.selected }))
}

func (m *model) move(by int) {
	if to := min(max(m.index()+by, 0), len(m.shown)-1); to >= 0 {
		m.selected = m.shown[to].TaskID
	} else {
		m.selected = ""
	}
}

// current is the zero Summary if no task is shown.
func (m *model) current() task.Summary {
	if m.selected == "" {
		return task.Summary{}
	}
	return m.shown[m.index()]
}

type forecast struct {
	id        string
	epoch     int
	conflicts bool
}

// forecast looks at the pending tasks on screen, one at a time, since each is trial merges.
func (m *model) forecast() tea.Cmd {
	for _, t := range m.visible() {
		if _, known := m.conflicts[t.TaskID]; !known && !m.forecasting && t.Review == task.Pending && t.Status.Finished() {
			m.forecasting = true
			f := forecast{id: t.TaskID, epoch: m.epoch}
			return func() tea.Msg {
				diff, err := m.runner.Diff(m.ctx, task.DiffRequest{Ref: task.Ref{TaskID: f.id}, StatOnly: true})
				f.conflicts = err == nil && len(diff.Conflicts)+len(diff.ConflictsWith) > 0
				return f
			}
		}
	}
	return nil
}
