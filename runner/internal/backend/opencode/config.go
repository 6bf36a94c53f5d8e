package opencode

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
)

// resolvedConfig is what Coppice needs of the user's config, after OpenCode has merged it.
type resolvedConfig struct {
	Model      string `json:"model"`
	Permission rules  `json:"permission"`
	Agents     map[string]struct {
		Permission rules `json:"permission"`
	} `json:"agent"`
	Providers map[string]struct {
		Variables []string `json:"env"`
		Options   struct {
			Key string `json:"apiKey"`
		} `json:"options"`
	} `json:"provider"`
}

// resolveConfig asks OpenCode for its config, which it merges from eight sources. Plugins are not loaded.
func resolveConfig(ctx context.Context, p backend.Program, dir string, env []string) (c resolvedConfig, err error) {
	p.Env = slices.Concat(p.Env, env, []string{"OPENCODE_PURE=1"})
	out, err := p.Ask(ctx, dir, "", "debug", "config")
	if err != nil {
		return c, err
	}
	if err := json.Unmarshal([]byte(out), &c); err != nil {
		return c, fmt.Errorf("read the config of %s: %w", p.Name, err)
	}
	return c, nil
}

// credential names what pays for a model, in OpenCode's own order of precedence.
func (c resolvedConfig) credential(p backend.Program, model string) string {
	provider, _, _ := strings.Cut(cmp.Or(model, c.Model), "/")
	var saved map[string]struct {
		Type string `json:"type"`
	}
	_ = config.ReadJSON(filepath.Join(p.Folder("XDG_DATA_HOME", ".local/share"), "opencode", "auth.json"), &saved)
	variables := slices.Concat(c.Providers[provider].Variables,
		[]string{strings.ToUpper(strings.ReplaceAll(provider, "-", "_")) + "_API_KEY"})
	if provider == "google" {
		variables = append(variables, "GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY")
	}
	switch {
	case provider == "":
		return "that of the model which OpenCode picks; set model to know which"
	case c.Providers[provider].Options.Key != "":
		return "the key for " + provider + " in OpenCode's config"
	case saved[provider].Type == "oauth":
		return "the " + provider + " sign-in"
	case saved[provider].Type != "":
		return "the key for " + provider + " of opencode auth login"
	}
	return cmp.Or(p.FirstSet(variables...), "the provider "+provider)
}
