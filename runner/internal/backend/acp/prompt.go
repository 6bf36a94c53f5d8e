package acp

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/task"
)

// An exchange is a prompt or a batch of messages, and the agent's reply to it.
type exchange struct {
	messages []backend.Message
	reply    promptReply
	err      error
}

// prompt sends a prompt and the messages that join it, and returns their replies once it has them all.
func (c *client) prompt(ctx context.Context, words string) (replies []promptReply, err error) {
	ended := make(chan exchange)
	c.begin(ctx, sdk.AgentMethodSessionPrompt, words, nil, ended)
	for open, cancel := 1, ctx.Done(); open > 0; {
		select {
		case <-cancel:
			cancel = nil
			c.cancel(ctx)
		case <-c.inbox.news:
			if messages := c.takeMessages(); messages != nil {
				var texts []string
				for _, m := range messages {
					texts = append(texts, m.Text)
				}
				c.begin(ctx, c.inbox.method, strings.Join(texts, "\n\n"), messages, ended)
				open++
			}
		case e := <-ended:
			if open--; open > 0 && cancel == nil {
				c.cancel(ctx) // a message that came just after the cancel has started the agent again
			}
			if e.messages != nil {
				c.judgeDelivery(e)
			}
			// The turn does not fail for a message that the agent refuses.
			if e.messages == nil || e.err == nil && e.reply.StopReason != "" {
				replies, err = append(replies, e.reply), cmp.Or(err, e.err)
			} else if c.program.kind == agentconfig.OpenCode {
				err = cmp.Or(err, e.err) // it refuses none, so its model has failed
			}
		}
	}
	return replies, err
}

// begin makes a request whose exchange goes to ended. It returns once a prompt is written, so that
// nothing passes it.
func (c *client) begin(ctx context.Context, method, words string, messages []backend.Message, ended chan<- exchange) {
	request := sdk.PromptRequest{SessionId: c.session, Prompt: []sdk.ContentBlock{sdk.TextBlock(words)}}
	go func() {
		// The agent replies after a cancel too. If it does not, connect ends it.
		reply, err := send[promptReply](context.WithoutCancel(ctx), c, method, request)
		ended <- exchange{messages, reply, err}
	}()
	if method == sdk.AgentMethodSessionPrompt {
		select {
		case <-c.promptWritten:
		case <-c.conn.Done():
		}
	}
}

// A promptWriter tells when a prompt has been written, which the library does not.
type promptWriter struct {
	io.Writer
	written chan struct{}
}

func (w promptWriter) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte(`"method":"`+sdk.AgentMethodSessionPrompt+`"`)) {
		defer signal(w.written)
	}
	return w.Writer.Write(line)
}

func signal(to chan struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// cancel stops the agent so that its conversation has the prompt if, and only if, the host was told so.
// A cancel makes the Gemini CLI forget the prompt with all its steps, so once it has taken one it is ended instead.
func (c *client) cancel(ctx context.Context) {
	if c.program.kind == agentconfig.Gemini {
		c.mu.Lock()
		c.prompted = false
		hasPrompt := c.hasPrompt
		c.mu.Unlock()
		if hasPrompt {
			c.kill()
			return
		}
	}
	_ = c.conn.SendNotification(context.WithoutCancel(ctx), sdk.AgentMethodSessionCancel,
		sdk.CancelNotification{SessionId: c.session})
}

// promptReceived tells the host that the conversation has the prompt. It needs the lock.
func (c *client) promptReceived() {
	if !c.hasPrompt {
		c.hasPrompt = true
		c.host.Emit(backend.Received{})
	}
}

// stopReason is why a prompt and its messages ended. An agent may call a prompt cancelled when a message takes over.
func stopReason(replies []promptReply) sdk.StopReason {
	reason := sdk.StopReasonCancelled
	for _, r := range replies {
		if reason == sdk.StopReasonCancelled || reason == sdk.StopReasonEndTurn && r.StopReason != sdk.StopReasonCancelled {
			reason = r.StopReason
		}
	}
	return reason
}

// totalUsage adds up the replies. Prompts that were answered together repeat one count.
func totalUsage(replies []promptReply) (total task.Usage) {
	counted := map[task.Usage]bool{}
	for _, r := range replies {
		if usage := r.usage(); !counted[usage] {
			counted[usage] = true
			total.Add(usage)
		}
	}
	return total
}
