package detached

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

func TestAValueKeepsWhatJSONAloneWouldLose(t *testing.T) {
	problem := &task.Problem{Code: task.RefusedConflict, Cause: "caf\xe9", Paths: []task.Path{"caf\xe9"}}
	problem = problem.Do(task.ActionSync, "task_1", "to mend it")
	sent := &task.Merge{
		Problem: problem, Tasks: []task.Landed{{}, {Problem: problem}}, Paths: []task.Path{},
		Warnings: []string{"caf\xe9"}, Verify: &task.Verify{ExitCode: new(0)},
	}
	var stored Value
	if err := json.Unmarshal(text.JSON(Encode(sent)), &stored); err != nil {
		t.Fatal(err)
	}
	got := new(task.Merge)
	if err := stored.Decode(got); err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("got %+v, %v; want %+v", got, err, sent)
	}
}

func TestAnUnknownArgumentIsNotDropped(t *testing.T) {
	if Encode(map[string]string{"renamed": "x"}).Decode(new(task.MergeRequest)) == nil {
		t.Error("it was decoded")
	}
}
