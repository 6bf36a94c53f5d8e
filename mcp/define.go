package mcp

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/text"
)

// An effect is the most that a tool can do to the user's files.
type effect int

const (
	reads effect = iota
	// writes can stop or discard a task, but loses no work and runs no agent.
	writes
	destroys
)

// annotations has only the hints that decide whether a client asks the user first. destructiveHint is
// true by default, but is sent all the same: older versions of Codex ask only if they see it.
func (e effect) annotations() mcp.ToolAnnotation {
	switch e {
	case reads:
		return mcp.ToolAnnotation{ReadOnlyHint: new(true)}
	case writes:
		return mcp.ToolAnnotation{DestructiveHint: new(false), OpenWorldHint: new(false)}
	default:
		return mcp.ToolAnnotation{DestructiveHint: new(true)}
	}
}

type tool struct {
	name   string
	effect effect
	// description says when to use the tool, and what to do next.
	description string
}

// A Tool is one that a server can offer.
type Tool struct {
	Name, Description string
	Params            []param.Param

	effect  effect
	handler server.ToolHandlerFunc
}

func (t Tool) serverTool() server.ServerTool {
	definition := mcp.NewToolWithRawSchema(t.Name, t.Description, text.JSON(objectSchema(t.Params)))
	definition.Annotations = t.effect.annotations()
	return server.ServerTool{Tool: definition, Handler: t.handler}
}

func (t tool) params(request any) []param.Param {
	return slices.DeleteFunc(param.Of(request), func(p param.Param) bool { return p.Editing && t.effect == reads })
}

// define makes a tool whose arguments are the fields of Request.
func define[Request, Reply any](t tool, call func(context.Context, Request) (Reply, error)) Tool {
	handler := func(ctx context.Context, message mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		began := time.Now()
		ctx, stopProgress := withProgress(ctx, message)
		defer stopProgress()
		ctx = context.WithValue(ctx, paramsKey{}, message.Params)
		answer := func(reply any, err error) (*mcp.CallToolResult, error) {
			slog.Info("call", "tool", t.name, "took", time.Since(began), "error", err)
			if err != nil {
				reply = err
			} else if form, asks := reply.(*mcp.CallToolResult); asks {
				return form, nil
			}
			return result(Present(reply)), nil
		}
		var request Request
		if err := param.Decode(message.Params.RawArguments, t.params(&request)); err != nil {
			return answer(nil, err)
		}
		return answer(call(ctx, request))
	}
	return Tool{
		Name: t.name, Description: t.description, Params: t.params(new(Request)), effect: t.effect, handler: handler,
	}
}

type paramsKey struct{}

// paramsOf returns the tool call as it came.
func paramsOf(ctx context.Context) mcp.CallToolParams {
	return ctx.Value(paramsKey{}).(mcp.CallToolParams)
}

// result carries the reply twice, since some clients show a model only the text
// and others only the structure.
func result(reply any) *mcp.CallToolResult {
	data := text.JSON(reply)
	outcome, canFail := reply.(interface{ Failed() bool })
	return &mcp.CallToolResult{
		Content: []mcp.Content{mcp.NewTextContent(string(data))}, StructuredContent: json.RawMessage(data),
		IsError: canFail && outcome.Failed(),
	}
}

// A protocolError gives the failure of a prompt or a resource its JSON-RPC code.
type protocolError struct {
	error
	code int
}

func (e protocolError) JSONRPCError() mcp.JSONRPCError {
	return mcp.NewJSONRPCError(mcp.RequestId{}, e.code, wordProblem(e.error), nil)
}
