package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/opencode"
	"github.com/coppice/coppice/runner/task"
)

// A session is the reply to opening, loading or resuming one.
type session struct {
	ID      sdk.SessionId             `json:"sessionId"`
	Options []sdk.SessionConfigOption `json:"configOptions"`
	Modes   *sdk.SessionModeState     `json:"modes"`
	// Models is the listing of agents that are older than configOptions.
	Models struct {
		Available []struct {
			ID   string `json:"modelId"`
			Name string `json:"name"`
		} `json:"availableModels"`
	} `json:"models"`
	// cannotResume says that the agent cannot load the session again.
	cannotResume bool
}

var errLost = errors.New("the agent does not know the session")

// send makes a request of the agent and waits for the reply.
func send[Reply any](ctx context.Context, c *client, method string, params any) (Reply, error) {
	return sdk.SendRequest[Reply](c.conn, ctx, method, params)
}

// initialize returns what the agent can do, and finds out how it is steered.
func (c *client) initialize(ctx context.Context) (sdk.AgentCapabilities, error) {
	request := sdk.InitializeRequest{ProtocolVersion: sdk.ProtocolVersionNumber}
	if c.request.Ask {
		request.ClientCapabilities.Elicitation = &sdk.ElicitationCapabilities{Form: &sdk.ElicitationFormCapabilities{}}
	}
	hello, err := send[struct {
		Version sdk.ProtocolVersion   `json:"protocolVersion"`
		Can     sdk.AgentCapabilities `json:"agentCapabilities"`
		Meta    struct {
			Steering json.RawMessage `json:"steering"`
		} `json:"_meta"`
	}](ctx, c, sdk.AgentMethodInitialize, request)
	if err != nil {
		return hello.Can, err
	}
	if hello.Version != sdk.ProtocolVersionNumber {
		return hello.Can, fmt.Errorf("%s speaks version %d of the protocol, and Coppice speaks %d",
			c.program.Name, hello.Version, sdk.ProtocolVersionNumber)
	}
	var steering struct {
		Supported bool `json:"supported"`
	}
	if c.program.steers() {
		c.inbox.method = sdk.AgentMethodSessionPrompt
	} else if json.Unmarshal(hello.Meta.Steering, &steering) == nil && steering.Supported {
		c.inbox.method = steeringMethod
	}
	return hello.Can, nil
}

func (c *client) open(ctx context.Context) (s session, err error) {
	can, err := c.initialize(ctx)
	if err != nil {
		return s, err
	}
	r := c.request
	if c.program.opensFolders() {
		r.AddDirs = nil
	}
	open := sdk.LoadSessionRequest{
		SessionId: sdk.SessionId(r.ConversationID), Cwd: r.Dir, McpServers: []sdk.McpServer{},
		AdditionalDirectories: r.AddDirs,
	}
	method := sdk.AgentMethodSessionLoad
	switch {
	case len(r.AddDirs) > 0 && can.SessionCapabilities.AdditionalDirectories == nil:
		return s, c.program.Unsupported("add_dirs")
	case r.ConversationID == "":
		s, err = send[session](ctx, c, sdk.AgentMethodSessionNew,
			sdk.NewSessionRequest{Cwd: r.Dir, McpServers: open.McpServers, AdditionalDirectories: r.AddDirs})
		s.cannotResume = !can.LoadSession && can.SessionCapabilities.Resume == nil
		return s, err
	case can.SessionCapabilities.Resume != nil:
		method = sdk.AgentMethodSessionResume
	case !can.LoadSession:
		return s, errLost
	}
	s, err = send[session](ctx, c, method, open)
	// The protocol has no code for an unknown session, so any refusal without a known cause counts as one.
	if refusal, ok := errors.AsType[*sdk.RequestError](err); ok && refusal.Code != authRequired && ctx.Err() == nil &&
		backend.Diagnose(refusal.Message+" "+string(refusal.Data)) == task.Crashed {
		err = errLost
	}
	s.ID = open.SessionId
	return s, err
}

// configure sets the model and the effort, and the mode in which an agent asks first.
func (c *client) configure(ctx context.Context, s session) error {
	const asking = "default"
	if m := s.Modes; m != nil && m.CurrentModeId != asking &&
		slices.ContainsFunc(m.AvailableModes, func(mode sdk.SessionMode) bool { return mode.Id == asking }) {
		request := sdk.SetSessionModeRequest{SessionId: s.ID, ModeId: asking}
		if _, err := send[json.RawMessage](ctx, c, sdk.AgentMethodSessionSetMode, request); err != nil {
			return err
		}
	}
	model, effort := c.request.Model, c.request.Effort
	option, _ := s.option(sdk.SessionConfigOptionCategoryModel)
	if model != "" && option == "" && len(s.Models.Available) > 0 {
		request := map[string]string{"sessionId": string(s.ID), "modelId": model}
		if _, err := send[json.RawMessage](ctx, c, "session/set_model", request); err != nil {
			return err
		}
	} else if err := c.choose(ctx, &s, "model", sdk.SessionConfigOptionCategoryModel, model); err != nil {
		return err
	}
	if c.program.kind == agentconfig.OpenCode {
		// It would go on with the conversation's last agent, which may lack the rules, and pick the first variant.
		if err := c.choose(ctx, &s, "agent", sdk.SessionConfigOptionCategoryMode, opencode.Agent(c.request)); err != nil {
			return err
		}
		_, variants := s.option(sdk.SessionConfigOptionCategoryThoughtLevel)
		if slices.ContainsFunc(variants, func(v backend.Model) bool { return v.ID == "default" }) {
			effort = cmp.Or(effort, "default")
		}
	}
	return c.choose(ctx, &s, "effort", sdk.SessionConfigOptionCategoryThoughtLevel, effort)
}

func (c *client) choose(
	ctx context.Context, s *session, argument string, category sdk.SessionConfigOptionCategory, value string,
) error {
	option, choices := s.option(category)
	switch {
	case value == "":
		return nil
	case option == "":
		return c.program.Unsupported(argument)
	case !slices.ContainsFunc(choices, func(choice backend.Model) bool { return choice.ID == value }):
		return task.Invalid(argument, "%s does not offer %q", c.program.Name, value).
			Do(task.ActionListModels, "", "to see what it offers")
	}
	reply, err := send[session](ctx, c, sdk.AgentMethodSessionSetConfigOption, sdk.SetSessionConfigOptionRequest{
		ValueId: &sdk.SetSessionConfigOptionValueId{
			SessionId: s.ID, ConfigId: option, Value: sdk.SessionConfigValueId(value),
		},
	})
	s.Options = reply.Options // another model has other efforts
	return err
}

// option returns the id of the session's option of a category, and its choices.
func (s session) option(category sdk.SessionConfigOptionCategory) (id sdk.SessionConfigId, choices []backend.Model) {
	for _, option := range s.Options {
		o := option.Select
		if o == nil || o.Category == nil || *o.Category != category {
			continue
		}
		all := *cmp.Or(o.Options.Ungrouped, &sdk.SessionConfigSelectOptionsUngrouped{})
		for _, group := range *cmp.Or(o.Options.Grouped, &sdk.SessionConfigSelectOptionsGrouped{}) {
			all = append(all, group.Options...)
		}
		for _, choice := range all {
			choices = append(choices, backend.Model{ID: string(choice.Value), Label: choice.Name})
		}
		return o.Id, choices
	}
	return "", nil
}

func (s session) models() []backend.Model {
	_, models := s.option(sdk.SessionConfigOptionCategoryModel)
	if len(models) > 0 {
		return models
	}
	for _, m := range s.Models.Available {
		models = append(models, backend.Model{ID: m.ID, Label: m.Name})
	}
	return models
}
