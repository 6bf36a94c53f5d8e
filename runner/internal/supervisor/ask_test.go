package supervisor

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/control"
	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
)

// askingHost returns the host of a running turn that asks. Each of its limits is a minute.
func askingHost(t *testing.T, stopAgent context.CancelCauseFunc) *host {
	t.Helper()
	dir, minute := config.Resolve(t.TempDir()), 60_000
	s := store.New(config.Config{Home: dir, File: config.File{StallAfterMS: minute}})
	if err := s.Init(); err != nil {
		t.Fatal(err)
	}
	turn := &state.Turn{Phase: state.Running, Settings: task.Settings{Ask: new(true), MaxMS: &minute, TimeoutMS: &minute}}
	record := &state.Task{
		ID: s.NewID(), Cwd: dir, Turns: []*state.Turn{turn},
		StreamFile: filepath.Join(dir, "stream"), TranscriptFile: filepath.Join(dir, "events"),
	}
	if err := s.Create(record); err != nil {
		t.Fatal(err)
	}
	h := &host{run: newRun(s, record), stopAgent: stopAgent, began: time.Now(), asking: newAsking(false)}
	h.policy, h.signals.answer = Policy(record), make(chan struct{}, 1)
	t.Cleanup(h.log.Close)
	return h
}

func TestSeveralRequestsWaitAtOnceWhileTheLimitsStandStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancelCause(t.Context())
		h := askingHost(t, stop)
		defer h.monitorAttention()()
		_, stopLimits := h.StartTimeLimits()
		defer stopLimits()
		ask := func(ctx context.Context, line string) <-chan backend.Answer {
			answer := make(chan backend.Answer, 1)
			action := backend.Request{Policy: h.policy}.Denial(backend.DescribeTool("bash", line), task.ByApproval)
			go func() { answer <- h.Ask(ctx, backend.Asking{Action: action}) }()
			time.Sleep(time.Hour)
			return answer
		}
		decide := func(req task.AnswerRequest) {
			if _, err := control.Answer(h.store, h.task(), req); err != nil {
				t.Fatal(err)
			}
			wakeUp(h.signals.answer)
			synctest.Wait()
		}
		withdrawable, withdraw := context.WithCancel(ctx)
		first, alike, chained, withdrawn :=
			ask(ctx, "go test ./a"), ask(ctx, "go test ./b"), ask(ctx, "go test ./c && make"), ask(withdrawable, "make")
		if ctx.Err() != nil || h.turn().Alerts > 0 || len(h.task().OpenRequests()) != 4 {
			t.Fatalf("after hours: %v, %+v, %+v", context.Cause(ctx), h.turn().Alert, h.task().OpenRequests())
		}

		withdraw()
		decide(task.AnswerRequest{RequestID: "req_1", Decision: task.Always})
		if !(<-first).Allow || !(<-alike).Allow || (<-withdrawn).Allow || len(chained) > 0 {
			t.Error("always must answer the requests that it covers, and no others")
		}
		decide(task.AnswerRequest{RequestID: "req_3", Decision: task.Deny, Text: "Not make."})
		if answer := <-chained; answer.Allow || !strings.HasSuffix(answer.Text, "Not make.") {
			t.Errorf("the denial is %+v", answer)
		}

		resumed := time.Now()
		if <-ctx.Done(); time.Since(resumed) != time.Minute {
			t.Errorf("a limit came %s after the last answer", time.Since(resumed))
		}
	})
}
