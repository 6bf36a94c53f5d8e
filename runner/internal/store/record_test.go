package store

import (
	"errors"
	"os"
	"sync"
	"testing"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
)

const testID = "task_0123abcd"

func storeWithATask(t *testing.T) *Store {
	home := t.TempDir()
	s := New(config.Config{Home: home, Transcripts: home})
	first := &state.Task{ID: testID}
	if err := errors.Join(s.Init(), first.AddTurn(&state.Turn{}), s.Create(first)); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestNoUpdateIsLostToAnother(t *testing.T) {
	s := storeWithATask(t)
	var writers sync.WaitGroup
	for range 16 {
		writers.Go(func() {
			if _, err := s.Update(testID, func(t *state.Task) error { t.Port++; return nil }); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if got, err := s.Get(testID); err != nil || got.Port != 16 {
		t.Errorf("after 16 updates: %+v, %v", got, err)
	}
}

func TestAnUpdateThatFailsOrIsInvalidSavesNothing(t *testing.T) {
	s := storeWithATask(t)
	before, _ := os.ReadFile(s.recordFile(testID))
	for name, change := range map[string]func(*state.Task) error{
		"illegal": func(t *state.Task) error { t.Port = 1; return t.Verify() },
		"invalid": func(t *state.Task) error { t.Turn().Phase = state.Ended; return nil },
	} {
		_, err := s.Update(testID, change)
		if after, _ := os.ReadFile(s.recordFile(testID)); err == nil || string(after) != string(before) {
			t.Errorf("%s: %v, and the record is %s", name, err, after)
		}
	}
}

func TestARecordOfTheFirstReleaseKeepsItsReview(t *testing.T) {
	const ended, unaudited = `{"status":"success","result":{}}`, `{"status":"error","opened":true,"before":{"tree":"a"},"result":{}}`
	for name, c := range map[string]struct {
		review, worktree, turn string
		want                   task.Review
	}{
		"work":                   {"pending", `"work":{"tree":"b"}`, ended, task.Pending},
		"ignored output":         {"pending", `"ready":true`, ended, task.Pending},
		"merged, then unaudited": {"pending", `"landings":[{}]`, unaudited, task.Pending},
		"running":                {"pending", `"ready":true`, `{"status":"running"}`, task.Pending},
		"merged":                 {"merged", `"landings":[{}],"kept":["build/"]`, ended, task.Merged},
		"discarded":              {"discarded", `"work":{"tree":"b"}`, ended, task.Discarded},
		"no change":              {"none", `"ready":true`, ended, task.NoReview},
		"stuck as pending":       {"pending", `"landings":[{}],"kept":["build/"]`, ended, task.Merged},
	} {
		data := []byte(`{"version":1,"id":"x","repo":{},"review":"` + c.review + `","worktree":{` + c.worktree + `},"turns":[` + c.turn + `]}`)
		for _, pass := range []string{"as it was written", "once written again"} {
			got, _, err := decode(data)
			if err != nil || got.Review() != c.want {
				t.Fatalf("%s, %s: %v, %s", name, pass, err, data)
			}
			data = encode(got)
		}
	}
}
