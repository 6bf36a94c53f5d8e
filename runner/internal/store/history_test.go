package store

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/transcript"
	"github.com/coppice/coppice/runner/task"
)

func TestAHistoryHasEachPromptMessageAndAnswerOnce(t *testing.T) {
	dir := t.TempDir()
	files := transcript.Files{Stream: filepath.Join(dir, "stream"), Events: filepath.Join(dir, "events")}
	log, err := transcript.Open(files)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	record := &state.Task{TranscriptFile: files.Events, Worktree: &state.Worktree{Path: "/new"}}
	add := func(turn state.Turn, prompt, answer string, taken ...task.Message) {
		turn.SessionOpened, turn.Result = true, &task.Result{Answer: &task.Answer{Response: answer}}
		record.Turns = append(record.Turns, &turn)
		log.Begin(transcript.Start{Turn: len(record.Turns), Cwd: "/old", Prompt: prompt})
		for _, m := range taken {
			log.Delivered(m)
		}
	}
	add(state.Turn{}, "first", "see /old/a", task.Message{ID: "msg_1", Text: "steered"})
	add(state.Turn{}, "rewound past", "gone")
	add(state.Turn{Lineage: state.Lineage{FromTurn: new(1), Rewound: true}}, "never taken", "")
	add(state.Turn{FollowsOn: true, Messages: []string{"msg_2"}}, "never taken\n\nqueued", "",
		task.Message{ID: "msg_2", Text: "queued"})

	want := []string{
		"first\n\nThe user added during the work:\nsteered\n\nThe answer to it:\nsee /new/a", "never taken\n\nqueued",
	}
	if got := new(Store).History(record, 4); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
