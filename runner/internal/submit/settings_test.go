package submit

import (
	"reflect"
	"testing"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
)

func TestAQuestionGivesALaterEditNoPermissionAndChangesNoLimit(t *testing.T) {
	edit := &state.Turn{Settings: task.Settings{AddDirs: []string{"/work"}, Sandbox: new(true), MaxMS: new(60_000)}}
	question := &state.Turn{ReadOnly: true, Settings: task.Settings{
		AddDirs: []string{"/notes"}, Sandbox: new(false), MaxMS: new(1), TimeoutMS: new(2), MaxTokens: new(3),
	}}
	for name, c := range map[string]struct {
		earlier  []*state.Turn
		readOnly bool
		want     task.Settings
	}{
		"an edit after both":       {[]*state.Turn{edit, question}, false, edit.Settings},
		"a question after both":    {[]*state.Turn{edit, question}, true, question.Settings},
		"a question after an edit": {[]*state.Turn{edit}, true, edit.Settings},
		"the first edit":           {[]*state.Turn{question}, false, task.Settings{MaxMS: new(1), TimeoutMS: new(2), MaxTokens: new(3)}},
	} {
		if got := inherited(c.earlier, c.readOnly, task.Settings{}); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
