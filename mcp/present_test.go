package mcp

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

func manyPaths(n int) (paths []task.Path) {
	for i := range n {
		paths = append(paths, task.Path(fmt.Sprintf("src/file-%d.go", i)))
	}
	return paths
}

// presented checks that a reply fits, and that the runner's own is left as it was.
func presented[Reply any](t *testing.T, whole *Reply) *Reply {
	t.Helper()
	before := string(text.JSON(whole))
	reply := Present(whole).(*Reply)
	if spare(reply) < 0 {
		t.Errorf("the reply takes %d bytes", len(text.JSON(reply)))
	}
	if string(text.JSON(whole)) != before {
		t.Error("Present changed its argument")
	}
	return reply
}

func TestWaitedKeepsEveryTaskAndTheEndOfEachAnswer(t *testing.T) {
	for _, tasks := range []int{1, 10, 50} {
		whole := &task.Waited{BatchID: "batch_x", Finished: true, Warnings: []string{}}
		for i := range tasks {
			whole.Tasks = append(whole.Tasks, task.Report{
				Summary: task.Summary{TaskID: strconv.Itoa(i), Name: "n", Status: task.Success},
				Attempt: &task.Attempt{AttemptOf: "a"}, Response: strings.Repeat("é", 20_000) + "end",
				FilesTouched: manyPaths(200), OutsideChanges: &task.OutsideChanges{Files: manyPaths(200)},
			})
		}
		got := presented(t, whole).Tasks
		if last := got[len(got)-1]; len(got) != tasks || !last.Clipped || !strings.HasSuffix(last.Response, "end") {
			t.Errorf("%d tasks: got %d, the last as %+v", tasks, len(got), last)
		}
	}
}

func TestAListEndsWhereItsCursorGoesOn(t *testing.T) {
	whole := &task.List{NextCursor: "200", Warnings: []string{}}
	for i := range 200 {
		if i > 0 {
			whole.Breaks = append(whole.Breaks, task.PageBreak{Tasks: i, Cursor: strconv.Itoa(i)})
		}
		whole.Tasks = append(whole.Tasks, task.Summary{Prompt: strings.Repeat("x", 80)})
	}
	if got := presented(t, whole); len(got.Tasks) < 50 || got.NextCursor != strconv.Itoa(len(got.Tasks)) {
		t.Errorf("%d tasks, then the cursor %q", len(got.Tasks), got.NextCursor)
	}
}

func TestAMergeIsClipped(t *testing.T) {
	one := presented(t, &task.Merge{Paths: manyPaths(5000), PathsCount: 5000})
	if len(one.Paths) != 200 || one.PathsCount != 5000 {
		t.Errorf("%d of %d paths", len(one.Paths), one.PathsCount)
	}
	refused := task.Landed{Error: "no", Problem: task.Refuse(task.RefusedConflict, "%s", strings.Repeat("why ", 900))}
	batch := presented(t, &task.Merge{BatchID: "batch_x", Tasks: slices.Repeat([]task.Landed{refused}, 50)})
	if len(batch.Tasks) != 50 || !strings.HasPrefix(batch.Tasks[49].Error, "why why") {
		t.Errorf("the batch: %+v", batch.Tasks)
	}
}

func TestHintsSayWhatToCallNext(t *testing.T) {
	running := task.Report{Summary: task.Summary{Status: task.Running}}
	stalled := running
	stalled.Attention = task.AttentionStalled
	done := []task.Report{{Summary: task.Summary{Status: task.Success}}}
	pending := &task.Result{Review: task.Pending}
	for want, reply := range map[string]any{
		"Call wait_tasks for its result": &task.Handle{},
		"Make the same call again":       &task.Merge{InProgress: true},
		"2 unfinished tasks":             &task.List{Elsewhere: 2},
		"list_tasks with all":            &task.Waited{Elsewhere: 1},
		"No task is running":             &task.Waited{Finished: true},
		"Some are still going":           &task.Waited{Tasks: []task.Report{running}},
		"with acknowledge":               &task.Waited{Tasks: []task.Report{running, stalled}},
		"For each whose review":          &task.Waited{Tasks: done, Finished: true},
		"call merge_task with batch_id":  &task.Waited{Tasks: done, Finished: true, BatchID: "b"},
		"Not all have succeeded":         &task.Waited{Tasks: done, Finished: true, BatchID: "b", BatchFailed: true},
		"next_cursor. Still running":     &task.Watch{Status: task.Running, State: &task.State{MoreAfterCursor: true}},
		"cancelled. Finished. Read diff_task": &task.Watch{
			Status: task.Success, State: &task.State{EndedBeforeCancel: true}, Result: pending,
		},
	} {
		if got := string(text.JSON(Present(reply))); !strings.Contains(got, want) {
			t.Errorf("want %q in %s", want, got)
		}
	}
}
