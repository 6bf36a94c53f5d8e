package store

import (
	"slices"
	"testing"

	"github.com/coppice/coppice/runner/internal/state"
)

func TestAnIndexIsRebuiltOnceAndThenStaysWhole(t *testing.T) {
	s := storeWithATask(t) // which is in no index
	listed, err := s.List()
	if err != nil {
		t.Fatal(err)
	}
	if all := slices.Collect(listed); len(all) != 1 || all[0].ID != testID {
		t.Fatalf("the list is %v", all)
	}
	if err := s.Index(&state.Task{ID: "task_99999999"}); err != nil {
		t.Fatal(err)
	}
	if data, whole := s.readIndex(); !whole {
		t.Errorf("each list would compare this index with the records:\n%s", data)
	}
}
