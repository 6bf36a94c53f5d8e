package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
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
	Turns  int `json:"turns"`
	Steps  int `json:"steps"`
	Tokens int `json:"tokens"`
	// Owed is what a denial cut short. A prompt without orders takes it up again.
	Owed []string `json:"owed"`
}

type turn struct {
	options
	conversation
	result result
}

const tokensPerReply = 100

func ordersIn(prompt string) (orders []string) {
	for line := range strings.Lines(prompt) {
		if order, ok := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "@"); ok && !strings.HasPrefix(order, "@") {
			orders = append(orders, order)
		}
	}
	return orders
}

// willing makes up orders for a prompt that has none.
func willing(o options) []string {
	for field, answer := range map[string]string{
		"open_questions": `{"summary":"One.","tasks":[{"name":"one","prompt":"Do it.","edit_scope":["internal"]}],"risks":[],"open_questions":[]}`,
		"verdict":        `{"summary":"Fine.","verdict":"ship","findings":[]}`,
		"novelty":        `{"ideas":[{"title":"One","description":"It.","feasibility":1,"impact":1,"novelty":1}]}`,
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
	if len(orders) > 0 && strings.HasPrefix(orders[0], "replay ") {
		replay(strings.Fields(orders[0])[1:])
	}
	t := &turn{options: o, result: result{Conversation: o.conversation, Status: "SUCCESS"}}
	if data, err := os.ReadFile(t.memory()); err != nil || json.Unmarshal(data, &t.conversation) != nil {
		if o.conversation != "" {
			fmt.Fprintf(os.Stderr, "warning: conversation %q not found\n", o.conversation)
		}
		t.result.Conversation = rand.Text()
	}
	if orders == nil {
		orders = t.Owed
	}
	if orders == nil && os.Getenv("STANDIN") == "willing" {
		orders = willing(o)
	}
	t.Turns, t.Owed = t.Turns+1, nil
	t.remember()
	dir, _ := os.Getwd()
	emit(object{"event": "init", "conversation_id": t.result.Conversation, "init": object{
		"cwd": dir, "permission_mode": "request-review", "tools": []string{"read_file", "write_file", "run_command"},
	}})
	t.step(object{"step_type": "user_input", "state": "DONE"})
	for i, order := range orders {
		if t.Owed = nil; strings.HasPrefix(order, "run ") {
			t.Owed = orders[i:]
		}
		t.obey(order)
	}
	if t.Owed = nil; len(orders) == 0 || !strings.HasPrefix(orders[len(orders)-1], "say ") {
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
	case "read":
		t.tool("read_file", object{"Path": t.path(rest)}, func() (string, error) {
			data, err := os.ReadFile(t.path(rest))
			return fmt.Sprintf("%d lines, %d bytes", strings.Count(string(data), "\n"), len(data)), err
		})
	case "run":
		t.run(rest)
	case "secretly": // a side effect that no step shows
		_, _ = shell(rest)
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
		fmt.Fprintln(os.Stderr, `AGY_ERROR: {"status":"RESOURCE_EXHAUSTED","error_code":429,"retryable":true}`)
		t.result.Status, t.result.Error = "ERROR", "Individual quota reached. Resets in 4h2m."
		t.end(3)
	default:
		die(2, "the stand-in knows no order %q", order)
	}
}

// path is in the working directory only if that was added, as up to agy 1.2.9.
func (t *turn) path(name string) string {
	dir, _ := os.Getwd()
	if !slices.Contains(t.dirs, dir) {
		dir = filepath.Join(os.Getenv("HOME"), "scratch")
	}
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

func (t *turn) write(order string) {
	name, content, _ := strings.Cut(order, " ")
	t.tool("write_file", object{"Path": t.path(name)}, func() (string, error) {
		if slices.Contains(t.settings.Permissions.Deny, "write_file(*)") {
			return "", fmt.Errorf("%s for write_file", "Permission denied")
		}
		_ = os.MkdirAll(filepath.Dir(t.path(name)), 0o755)
		return "", os.WriteFile(t.path(name), []byte(content+"\n"), 0o644)
	})
}

func (t *turn) run(command string) {
	rules := t.settings.Permissions
	forbidden := slices.Contains(rules.Deny, "command(*)")
	allowed := t.skipPermissions || slices.ContainsFunc(rules.Allow, func(rule string) bool {
		prefix := strings.TrimSuffix(strings.TrimPrefix(rule, "command("), ")")
		return prefix == "*" || strings.HasPrefix(command, prefix)
	})
	t.tool("run_command", object{"CommandLine": command}, func() (string, error) {
		if forbidden {
			return "", fmt.Errorf("%s for command", "Permission denied")
		} else if !allowed {
			return "", nil
		}
		return shell(command)
	})
	if !forbidden && !allowed {
		t.result.Denied = []object{{"action": "command", "display_name": "RunCommand"}}
		t.end(0)
	}
}

func shell(command string) (string, error) {
	out, err := exec.CommandContext(context.Background(), "sh", "-c", command).CombinedOutput()
	return string(out), err
}

func (t *turn) tool(name string, parameters object, act func() (string, error)) {
	info := object{"name": name, "parameters": parameters}
	step := object{"step_type": "tool", "state": "ACTIVE", "tool_name": name, "tool_info": info}
	t.step(step)
	output, err := act()
	step["state"], step["duration_seconds"], info["output"] = "DONE", 0.02, output
	if err != nil {
		step["state"], info["error"] = "ERROR", object{"type": "tool", "message": err.Error()}
	}
	t.step(step)
}

func (t *turn) say(words string) {
	t.step(object{"step_type": "agent_response", "state": "ACTIVE", "text_delta": words})
	t.step(object{"step_type": "agent_response", "state": "DONE", "text_delta": "\n", "duration_seconds": 1.25, "usage": usage(tokensPerReply)})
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

func (t *turn) memory() string {
	return ownFile("conversation-" + t.result.Conversation)
}

func (t *turn) remember() {
	data, _ := json.Marshal(t.conversation)
	_ = os.WriteFile(t.memory(), data, 0o600)
}

func (t *turn) end(code int) {
	t.remember()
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
