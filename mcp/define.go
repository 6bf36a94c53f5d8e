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
	writes
	destroys
)

type tool struct {
	name, description string
	effect            effect
	// openWorld is set if it runs an agent, and pushes if it writes to a remote.
	openWorld, pushes bool
	// like is the request of another tool, which describes the arguments that the two share.
	like any
}

func (t tool) params(request any) []param.Param {
	return slices.DeleteFunc(param.Of(request), func(p param.Param) bool { return p.Editing && t.effect == reads })
}

// define makes a tool whose arguments are the fields of Request.
func define[Request, Reply any](t tool, call func(context.Context, Request) (Reply, error)) server.ServerTool {
	definition := mcp.NewToolWithRawSchema(t.name, t.description, inputSchema(t.params(new(Request)), t.like))
	definition.Annotations = mcp.ToolAnnotation{
		ReadOnlyHint: new(t.effect == reads), DestructiveHint: new(t.effect == destroys),
	}
	if !t.openWorld || t.pushes { // the default is true, and the list of tools must stay small
		definition.Annotations.OpenWorldHint = new(t.pushes)
	}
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
	return server.ServerTool{Tool: definition, Handler: handler}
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
