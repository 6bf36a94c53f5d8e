// Package geminiapi asks a Gemini model through its REST API. The model has no tools, so
// it sees only the prompt and changes nothing.
package geminiapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
)

const defaultModel = "gemini-flash-latest"

type api struct {
	program backend.Program
	store   *store.Store
}

// New returns the back end that a config table describes.
func New(c config.Config, name string, table config.Backend) (backend.Backend, error) {
	return api{backend.Program{SignIn: "Set GEMINI_API_KEY to a valid key"}.Configured(name, table), store.New(c)}, nil
}

// Locate returns the API's address, if there is a key for it.
func (a api) Locate() (string, error) {
	c, err := a.client()
	return c.base, err
}

func (a api) Plan(_ context.Context, r backend.Request) (backend.Plan, error) {
	name := a.program.Name
	if !r.ReadOnly {
		return backend.Plan{}, fmt.Errorf("backend: %s cannot edit files; use explore_task, or another back end", name)
	} else if r.Effort == "xhigh" || r.Effort == "max" {
		return backend.Plan{}, fmt.Errorf("effort: %s takes low, medium or high", name)
	}
	c, err := a.client()
	err = cmp.Or(r.Refuse(name, "agent", "project", "add_dirs", "allow_commands", "sandbox", "auto_approve", "max_tokens"), err)
	return backend.Plan{Argv: []string{"POST", c.base + streamPath(r.Model)}, Guard: task.GuardNoTools, Unconfinable: true}, err
}

// A history is a conversation, which the API does not keep.
type history struct {
	Version  int       `json:"version"`
	Contents []content `json:"contents"`
}

func (a api) Run(ctx context.Context, r backend.Request, host backend.Host) backend.Outcome {
	c, err := a.client()
	if err != nil {
		return backend.Failure(task.Crashed, err)
	}
	t := backend.NewRecorder(a.program, r, host, func() {})
	id := cmp.Or(r.ConversationID, rand.Text())
	var past history
	if err := a.store.Get(store.HistoryName(id), &past); errors.Is(err, fs.ErrNotExist) && r.ConversationID != "" {
		t.Lose()
		return t.Outcome(nil)
	} else if err != nil && r.ConversationID != "" {
		return backend.Failure(task.Crashed, err)
	}
	body := generation{Contents: append(past.Contents, said("user", r.Message("You have no tools, and cannot open files: all that you can see is in this conversation.")))}
	body.Config.Thinking.Level = r.Effort
	if r.OutputSchema != nil {
		body.Config.Type, body.Config.Schema = "application/json", r.OutputSchema
	}
	// The prompt is kept even if the turn fails, for the next to follow on.
	if err := a.store.Put(store.HistoryName(id), history{store.Version, body.Contents}); err != nil {
		return backend.Failure(task.Crashed, err)
	}
	t.Open(id, a.credential(), "model="+cmp.Or(r.Model, defaultModel))
	active, stop := host.Attend()
	defer stop()
	if err := c.retry(ctx, t.Note, func() error { return c.stream(ctx, r.Model, body, t, active) }); err != nil {
		t.Fail(reasonFor(err), c.redact(err))
	}
	outcome := t.Outcome(nil)
	if outcome.Reason == task.Completed {
		if err := a.store.Put(store.HistoryName(id), history{store.Version, append(body.Contents, said("model", outcome.Answer))}); err != nil {
			outcome.Warnings = append(outcome.Warnings, "a further turn will not know this answer: "+err.Error())
		}
	}
	return outcome
}

func (a api) Models(ctx context.Context, _ string) (listing string, models []backend.Model, err error) {
	c, err := a.client()
	if err != nil {
		return "", nil, err
	}
	ctx, stop := context.WithTimeout(ctx, 30*time.Second)
	defer stop()
	for token := ""; ; {
		var page struct {
			Models []struct {
				Name    string   `json:"name"`
				Label   string   `json:"displayName"`
				Methods []string `json:"supportedGenerationMethods"`
			} `json:"models"`
			Next string `json:"nextPageToken"`
		}
		if err := c.call(ctx, http.MethodGet, "/models?pageSize=1000&pageToken="+url.QueryEscape(token), nil, func(r io.Reader) error { return json.NewDecoder(r).Decode(&page) }); err != nil {
			return "", nil, fmt.Errorf("%s: %s", a.program.Name, c.redact(err))
		}
		for _, m := range page.Models {
			if slices.Contains(m.Methods, "generateContent") {
				models = append(models, backend.Model{ID: strings.TrimPrefix(m.Name, "models/"), Label: m.Label})
			}
		}
		if token = page.Next; token == "" {
			return backend.Listing(models), models, nil
		}
	}
}

func (api) Agents(context.Context, string) (string, error) { return "", nil }

func (a api) Inspect(ctx context.Context) backend.Inspection {
	_, _, err := a.Models(ctx, "")
	return backend.Inspection{Found: !errors.Is(err, backend.ErrNotInstalled), Credential: a.credential()}.WithListing(err)
}
