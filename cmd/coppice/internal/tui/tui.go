// Package tui is the dashboard: it shows what the runner reports, and calls it for each key.
// Of Coppice's packages it imports only runner/task, paint, patch and words.
package tui

import (
	"context"

	tea "charm.land/bubbletea/v2"

	"github.com/coppice/coppice/runner/task"
)

// A Runner is the part of runner.Runner that the dashboard calls.
type Runner interface {
	Run(ctx context.Context, req task.Request, follow func(string)) (task.Reply, error)
	Watch(ctx context.Context, req task.WatchRequest, follow func(string)) (*task.Watch, error)
	Message(context.Context, task.MessageRequest) (*task.MessageReceipt, error)
	Answer(context.Context, task.AnswerRequest) (*task.Answered, error)
	Diff(context.Context, task.DiffRequest) (*task.Diff, error)
	Revise(ctx context.Context, req task.ReviseRequest, follow func(string)) (task.Reply, error)
	History(context.Context, task.HistoryRequest) (*task.History, error)
	Merge(context.Context, task.MergeRequest) (*task.Merge, error)
	Discard(context.Context, task.DiscardRequest) (*task.Discard, error)
	Path(context.Context, task.Ref) (string, error)
}

// A Monitor is the part of runner.Monitor that the dashboard calls.
type Monitor interface {
	Follow(ctx context.Context, tell func(*task.Fleet, error)) error
	Forecast([]task.Overview)
	ExpireForecasts()
}

// A model is the state of the whole screen. Only Update changes it. Slow calls run in the
// background, and return or send a func() that Update runs to store their results.
type model struct {
	ctx     context.Context
	runner  Runner
	monitor Monitor
	scope   task.Scope
	send    func(tea.Msg)
	// queued is what Bubble Tea will run in the background after this Update.
	queued []tea.Cmd

	width, height int
	list          taskList
	pane          *pane
	// tab is what the pane shows. With onFiles, the diff's list of files takes the place of its patch.
	tab             tab
	onFiles, zoomed bool
	message         string

	// readings has an entry for each task whose diff has been on screen. sinceTask is the selected task while its diff
	// shows only the latest changes.
	readings  map[string]reading
	sinceTask string

	// Keys go to the open question or prompt, or else to the first notice.
	question *question
	prompt   *prompt
	notices  []*notice
	// draft is a prompt that was refused or left. The next prompt begins with it.
	draft string
	// working counts the actions under way. Quitting waits for them.
	working  int
	quitting bool
}

// Run shows the dashboard until the user quits. Tasks go on after it.
func Run(ctx context.Context, r Runner, monitor Monitor, scope task.Scope) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	m := newModel(ctx, r, monitor, scope)
	program := tea.NewProgram(m, tea.WithContext(ctx))
	m.send = program.Send
	_, err := program.Run()
	return err
}

func newModel(ctx context.Context, r Runner, monitor Monitor, scope task.Scope) *model {
	list := taskList{Model: newTable(listKeys), namesRepos: scope.All, merging: map[string]int{}}
	return &model{
		ctx: ctx, runner: r, monitor: monitor, scope: scope, list: list, pane: newPane(ctx, "", ""),
		readings: map[string]reading{},
	}
}

func (m *model) Init() tea.Cmd { return m.followList }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		if m.width == 0 && msg.Width > 0 {
			// Bubble Tea reads the first size before it listens for changes, so it may be stale.
			m.queued = append(m.queued, tea.RequestWindowSize)
		}
		m.width, m.height = msg.Width, msg.Height
	case tea.KeyPressMsg:
		m.press(msg)
	case tea.PasteMsg:
		if m.prompt != nil {
			m.edit("", msg.Content)
		}
	case func():
		msg()
	case error:
		m.message = describeError(msg)
	}
	if m.quitting && m.working == 0 {
		return m, tea.Quit
	}
	m.list.refresh(m.list.selected().TaskID)
	m.loadPane()
	m.layOut()
	m.monitor.Forecast(m.list.nearCursor())
	cmd := tea.Batch(m.queued...)
	m.queued = nil
	return m, cmd
}
