package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	acp "github.com/coder/acp-go-sdk"
)

var errDenied = errors.New("permission was denied")

// say streams Markdown, a word at a time.
func (t *turn) say(ctx context.Context, markdown string) error {
	id := acp.MessageId(rand.Text())
	for word := range strings.SplitAfterSeq(markdown, " ") {
		chunk := acp.UpdateAgentMessageText(word)
		chunk.AgentMessageChunk.MessageId = &id
		if err := t.update(ctx, chunk); err != nil {
			return err
		}
		pause(ctx, t.pace/40)
	}
	return nil
}

func (t *turn) read(ctx context.Context, path string) (content string, err error) {
	return t.callTool(ctx, acp.ToolKindRead, object{"path": path}, func() (string, error) {
		data, err := os.ReadFile(path)
		return string(data), err
	})
}

func (t *turn) write(ctx context.Context, path, content string) error {
	_, err := t.callTool(ctx, acp.ToolKindEdit, object{"path": path}, func() (string, error) {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return "", err
		}
		return "", os.WriteFile(path, []byte(content), 0o644)
	})
	return err
}

func (t *turn) run(ctx context.Context, command string) error {
	_, err := t.callTool(ctx, acp.ToolKindExecute, object{"command": command}, func() (string, error) {
		out, err := exec.CommandContext(ctx, "sh", "-c", command).CombinedOutput()
		return string(out), err
	})
	return err
}

// callTool asks for permission, acts, and reports the outcome.
func (t *turn) callTool(ctx context.Context, kind acp.ToolKind, input object, act func() (string, error)) (string, error) {
	id := acp.ToolCallId(rand.Text())
	output, status := "", acp.ToolCallStatusFailed
	err := t.askPermission(ctx, object{"toolCallId": id, "kind": kind, "rawInput": input})
	if err == nil {
		pause(ctx, t.pace) // within the call, since Coppice steers only while one is open
		output, err = act()
	}
	if err == nil {
		status = acp.ToolCallStatusCompleted
	}
	content := acp.WithUpdateContent([]acp.ToolCallContent{acp.ToolContent(acp.TextBlock(output))})
	return output, errors.Join(err, t.update(ctx, acp.UpdateToolCall(id, acp.WithUpdateStatus(status), content)))
}

func (t *turn) askPermission(ctx context.Context, call object) error {
	reply, err := acp.SendRequest[acp.RequestPermissionResponse](t.conn, ctx, acp.ClientMethodSessionRequestPermission,
		object{"sessionId": t.session, "toolCall": call, "options": []acp.PermissionOption{
			{OptionId: "allow", Name: "Allow", Kind: acp.PermissionOptionKindAllowOnce},
			{OptionId: "deny", Name: "Deny", Kind: acp.PermissionOptionKindRejectOnce},
		}})
	if err != nil {
		return err
	}
	if chosen := reply.Outcome.Selected; chosen == nil || chosen.OptionId != "allow" {
		return errDenied
	}
	return nil
}

func (t *turn) update(ctx context.Context, update acp.SessionUpdate) error {
	return t.conn.SendNotification(ctx, acp.ClientMethodSessionUpdate,
		acp.SessionNotification{SessionId: t.session, Update: update})
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
