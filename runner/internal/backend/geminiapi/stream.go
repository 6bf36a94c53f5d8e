package geminiapi

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

type generation struct {
	Contents []content `json:"contents"`
	Config   struct {
		Type     string          `json:"responseMimeType,omitempty"`
		Schema   json.RawMessage `json:"responseJsonSchema,omitempty"`
		Thinking struct {
			Level string `json:"thinkingLevel"`
		} `json:"thinkingConfig,omitzero"`
	} `json:"generationConfig,omitzero"`
}

type content struct {
	Role  string `json:"role"`
	Parts []part `json:"parts"`
}

type part struct {
	Text    string `json:"text"`
	Thought bool   `json:"thought,omitempty"`
}

func said(role, words string) content { return content{role, []part{{Text: words}}} }

// A chunk is one piece of a reply. An error can come in one even after status 200.
type chunk struct {
	Candidates []struct {
		Content      content `json:"content"`
		FinishReason string  `json:"finishReason"`
	} `json:"candidates"`
	Feedback struct {
		BlockReason string `json:"blockReason"`
	} `json:"promptFeedback"`
	Usage *struct {
		Prompt   int `json:"promptTokenCount"`
		Cached   int `json:"cachedContentTokenCount"`
		Output   int `json:"candidatesTokenCount"`
		Thoughts int `json:"thoughtsTokenCount"`
		Total    int `json:"totalTokenCount"`
	} `json:"usageMetadata"`
	Error *failure `json:"error"`
}

var errEmpty = errors.New("the model gave no text")

func streamPath(model string) string {
	return "/models/" + url.PathEscape(strings.TrimPrefix(cmp.Or(model, defaultModel), "models/")) +
		":streamGenerateContent?alt=sse"
}

// A reply is what one attempt has received so far.
type reply struct {
	recorder *backend.Recorder
	usage    task.Usage
	finish   string
	spoke    bool
}

func (a api) stream(ctx context.Context, model string, body generation, t *backend.Recorder, active func()) error {
	r := &reply{recorder: t}
	err := a.call(ctx, http.MethodPost, streamPath(model), text.JSON(body),
		func(events io.Reader) error { return r.read(events, active) })
	t.Spend(r.usage)
	switch {
	case err != nil:
		return err
	case r.finish == "":
		return &failure{Code: noConnection, Message: "the reply was cut short"}
	case r.finish != "STOP":
		return fmt.Errorf("the model stopped before its answer was whole: %s", text.Line(r.finish, 100))
	case !r.spoke:
		return errEmpty
	}
	t.Finish()
	return nil
}

func (r *reply) read(events io.Reader, active func()) error {
	lines, bare := bufio.NewScanner(events), text.Recent{Limit: 1 << 16}
	lines.Buffer(nil, 64<<20)
	for lines.Scan() {
		active()
		data, isEvent := bytes.CutPrefix(lines.Bytes(), []byte("data:"))
		if !isEvent {
			bare.Add(lines.Text())
			continue
		}
		var next chunk
		if err := json.Unmarshal(data, &next); err != nil {
			return &failure{Code: noConnection, Message: "the reply was cut short, or is not JSON"}
		}
		if err := r.take(next); err != nil {
			return err
		}
	}
	var last chunk
	if json.Unmarshal([]byte(bare.String()), &last) == nil && last.Error != nil {
		return last.Error
	}
	if lines.Err() != nil {
		return &failure{Code: noConnection, Message: lines.Err().Error()}
	}
	return nil
}

func (r *reply) take(c chunk) error {
	if u := c.Usage; u != nil {
		r.usage = task.Usage{
			InputTokens: u.Prompt, OutputTokens: u.Output, ThinkingTokens: u.Thoughts, CacheReadTokens: u.Cached,
			TotalTokens: u.Total,
		}
	}
	switch {
	case c.Error != nil:
		return c.Error
	case c.Feedback.BlockReason != "":
		return fmt.Errorf("the prompt was blocked: %s", text.Line(c.Feedback.BlockReason, 100))
	case len(c.Candidates) == 0:
		return nil
	}
	for _, p := range c.Candidates[0].Content.Parts {
		if !p.Thought {
			r.recorder.Say(p.Text)
			r.spoke = r.spoke || strings.TrimSpace(p.Text) != ""
		}
	}
	r.finish = cmp.Or(c.Candidates[0].FinishReason, r.finish)
	return nil
}
