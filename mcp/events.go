package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/coppice/coppice/mcp/internal/stdio"
	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

const eventsExtension = "io.modelcontextprotocol/events"

var eventMethods = []string{"events/list", "events/subscribe", "events/unsubscribe"}

// withEvents answers the methods of MCP Events, which mcp-go cannot route, and passes
// every other message on.
func withEvents(r *runner.Runner, next stdio.Handler) stdio.Handler {
	if !r.OffersEvents() {
		return next
	}
	return func(ctx context.Context, message json.RawMessage) mcp.JSONRPCMessage {
		var call struct {
			ID     mcp.RequestId   `json:"id"`
			Method string          `json:"method"`
			Params json.RawMessage `json:"params"`
		}
		_ = json.Unmarshal(message, &call)
		if call.ID.IsNil() || !slices.Contains(eventMethods, call.Method) {
			return next(ctx, message)
		}
		reply, err := answerEvents(ctx, r, call.Method, call.Params)
		if err != nil {
			return mcp.NewJSONRPCError(call.ID, mcp.INVALID_PARAMS, wordProblem(err), nil)
		}
		return mcp.NewJSONRPCResultResponse(call.ID, reply)
	}
}

func answerEvents(ctx context.Context, r *runner.Runner, method string, params json.RawMessage) (any, error) {
	if method == "events/list" {
		return listEvents(), nil
	}
	var req task.SubscribeRequest
	var raw struct {
		Arguments json.RawMessage `json:"arguments"`
	}
	if json.Unmarshal(params, &req) != nil || json.Unmarshal(params, &raw) != nil {
		return nil, errors.New("params must have name, arguments and delivery, each of its own type")
	}
	// Be strict about the arguments, since a misspelt one would ask for all tasks.
	if err := param.Decode(raw.Arguments, param.Of(&req.Arguments)); err != nil {
		return nil, err
	}
	if method == "events/subscribe" {
		return r.Subscribe(ctx, req)
	}
	return struct{}{}, r.Unsubscribe(ctx, req)
}

type eventType struct {
	Name          string          `json:"name"`
	Description   string          `json:"description"`
	Delivery      []string        `json:"delivery"`
	InputSchema   json.RawMessage `json:"inputSchema"`
	PayloadSchema schema          `json:"payloadSchema"`
}

func listEvents() map[string][]eventType {
	payload := schema{Type: "object", Properties: map[string]schema{}}
	for field := range reflect.TypeFor[task.Event]().Fields() {
		name, optional, _ := strings.Cut(field.Tag.Get("json"), ",")
		payload.Properties[name] = schema{Type: "integer"}
		if field.Type.Kind() == reflect.String {
			payload.Properties[name] = schema{Type: "string"}
		}
		if optional == "" {
			payload.Required = append(payload.Required, name)
		}
	}
	return map[string][]eventType{"events": {{
		Name:          task.EventName,
		Description:   "A task is stalled, blocked or out of scope, or has failed or completed. Next: watch_task.",
		Delivery:      []string{"webhook"},
		InputSchema:   text.JSON(objectSchema(param.Of(&task.EventFilter{}))),
		PayloadSchema: payload,
	}}}
}
