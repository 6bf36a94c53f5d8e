package tui

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/coppice/coppice/runner/task"
)

// A fakeRunner answers with what a test has put in it, and records the calls that change something.
type fakeRunner struct {
	mu      sync.Mutex
	tasks   []task.Summary
	diffs   map[string]task.Diff
	merge   task.Merge
	discard task.Discard
	revised task.Revised
	history task.History
	watched task.Watch
	err     error
	calls   []any

	forecasts  map[string]*task.Forecast
	unreadable []string
	// changes tells of other tasks, and forecast of a new forecast.
	changes, forecast chan struct{}
	// output is the next piece of a transcript, and gate holds merges and new turns if it is set.
	output chan string
	gate   chan struct{}
}

func (f *fakeRunner) Follow(ctx context.Context, tell func(*task.Fleet, error)) error {
	for {
		tell(f.fleet(), nil)
		select {
		case <-f.changes:
		case <-f.forecast:
		case <-ctx.Done():
			return nil
		}
	}
}

// fleet takes another duration for other work.
func (f *fakeRunner) fleet() *task.Fleet {
	f.mu.Lock()
	defer f.mu.Unlock()
	fleet := &task.Fleet{}
	for _, t := range f.tasks {
		work := fmt.Sprint(t.Review, t.DurationSeconds)
		fleet.Tasks = append(fleet.Tasks, task.Overview{Summary: t, Work: work, Forecast: f.forecasts[t.TaskID]})
	}
	fleet.Warnings = f.unreadable
	return fleet
}

func (f *fakeRunner) Forecast(tasks []task.Overview) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, t := range tasks {
		if t.Review == task.Pending && f.forecasts[t.TaskID] == nil {
			f.forecasts[t.TaskID] = &task.Forecast{Conflicts: f.diffs[t.TaskID].Conflicts}
			select {
			case f.forecast <- struct{}{}:
			default:
			}
		}
	}
}

func (f *fakeRunner) ExpireForecasts() {
	f.mu.Lock()
	defer f.mu.Unlock()
	clear(f.forecasts)
}

func (f *fakeRunner) record(req any) {
	f.mu.Lock()
	f.calls = append(f.calls, req)
	gate := f.gate
	f.mu.Unlock()
	if gate != nil {
		<-gate
	}
}

func (f *fakeRunner) Run(_ context.Context, req task.Request, _ func(string)) (task.Reply, error) {
	f.record(req)
	return &task.Handle{TaskID: "started"}, f.err
}

func (f *fakeRunner) Watch(ctx context.Context, req task.WatchRequest, _ func(string)) (*task.Watch, error) {
	if req.Cancel || req.Acknowledge {
		f.record(req)
		return &f.watched, f.err
	}
	select {
	case content := <-f.output:
		return &task.Watch{Found: content != "deleted", State: &task.State{Excerpt: &task.Excerpt{Content: content}}}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (f *fakeRunner) Message(_ context.Context, req task.MessageRequest) (*task.MessageReceipt, error) {
	f.record(req)
	return &task.MessageReceipt{MessageID: req.Withdraw, Delivery: req.Delivery, Withdrawn: req.Withdraw != ""}, f.err
}

func (f *fakeRunner) Answer(_ context.Context, req task.AnswerRequest) (*task.Answered, error) {
	f.record(req)
	return &task.Answered{RequestID: req.RequestID}, f.err
}

func (f *fakeRunner) Diff(_ context.Context, req task.DiffRequest) (*task.Diff, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	diff := f.diffs[req.TaskID]
	diff.TaskID, diff.Whole = req.TaskID, io.NewSectionReader(strings.NewReader(diff.Patch), 0, int64(len(diff.Patch)))
	diff.Since = req.Since
	return &diff, nil
}

func (f *fakeRunner) Revise(_ context.Context, req task.ReviseRequest, _ func(string)) (task.Reply, error) {
	f.record(req)
	if req.Send && !f.revised.Failed() {
		return &task.Handle{TaskID: req.TaskID}, f.err
	}
	return &f.revised, f.err
}

func (f *fakeRunner) History(context.Context, task.HistoryRequest) (*task.History, error) {
	return &f.history, f.err
}

func (f *fakeRunner) Merge(_ context.Context, req task.MergeRequest) (*task.Merge, error) {
	f.record(req)
	return &f.merge, f.err
}

func (f *fakeRunner) Discard(_ context.Context, req task.DiscardRequest) (*task.Discard, error) {
	f.record(req)
	return &f.discard, f.err
}

func (f *fakeRunner) Path(context.Context, task.Ref) (string, error) { return "", f.err }

// A dashboard runs the model as Bubble Tea would, with no terminal and a fake clock.
type dashboard struct {
	*fakeRunner
	t     *testing.T
	model *model
	inbox chan tea.Msg
	quit  bool
}

func withDashboard(t *testing.T, tasks []task.Summary, test func(d *dashboard)) {
	t.Helper()
	withScope(t, task.Scope{}, tasks, test)
}

func withScope(t *testing.T, scope task.Scope, tasks []task.Summary, test func(d *dashboard)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fakeRunner{
			tasks: tasks, diffs: map[string]task.Diff{}, changes: make(chan struct{}), output: make(chan string),
			forecasts: map[string]*task.Forecast{}, forecast: make(chan struct{}, 1),
		}
		d := &dashboard{fakeRunner: f, t: t, model: newModel(t.Context(), f, f, scope), inbox: make(chan tea.Msg, 1000)}
		d.model.send = func(msg tea.Msg) { d.inbox <- msg }
		d.start(d.model.Init())
		d.resize(80, 24)
		test(d)
	})
}

func (d *dashboard) start(cmd tea.Cmd) {
	if cmd != nil {
		go func() { d.inbox <- cmd() }()
	}
}

// settle handles messages until nothing in the background has more to send.
func (d *dashboard) settle() *dashboard {
	for {
		select {
		case msg := <-d.inbox:
			d.handle(msg)
		case <-time.After(time.Second): // the fake clock moves only when all else is blocked
			synctest.Wait() // so that the test may touch what the others have written
			return d
		}
	}
}

func (d *dashboard) handle(msg tea.Msg) {
	switch msg := msg.(type) {
	case nil:
	case tea.QuitMsg:
		d.quit = true
	case tea.BatchMsg:
		for _, cmd := range msg {
			d.start(cmd)
		}
	default:
		_, cmd := d.model.Update(msg)
		d.start(cmd)
	}
}

func (d *dashboard) send(msg tea.Msg) *dashboard {
	d.handle(msg)
	return d.settle()
}

func (d *dashboard) resize(width, height int) *dashboard {
	return d.send(tea.WindowSizeMsg{Width: width, Height: height})
}

var keyCodes = map[string]rune{
	"enter": tea.KeyEnter, "esc": tea.KeyEscape, "tab": tea.KeyTab, "space": tea.KeySpace, "left": tea.KeyLeft,
	"right": tea.KeyRight, "down": tea.KeyDown, "home": tea.KeyHome, "end": tea.KeyEnd,
	"backspace": tea.KeyBackspace, "delete": tea.KeyDelete,
}

// press takes the names of keys, or else text to type.
func (d *dashboard) press(keys ...string) *dashboard {
	for _, key := range keys {
		if code, named := keyCodes[key]; named {
			d.send(tea.KeyPressMsg{Code: code})
		} else if letter, control := strings.CutPrefix(key, "ctrl+"); control {
			d.send(tea.KeyPressMsg{Code: rune(letter[0]), Mod: tea.ModCtrl})
		} else {
			for _, r := range key {
				d.send(tea.KeyPressMsg{Code: r, Text: string(r)})
			}
		}
	}
	return d
}

func (d *dashboard) setTasks(tasks ...task.Summary) *dashboard {
	d.tasks = tasks
	d.changes <- struct{}{}
	return d.settle()
}

func (d *dashboard) write(transcript string) *dashboard {
	d.output <- transcript
	return d.settle()
}

var trailingSpaces = regexp.MustCompile(`(?m) +$`)

func (d *dashboard) screen() string {
	return trailingSpaces.ReplaceAllString(ansi.Strip(d.model.View().Content), "")
}

func (d *dashboard) shows(pattern string) *dashboard {
	d.t.Helper()
	if !regexp.MustCompile(pattern).MatchString(d.screen()) {
		d.t.Errorf("the screen lacks %s:\n%s", pattern, d.screen())
	}
	return d
}

func (d *dashboard) lacks(pattern string) *dashboard {
	d.t.Helper()
	if regexp.MustCompile(pattern).MatchString(d.screen()) {
		d.t.Errorf("the screen shows %s:\n%s", pattern, d.screen())
	}
	return d
}

// called checks the calls that were made since it was last called.
func (d *dashboard) called(want ...any) {
	d.t.Helper()
	if !reflect.DeepEqual(d.calls, want) {
		d.t.Errorf("calls:\n got %+v\nwant %+v", d.calls, want)
	}
	d.calls = nil
}

func pending(name string) task.Summary {
	return task.Summary{TaskID: "id-" + name, Name: name, Status: task.Success, Review: task.Pending, Backend: "sh"}
}

func running(name string) task.Summary {
	t := pending(name)
	t.Status = task.Running
	return t
}

// addedFiles returns a diff that adds files f0, f1 and so on, each of so many lines.
func addedFiles(files, lines int) task.Diff {
	diff := task.Diff{Revision: "abcdef0123", Target: "main", ChangesCount: files}
	for i := range files {
		diff.Changes = append(diff.Changes, task.Change{Status: "added", Path: task.Path(fmt.Sprint("f", i)), Added: lines})
		patch := fmt.Sprintf("diff --git a/f%d b/f%[1]d\n+++ b/f%[1]d\n@@ -0,0 +1 @@\n", i) +
			numbered(fmt.Sprintf("+f%d line ", i), 0, lines)
		diff.Patch, diff.Changes[i].PatchSize = diff.Patch+patch, int64(len(patch))
	}
	return diff
}

func numbered(prefix string, from, to int) string {
	var text strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&text, "%s%d\n", prefix, i)
	}
	return text.String()
}
