package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/task"
)

const taskPrefix = "coppice://tasks/"

// maxDiffResource is the most bytes of a patch to send in one message.
const maxDiffResource = 8 << 20

type contents = []mcp.ResourceContents

func addResources(s *server.MCPServer, r *runner.Runner) {
	add := func(name, mimeType, description string, read func(ctx context.Context, id string) (string, error)) {
		template := mcp.NewResourceTemplate(taskPrefix+"{task_id}/"+name, name,
			mcp.WithTemplateDescription(description), mcp.WithTemplateMIMEType(mimeType))
		s.AddResourceTemplate(template, func(ctx context.Context, req mcp.ReadResourceRequest) (contents, error) {
			id, _ := url.PathUnescape(strings.TrimSuffix(strings.TrimPrefix(req.Params.URI, taskPrefix), "/"+name))
			if strings.TrimSpace(id) == "" {
				return nil, notFound(ctx, errors.New("the address names no task"))
			}
			content, err := read(ctx, id)
			if err != nil {
				return nil, notFound(ctx, err)
			}
			return contents{mcp.TextResourceContents{URI: req.Params.URI, MIMEType: mimeType, Text: content}}, nil
		})
	}
	add("transcript", "text/plain", "A task's transcript: its last 200,000 bytes",
		func(ctx context.Context, id string) (string, error) {
			w, err := r.Watch(ctx, task.WatchRequest{TaskID: id, TailLines: new(0)}, nil)
			if err != nil {
				return "", err
			}
			if !w.Found {
				return "", w.Problem
			}
			return w.Content, nil
		})
	add("diff", "text/x-diff", "A task's unmerged work, as one patch",
		func(ctx context.Context, id string) (string, error) {
			diff, err := r.Diff(ctx, task.DiffRequest{TaskID: id})
			if err != nil {
				return "", err
			}
			if size := diff.Whole.Size(); size > maxDiffResource {
				return "", fmt.Errorf("the patch has %d bytes, and a resource at most %d; diff_task gives it in pages",
					size, maxDiffResource)
			}
			patch, err := io.ReadAll(diff.Whole)
			return string(patch), err
		})
}

func notFound(ctx context.Context, err error) error {
	if mcp.IsModernProtocol(server.RequestProtocolVersion(ctx)) {
		return server.NewHandlerError(protocolError{err, mcp.INVALID_PARAMS})
	}
	return server.NewHandlerError(protocolError{err, mcp.RESOURCE_NOT_FOUND})
}
