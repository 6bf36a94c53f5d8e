package main

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
)

type object = map[string]any

type result struct {
	Conversation   string          `json:"conversation_id"`
	Status         string          `json:"status"`
	Response       string          `json:"response"`
	Error          string          `json:"error,omitempty"`
	FinishedReason string          `json:"finished_reason,omitempty"`
	Denied         []object        `json:"denied_actions,omitempty"`
	Turns          int             `json:"num_turns"`
	Usage          object          `json:"usage,omitempty"`
	Structured     json.RawMessage `json:"structured_output,omitempty"`
}

// A conversation is what agy remembers between runs. Its counts only ever rise.
type conversation struct {
	Turns, Steps, Tokens int
	// Unfinished has the orders that a denial cut short. A prompt without orders resumes them.
	Unfinished []string
}

func (c *conversation) load(id string) bool { return readJSON(geminiFile("conversation-"+id), c) }

func (c *conversation) save(id string) {
	data, _ := json.Marshal(c)
	_ = os.WriteFile(geminiFile("conversation-"+id), data, 0o600)
}

// takeOrders returns the prompt's orders, or else the unfinished ones. A model that is told of
// a refusal skips the refused order, unless that is an order to insist.
func (c *conversation) takeOrders(prompt string) []string {
	orders := c.Unfinished
	c.Unfinished = nil
	if given := ordersIn(prompt); given != nil {
		return given
	}
	if len(orders) > 0 && strings.Contains(prompt, "was refused") && !strings.HasPrefix(orders[0], "insist ") {
		return orders[1:]
	}
	return orders
}

type turn struct {
	options
	conversation
	result result
	// remaining is the order under way and those after it.
	remaining []string
	// cached is how many tokens each reply reads from the cache.
	cached int
}

const tokensPerReply = 100

// ordersIn returns the prompt's lines that start with one @, without it.
func ordersIn(prompt string) (orders []string) {
	for line := range strings.Lines(prompt) {
		if order, ok := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "@"); ok && !strings.HasPrefix(order, "@") {
			orders = append(orders, order)
		}
	}
	return orders
}

// withNewlines lets an order on one line hold a command of several.
func withNewlines(command string) string { return strings.ReplaceAll(command, "⏎", "\n") }

// inventOrders makes up orders for a prompt that has none.
func inventOrders(o options) []string {
	for field, answer := range map[string]string{
		"open_questions": `{"summary":"One.","tasks":[{"name":"one","prompt":"Do it.","edit_scope":["internal"]}],` +
			`"risks":[],"open_questions":[]}`,
		"verdict": `{"summary":"Fine.","verdict":"ship","findings":[]}`,
		"novelty": `{"ideas":[{"title":"One","description":"It.","feasibility":1,"impact":1,"novelty":1}]}`,
	} {
		if strings.Contains(o.schema, field) {
			return []string{"output " + answer}
		}
	}
	name := rand.Text()
	return []string{"write internal/auth/" + name + " " + name}
}

func converse(o options) {
	orders := ordersIn(o.prompt)
	// If the last run played a recording, a prompt to carry on plays it again.
	if data, err := os.ReadFile(geminiFile("replayed")); err == nil && strings.Contains(o.prompt, "was refused") {
		orders = []string{string(data)}
	}
	if len(orders) > 0 && strings.HasPrefix(orders[0], "replay ") {
		_ = os.WriteFile(geminiFile("replayed"), []byte(orders[0]), 0o600)
		replay(strings.Fields(orders[0])[1:])
	}
	t := &turn{options: o, result: result{Conversation: o.conversation, Status: "SUCCESS"}}
	if !t.load(o.conversation) {
		if o.conversation != "" {
			fmt.Fprintf(os.Stderr, "warning: conversation %q not found\n", o.conversation)
		}
		t.result.Conversation = rand.Text()
	}
	orders = t.takeOrders(o.prompt)
	if orders == nil && variant == "willing" {
		orders = inventOrders(o)
	}
	t.Turns++
	t.save(t.result.Conversation)
	endWhenSignalled(t.result.Conversation)
	t.runStartHooks()
	emit(object{"event": "init", "conversation_id": t.result.Conversation, "init": object{
		"cwd": workDir, "permission_mode": "request-review", "tools": []string{"read_file", "write_file", "run_command"},
	}})
	t.step(object{"step_type": "user_input", "state": "DONE"})
	for i, order := range orders {
		t.remaining = orders[i:]
		t.obey(order)
	}
	if len(orders) == 0 || !strings.HasPrefix(orders[len(orders)-1], "say ") {
		t.say("Done.")
	}
	t.end(0)
}

func (t *turn) obey(order string) {
	verb, rest, _ := strings.Cut(order, " ")
	switch verb {
	case "say":
		t.say(rest)
	case "write":
		t.write(rest)
	case "ask":
		t.ask(rest)
	case "read":
		t.read(absolute(rest))
	case "run", "insist":
		t.run(withNewlines(rest), false)
	case "escape": // a command that asks to leave the sandbox
		t.run(rest, true)
	case "secretly": // a side effect that no step shows
		shell("", rest)
	case "cached":
		t.cached, _ = strconv.Atoi(rest)
	case "fail":
		t.failWith(rest)
	case "raw":
		fmt.Println(rest)
	case "output":
		t.result.Structured = json.RawMessage(rest)
	case "mute":
		t.end(0)
	case "time-out":
		t.result.FinishedReason = "print_timeout"
		t.end(0)
	case "signed-out":
		t.result.Status, t.result.Error = "ERROR", "authentication expired"
		t.end(1)
	case "quota":
		t.result.Error = "Individual quota reached. Resets in " + cmp.Or(rest, "4h2m") + "."
		t.failWith("429")
	default:
		die(2, "the stand-in knows no order %q", order)
	}
}

// ask ends the turn on a question if the prompt says how. agy's own tool for that gets an empty answer at once,
// and its step has no name.
func (t *turn) ask(question string) {
	const mark = "QUESTION FOR THE USER:"
	if !strings.Contains(t.prompt, mark) {
		t.step(object{"step_type": "unknown", "state": "DONE"})
		return
	}
	t.say("I need to know more.\n\n" + mark + " " + question)
	t.Unfinished = t.remaining[1:]
	t.end(0)
}

func (t *turn) say(words string) {
	t.step(object{"step_type": "agent_response", "state": "ACTIVE", "text_delta": words})
	spent := usage(tokensPerReply)
	spent["cache_read_tokens"] = t.cached // the other counts leave these out
	t.step(object{
		"step_type": "agent_response", "state": "DONE", "text_delta": "\n", "duration_seconds": 1.25, "usage": spent,
	})
	t.result.Response += words + "\n"
	t.Tokens += tokensPerReply
}

func usage(total int) object {
	return object{"input_tokens": total * 9 / 10, "output_tokens": total / 10, "total_tokens": total}
}

func (t *turn) step(step object) {
	step["step_index"] = t.Steps
	emit(object{"event": "step_update", "step_update": step})
	if step["state"] != "ACTIVE" {
		t.Steps++
	}
}

func (t *turn) end(code int) {
	t.save(t.result.Conversation)
	t.result.Turns, t.result.Usage = t.Turns, usage(t.Tokens)
	finish(t.result, code)
}

func finish(r result, code int) {
	emit(object{"event": "result", "result": r})
	os.Exit(code)
}

func emit(event object) { _ = json.NewEncoder(os.Stdout).Encode(event) }

// replay takes an exit status, a file for stdout and perhaps one for stderr.
func replay(args []string) {
	for i, out := range []*os.File{os.Stdout, os.Stderr}[:len(args)-1] {
		data, err := os.ReadFile(args[i+1])
		if err != nil {
			die(2, "%v", err)
		}
		_, _ = out.Write(data)
	}
	code, _ := strconv.Atoi(args[0])
	os.Exit(code)
}
