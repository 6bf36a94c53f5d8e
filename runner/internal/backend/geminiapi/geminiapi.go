// Package geminiapi asks a Gemini model through its REST API. The model has no tools, so it sees only the
// prompt and changes nothing. It may import backend, and store for the conversation's history.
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

const (
	defaultModel = "gemini-flash-latest"
	advice       = "You have no tools, and cannot open files: all that you can see is in this conversation."
)

type api struct {
	backend.Program
	store *store.Store
}

// New returns the back end that a config table describes.
func New(c config.Config, name string, table config.Backend) backend.Backend {
	p := backend.Program{
		SignIn: "Set GEMINI_API_KEY to a valid key",
		Lacks:  []string{"agent", "project", "add_dirs", "allow_commands", "sandbox", "auto_approve", "max_tokens"},
	}
	return api{p.Configured(name, table), store.New(c)}
}

func (a api) Plan(_ context.Context, r backend.Request) (backend.Plan, error) {
	if !r.ReadOnly {
		return backend.Plan{}, task.Invalid("backend", "%s cannot edit files; choose another", a.Name).
			Do(task.ActionExplore, "", "to ask it a question")
	}
	if r.Effort == "xhigh" || r.Effort == "max" {
		return backend.Plan{}, task.Invalid("effort", "%s takes low, medium or high", a.Name)
	}
	if err := a.Check(r); err != nil {
		return backend.Plan{}, err
	}
	base, err := a.Locate()
	argv := []string{"POST", base + streamPath(r.Model)}
	return backend.Plan{Argv: argv, Guard: task.GuardNoTools, Unconfinable: true}, err
}

// A history is a conversation, which the API does not keep.
type history struct {
	Version  int       `json:"version"`
	Contents []content `json:"contents"`
}

func (a api) Run(ctx context.Context, r backend.Request, host backend.Host) backend.Outcome {
	if _, err := a.Locate(); err != nil {
		return backend.Failure(task.Crashed, err)
	}
	t := backend.NewRecorder(a.Program, r, host, func() {})
	id := cmp.Or(r.ConversationID, rand.Text())
	var past history
	err := a.store.ReadDocument(store.ConversationDocument(id), &past)
	if errors.Is(err, fs.ErrNotExist) && r.ConversationID != "" {
		t.Lose()
		return t.Outcome(nil)
	} else if err != nil && r.ConversationID != "" {
		return backend.Failure(task.Crashed, err)
	}
	body := generation{Contents: append(past.Contents, said("user", r.Message(advice)))}
	body.Config.Thinking.Level = r.Effort
	if r.OutputSchema != nil {
		body.Config.Type, body.Config.Schema = "application/json", r.OutputSchema
	}
	// The prompt is saved first, so that a later turn has it even if this one fails.
	if err := a.store.WriteDocument(store.ConversationDocument(id), history{store.Version, body.Contents}); err != nil {
		return backend.Failure(task.Crashed, err)
	}
	t.Open(id, a.credential(), "model="+cmp.Or(r.Model, defaultModel))
	host.Emit(backend.Received{})
	active, stop := host.StartTimeLimits()
	defer stop()
	err = a.retry(ctx, t.Note, func() error { return a.stream(ctx, r.Model, body, t, active) })
	if err != nil {
		t.Fail(reasonFor(err), a.redact(err))
	}
	outcome := t.Outcome(nil)
	if f, ok := errors.AsType[*failure](err); ok && outcome.Reason == task.Quota {
		outcome.ResetsAt = f.resetsAt(time.Now())
	}
	if outcome.Reason == task.Completed {
		past = history{store.Version, append(body.Contents, said("model", outcome.Answer))}
		if err := a.store.WriteDocument(store.ConversationDocument(id), past); err != nil {
			outcome.Warnings = append(outcome.Warnings, "a further turn will not know this answer: "+err.Error())
		}
	}
	return outcome
}

func (a api) Models(ctx context.Context, _ string) (models []backend.Model, err error) {
	if _, err := a.Locate(); err != nil {
		return nil, err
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
		read := func(r io.Reader) error { return json.NewDecoder(r).Decode(&page) }
		path := "/models?pageSize=1000&pageToken=" + url.QueryEscape(token)
		if err := a.call(ctx, http.MethodGet, path, nil, read); err != nil {
			return nil, fmt.Errorf("%s: %s", a.Name, a.redact(err))
		}
		for _, m := range page.Models {
			if slices.Contains(m.Methods, "generateContent") {
				models = append(models, backend.Model{ID: strings.TrimPrefix(m.Name, "models/"), Label: m.Label})
			}
		}
		if token = page.Next; token == "" {
			return models, nil
		}
	}
}

func (a api) Inspect(ctx context.Context) backend.Inspection {
	_, err := a.Models(ctx, "")
	return backend.Inspection{Found: !errors.Is(err, backend.ErrNotInstalled), Credential: a.credential()}.
		WithListing(err)
}
