package mcp

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/coppice/coppice/runner/text"
)

const (
	progressGap    = 200 * time.Millisecond
	heartbeatAfter = 25 * time.Second
)

// A progress reports the end of a transcript while a call blocks.
type progress struct {
	news   chan struct{}
	mu     sync.Mutex
	recent text.Recent
}

type progressKey struct{}

// withProgress starts reporting if the call has a progress token. No report is
// sent after stop has returned.
func withProgress(ctx context.Context, call mcp.CallToolRequest) (_ context.Context, stop func()) {
	if call.Params.Meta == nil || call.Params.Meta.ProgressToken == nil {
		return ctx, func() {}
	}
	p, stop := startProgress(func(count int, message string) {
		// A report that does not fit in the session's buffer is not worth waiting for.
		_ = server.ServerFromContext(ctx).SendNotificationToClient(ctx, "notifications/progress",
			map[string]any{"progressToken": call.Params.Meta.ProgressToken, "progress": count, "message": message})
	})
	return context.WithValue(ctx, progressKey{}, p), stop
}

// follower returns what a call passes to the runner, or nil without a token.
func follower(ctx context.Context) func(string) {
	if p, ok := ctx.Value(progressKey{}).(*progress); ok {
		return p.add
	}
	return nil
}

func startProgress(send func(count int, message string)) (p *progress, stop func()) {
	p = &progress{news: make(chan struct{}, 1), recent: text.Recent{Limit: 4096}}
	stopping := make(chan struct{})
	var reporter sync.WaitGroup
	reporter.Go(func() { p.report(send, stopping) })
	return p, func() {
		close(stopping)
		reporter.Wait()
	}
}

func (p *progress) add(output string) {
	p.mu.Lock()
	p.recent.Add(output)
	p.mu.Unlock()
	select {
	case p.news <- struct{}{}:
	default:
	}
}

func (p *progress) report(send func(int, string), stopping <-chan struct{}) {
	began := time.Now()
	for count := 1; ; count++ {
		select {
		case <-stopping:
			return
		case <-p.news:
			send(count, p.lastLines())
		case <-time.After(heartbeatAfter - progressGap):
			waited := time.Since(began).Round(time.Second)
			send(count, strings.TrimSpace(fmt.Sprintf("%s\nstill waiting after %s", p.lastLines(), waited)))
		}
		select {
		case <-stopping:
			return
		case <-time.After(progressGap):
		}
	}
}

func (p *progress) lastLines() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	lines := strings.FieldsFunc(strings.ToValidUTF8(p.recent.String(), ""), func(r rune) bool { return r == '\n' })
	lines = lines[max(0, len(lines)-2):]
	for i, line := range lines {
		lines[i] = text.Head(line, 200)
	}
	return strings.Join(lines, "\n")
}
