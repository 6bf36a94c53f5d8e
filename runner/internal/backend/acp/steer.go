package acp

import (
	"slices"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
)

// The protocol has no way to steer. Some agents add a second prompt to the running turn, others cancel the turn for
// it, and some advertise an extension.
//
// A message is sent only while a tool call is open, so that a request to the model is sure to follow. Later,
// the agent might save it and end its turn without acting on it.

const steeringMethod = "_session/steering"

// An inbox has the messages for a turn. All but news and method need the client's lock.
type inbox struct {
	// method is the request that steers, or "" if none does.
	method string
	// news says that there may be a message to send.
	news    chan struct{}
	waiting []backend.Message
	// blocked says that the agent has not taken the last messages, so no more may follow them.
	blocked bool
	// held have been sent and not confirmed. due counts those that were sent before the last tool call ended, which
	// the model's next reply confirms.
	held []backend.Message
	due  int
}

// steers reports whether a second prompt joins the first.
func (a agent) steers() bool { return a.kind == agentconfig.OpenCode || a.kind == agentconfig.Agy }

// post is given each message by the host.
func (c *client) post(m backend.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inbox.waiting = append(c.inbox.waiting, m)
	signal(c.inbox.news)
}

// takeMessages returns those to send now.
func (c *client) takeMessages() (messages []backend.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	in := &c.inbox
	if len(in.waiting) == 0 || in.blocked || len(c.calls) == 0 || isClosed(c.cancelled) {
		return nil
	}
	messages, in.waiting = in.waiting, nil
	if in.method == steeringMethod {
		in.blocked = true
	} else {
		in.held = append(in.held, messages...) // the reply to a prompt may come only when the turn ends
	}
	return messages
}

// judgeDelivery reads the reply to a batch of messages.
func (c *client) judgeDelivery(e exchange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	in := &c.inbox
	switch {
	case e.err != nil:
		in.blocked, in.held, in.due = true, nil, 0
	case e.reply.Outcome == "injected":
		in.blocked, in.held = false, append(in.held, e.messages...)
	case e.reply.StopReason == sdk.StopReasonEndTurn:
		c.confirm(slices.Index(in.held, e.messages[len(e.messages)-1]) + 1)
	}
	signal(in.news)
}

// modelReplied notes a sign of the model's next reply. It needs the lock.
func (c *client) modelReplied() {
	c.promptReceived()
	if c.program.kind != agentconfig.Agy { // it is not known when agy takes a message
		c.confirm(c.inbox.due)
	}
}

// confirmRest confirms the messages that are still held when all replies have come. It needs the lock.
func (c *client) confirmRest(reason sdk.StopReason) {
	// OpenCode saves a prompt at once, and keeps it through a cancel.
	if c.program.kind == agentconfig.OpenCode || c.inbox.method == steeringMethod && reason == sdk.StopReasonEndTurn {
		c.confirm(len(c.inbox.held))
	}
	c.inbox.blocked = c.inbox.blocked || len(c.inbox.held) > 0
}

// confirm tells the host that the conversation has the first n of the held messages. It needs the lock.
func (c *client) confirm(n int) {
	in := &c.inbox
	for _, m := range in.held[:n] {
		c.host.Emit(backend.Received{MessageID: m.ID})
	}
	in.held, in.due = in.held[n:], max(0, in.due-n)
}
