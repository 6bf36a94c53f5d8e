package tui

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coppice/coppice/cmd/coppice/internal/paint"
	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner/task"
)

// maxChoices is how many things a digit can pick.
const maxChoices = 9

func asks(t task.Summary) bool { return len(t.Requests) > 0 }

// outstanding returns the lines above the footer, which say what a task waits for and what waits for it.
func outstanding(t task.Summary) (lines []string) {
	const shownMessages = 3
	if asks(t) {
		r := t.Requests[0]
		lines = append(lines, paint.Yellow.On(fmt.Sprintf("? %s (o opens): it %s %s",
			words.Plural(len(t.Requests), "request"), r.Kind.Asks(), oneLine(r.Target))))
	}
	for _, message := range t.Messages[max(0, len(t.Messages)-shownMessages):] {
		style := paint.Cyan
		if message.State == task.MessageUndelivered {
			style = paint.Red
		}
		lines = append(lines, style.On("M "+describeMessage(message)))
	}
	if more := len(t.Messages) - shownMessages; more > 0 {
		lines = append(lines, paint.Cyan.On(fmt.Sprintf("M and %d earlier (w lists them)", more)))
	}
	switch at := t.ResetsAt.Local().Format("Mon 2 Jan 15:04"); {
	case words.AwaitsQuota(t):
		lines = append(lines, paint.Yellow.On("it goes on when its quota resets, on "+at))
	case t.ResetsAt.After(time.Now()):
		lines = append(lines, paint.Yellow.On("its quota resets on "+at))
	}
	return lines
}

func describeMessage(m task.Message) string {
	return fmt.Sprintf("%s, %s, %s: %s", m.ID, m.Delivery, m.State, oneLine(m.Text))
}

// askMessage opens a prompt in which tab picks the delivery.
func (m *model) askMessage(t task.Summary) {
	deliveries := []task.MessageDelivery{task.DeliverSteer, task.DeliverQueue, task.DeliverInterrupt}
	p := m.askWithDraft("", func(text string) {
		m.sendMessage(nameOf(t), task.MessageRequest{Ref: task.Ref{TaskID: t.TaskID}, Text: text, Delivery: deliveries[0]})
	})
	retitle := func() { p.title = fmt.Sprintf("%s (tab: %s) · %s", deliveries[0], deliveries[1], nameOf(t)) }
	retitle()
	p.onTab = func() {
		deliveries = append(deliveries[1:], deliveries[0])
		retitle()
	}
}

func (m *model) sendMessage(name string, req task.MessageRequest) {
	m.act(name, func() (outcome, error) {
		switch receipt, err := m.runner.Message(m.ctx, req); {
		case err != nil && req.Text != "":
			m.send(func() { m.draft = req.Text })
			return outcome{details: "Press t to have your message back."}, err
		case err != nil:
			return outcome{}, err
		case receipt.Withdrawn:
			return outcome{summary: receipt.MessageID + " is withdrawn"}, nil
		default:
			summary := fmt.Sprintf("sent as %s: %s", receipt.Delivery, receipt.Note)
			return outcome{strings.TrimSuffix(summary, ": "), strings.Join(receipt.Warnings, "\n")}, nil
		}
	})
}

// showMessages lists a task's messages as they are now, newest first. A digit withdraws one.
func (m *model) showMessages(t task.Summary) {
	messages := slices.Clone(t.Messages)
	slices.Reverse(messages)
	var lines []string
	keys := map[string]func(){}
	for i, message := range messages {
		lines = append(lines, offer(keys, i, describeMessage(message), func() {
			m.closeNotice()
			m.sendMessage(nameOf(t), task.MessageRequest{Ref: task.Ref{TaskID: t.TaskID}, Withdraw: message.ID})
		}))
	}
	n := newNotice("Messages for "+nameOf(t), strings.Join(lines, "\n"))
	n.keys, n.help = keys, "a number withdraws its message"
	m.notices = []*notice{n}
}

// offer gives the choice at an index its digit, if there is one left, and returns its line.
func offer(keys map[string]func(), index int, label string, choose func()) string {
	if index >= maxChoices {
		return "-  " + label
	}
	digit := strconv.Itoa(index + 1)
	keys[digit] = choose
	return digit + "  " + label
}

// showRequest shows the selected task's first request, or else selects a task that has one. The keys answer
// the request that was opened, whatever becomes of the list.
func (m *model) showRequest() {
	t := m.list.selected().Summary
	if !asks(t) {
		i := slices.IndexFunc(m.list.all, func(t task.Overview) bool { return asks(t.Summary) })
		if i < 0 {
			m.message = "no task waits for an answer"
			return
		}
		t = m.list.all[i].Summary
		m.list.refresh(t.TaskID)
	}
	r := t.Requests[0]
	answer := func(decision task.Decision, text string) {
		m.closeNotice()
		ref := task.Ref{TaskID: t.TaskID}
		m.answer(nameOf(t), task.AnswerRequest{Ref: ref, RequestID: r.ID, Decision: decision, Text: text})
	}
	askText := func(title string, decision task.Decision) func() {
		return func() { m.prompt = &prompt{title: title, submit: func(text string) { answer(decision, text) }} }
	}
	keys, help := map[string]func(){"n": askText("Reason to deny, if any", task.Deny)}, ""
	lines := r.Remarks()
	if r.Kind == task.RequestQuestion {
		for i, option := range r.Options {
			lines = append(lines, offer(keys, i, oneLine(option), func() { answer("", option) }))
			help = "a number chooses  "
		}
		keys["t"], help = askText("Answer", ""), help+"t type an answer  "
	}
	for _, key := range [][2]string{{"y", string(task.Allow)}, {"A", string(task.Always)}} {
		if r.Kind != task.RequestQuestion && slices.Contains(r.Options, key[1]) {
			keys[key[0]], help = func() { answer(task.Decision(key[1]), "") }, help+key[0]+" "+key[1]+"  "
		}
	}
	n := newNotice(fmt.Sprintf("%s · %s %s", r.ID, nameOf(t), r.Kind.Asks()), strings.Join(lines, "\n"))
	n.quoted, n.keys, n.help = task.Verbatim(r.Target), keys, help+"n deny"
	n.isOver = func() bool {
		i := indexOf(m.list.all, t.TaskID)
		isShown := func(open task.AgentRequest) bool { return open.ID == r.ID }
		return i < 0 || !slices.ContainsFunc(m.list.all[i].Requests, isShown)
	}
	m.notices = []*notice{n}
}

func (m *model) answer(name string, req task.AnswerRequest) {
	req.Text = strings.TrimSpace(req.Text)
	m.act(name, func() (outcome, error) {
		answered, err := m.runner.Answer(m.ctx, req)
		if err != nil {
			return outcome{details: req.Text}, err
		}
		return outcome{summary: fmt.Sprintf("%s of %s is answered", answered.RequestID, name)}, nil
	})
}
