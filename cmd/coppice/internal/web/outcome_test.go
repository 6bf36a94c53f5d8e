package web

import (
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestEveryNextStepIsAButtonThatLeadsSomewhere(t *testing.T) {
	s := &Server{access: &access{root: "/root"}}
	for _, action := range task.Actions() {
		st := s.refusal(task.Refuse(task.RefusedBusy, "no").Do(action, "task_1", "to go on"), nil).Steps[0]
		if st.Label == "" || st.Purpose != "to go on" || st.Link == "" && s.actions()[st.Action] == nil {
			t.Errorf("%s: %+v", action, st)
		}
	}
}

func TestARepeatedCallKeepsItsFieldsAndOffersTheProblemsPaths(t *testing.T) {
	refused := &call{"merge", fields("task_id", "task_1", "revision", "abc", "allow_files", "earlier")}
	problem := task.Refuse(task.RefusedUnsafeFile, "no").At([]string{"key", "odd\nname"}).Give("allow_files", "", "").Give("strategy", "apply", "")
	steps := new(Server).refusal(problem, refused).Steps
	steps[0].Fields.Set(steps[0].Input.Name, steps[0].Input.Value)
	var allowed, applied task.MergeRequest
	if err := (call{fields: steps[0].Fields}).decode(&allowed); err != nil || len(allowed.AllowFiles) != 3 ||
		allowed.AllowFiles[2] != `"odd\nname"` || allowed.Revision != "abc" || allowed.Strategy != "" {
		t.Errorf("%+v, %v", allowed, err)
	}
	if err := (call{fields: steps[1].Fields}).decode(&applied); err != nil || applied.Strategy != task.StrategyApply || applied.Revision != "abc" {
		t.Errorf("%+v, %v", applied, err)
	}
}
