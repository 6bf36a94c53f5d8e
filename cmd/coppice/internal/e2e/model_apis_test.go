//go:build unix

package e2e

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

func sendEvents(w io.Writer, events ...args) {
	for _, event := range events {
		if name, named := event["type"]; named {
			_, _ = fmt.Fprintf(w, "event: %s\n", name)
		}
		_, _ = fmt.Fprintf(w, "data: %s\n\n", asJSON(event))
	}
}

// toolsNamed suits the agents whose tools differ only in their names.
func toolsNamed(write, read, run, path string) func(verb, first, rest string) move {
	return func(verb, first, rest string) move {
		return map[string]move{
			"write": {tool: write, input: args{path: first, "content": rest}},
			"read":  {tool: read, input: args{path: first}},
			"run":   {tool: run, input: args{"command": first, "description": "A command"}},
		}[verb]
	}
}

var anthropicAPI = api{
	name: "claude",
	tool: toolsNamed("Write", "Read", "Bash", "file_path"),
	reply: func(w http.ResponseWriter, m move) {
		block, delta, stop := args{"type": "text", "text": ""}, args{"type": "text_delta", "text": m.say}, "end_turn"
		if m.tool != "" {
			block = args{"type": "tool_use", "id": "toolu_" + rand.Text(), "name": m.tool, "input": args{}}
			delta, stop = args{"type": "input_json_delta", "partial_json": asJSON(m.input)}, "tool_use"
		}
		sendEvents(w,
			args{"type": "message_start", "message": args{
				"id": "msg_" + rand.Text(), "type": "message", "role": "assistant", "model": "claude-sonnet-4-5", "content": []args{},
				"usage": args{"input_tokens": inputTokens, "output_tokens": 1},
			}},
			args{"type": "content_block_start", "index": 0, "content_block": block},
			args{"type": "content_block_delta", "index": 0, "delta": delta},
			args{"type": "content_block_stop", "index": 0},
			args{"type": "message_delta", "delta": args{"stop_reason": stop}, "usage": args{"output_tokens": outputTokens}},
			args{"type": "message_stop"})
	},
	refusal: func(status int) args {
		kind := map[int]string{401: "authentication_error", 402: "billing_error", 403: "permission_error", 429: "rate_limit_error"}[status]
		return args{"type": "error", "error": args{"type": cmp.Or(kind, "api_error"), "message": "No."}}
	},
}

// plainRefusal gives words only where an agent passes on no status.
func plainRefusal(status int) string {
	return cmp.Or(map[int]string{404: "Requested entity was not found.", 500: "Internal server error"}[status], "No.")
}

func openAIRefusal(status int) args {
	if status == http.StatusUnauthorized {
		return args{"error": args{"type": "invalid_request_error", "code": "invalid_api_key", "message": "Incorrect API key provided."}}
	} else if status != http.StatusTooManyRequests {
		return args{"error": args{"message": plainRefusal(status)}}
	}
	return args{"error": args{"type": "insufficient_quota", "code": "insufficient_quota", "message": "You exceeded your current quota."}}
}

// reachLimit is how Anthropic and OpenAI tell a subscriber when the quota comes back.
func reachLimit(header http.Header, resetsAt string) args {
	for name, value := range map[string]string{
		"anthropic-ratelimit-unified-status": "rejected", "anthropic-ratelimit-unified-reset": resetsAt,
		"anthropic-ratelimit-unified-representative-claim": "five_hour", "retry-after": "3600",
		"x-codex-primary-used-percent": "100", "x-codex-primary-window-minutes": "300", "x-codex-primary-reset-at": resetsAt,
		"x-codex-secondary-used-percent": "40", "x-codex-secondary-window-minutes": "10080", "x-codex-secondary-reset-at": "4000000000",
	} {
		header.Set(name, value)
	}
	return args{"error": args{"type": "usage_limit_reached", "message": "No.", "resets_at": json.Number(resetsAt)}}
}

var responsesAPI = api{
	name: "codex",
	tool: func(verb, first, rest string) move {
		return map[string]move{
			"write": {tool: "apply_patch", say: "*** Begin Patch\n*** Add File: " + first + "\n+" + rest + "*** End Patch\n"},
			"read":  {tool: "exec_command", input: args{"cmd": "cat " + first, "login": false}},
			"run":   {tool: "exec_command", input: args{"cmd": first, "login": false, "yield_time_ms": 30_000}},
		}[verb]
	},
	reply: func(w http.ResponseWriter, m move) {
		item := args{"type": "function_call", "call_id": "call_" + rand.Text(), "name": m.tool, "arguments": asJSON(m.input)}
		if namespace, name, found := strings.Cut(m.tool, "/"); found {
			item["namespace"], item["name"] = namespace, name
		} else if m.tool == "" {
			item = args{"type": "message", "role": "assistant", "content": []args{{"type": "output_text", "text": m.say}}}
		} else if m.input == nil {
			item = args{"type": "custom_tool_call", "call_id": item["call_id"], "name": m.tool, "input": m.say}
		}
		response := args{"id": "resp_" + rand.Text(), "usage": args{"input_tokens": inputTokens, "output_tokens": outputTokens, "total_tokens": inputTokens + outputTokens}}
		sendEvents(w, args{"type": "response.created", "response": args{"id": response["id"]}},
			args{"type": "response.output_item.done", "item": item}, args{"type": "response.completed", "response": response})
	},
	refusal: openAIRefusal,
}

var geminiAPI = api{
	name: "gemini",
	tool: toolsNamed("write_file", "read_file", "run_shell_command", "file_path"),
	reply: func(w http.ResponseWriter, m move) {
		part := args{"text": m.say}
		if m.tool != "" {
			part = args{"functionCall": args{"name": m.tool, "args": m.input}}
		}
		sendEvents(w, args{
			"candidates":    []args{{"content": args{"role": "model", "parts": []args{part}}, "finishReason": "STOP"}},
			"usageMetadata": args{"promptTokenCount": inputTokens, "candidatesTokenCount": outputTokens, "totalTokenCount": inputTokens + outputTokens},
		})
	},
	refusal: func(status int) args {
		if status == http.StatusUnauthorized {
			return args{"error": args{"code": status, "status": "UNAUTHENTICATED", "message": "Request had invalid authentication credentials."}}
		} else if status != http.StatusTooManyRequests {
			return args{"error": args{"code": status, "message": plainRefusal(status)}}
		}
		return args{"error": args{"code": status, "status": "RESOURCE_EXHAUSTED", "message": "You exceeded your current quota.", "details": []args{{
			"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": []args{{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}},
		}}}}
	},
}

var chatAPI = api{
	name: "opencode",
	tool: toolsNamed("write", "read", "bash", "filePath"),
	reply: func(w http.ResponseWriter, m move) {
		delta, stop := args{"role": "assistant", "content": m.say}, "stop"
		if m.tool != "" {
			call := args{"index": 0, "id": "call_" + rand.Text(), "type": "function", "function": args{"name": m.tool, "arguments": asJSON(m.input)}}
			delta, stop = args{"role": "assistant", "tool_calls": []args{call}}, "tool_calls"
		}
		sendEvents(w, args{"choices": []args{{"index": 0, "delta": delta}}}, args{
			"choices": []args{{"index": 0, "delta": args{}, "finish_reason": stop}},
			"usage":   args{"prompt_tokens": inputTokens, "completion_tokens": outputTokens, "total_tokens": inputTokens + outputTokens},
		})
		_, _ = io.WriteString(w, "data: [DONE]\n\n")
	},
	refusal: openAIRefusal,
}

// listGeminiModels gives two pages, with a model that cannot generate on each.
func listGeminiModels(w http.ResponseWriter, r *http.Request) {
	n := len(r.URL.Query().Get("pageToken"))
	_ = json.NewEncoder(w).Encode(args{"nextPageToken": []string{"+", ""}[n], "models": []args{
		{"name": "models/embedder", "supportedGenerationMethods": []string{"embedContent"}},
		{"name": fmt.Sprint("models/flash-", n), "displayName": fmt.Sprint("Flash ", n), "supportedGenerationMethods": []string{"generateContent"}},
	}})
}
