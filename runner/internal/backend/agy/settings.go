package agy

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/text"
)

// settings has the keys of settings.json and --settings that Coppice reads or sets.
// agy exits on a key that it does not know.
type settings struct {
	AgentMode            *string     `json:"agentMode,omitempty"`
	ToolPermission       string      `json:"toolPermission,omitempty"`
	ArtifactReviewPolicy string      `json:"artifactReviewPolicy,omitempty"`
	ModelProvider        string      `json:"modelProvider,omitempty"`
	Permissions          permissions `json:"permissions"`
}

// permissions are lists of rules. A list in --settings replaces the user's, even if it is empty.
type permissions struct {
	Allow []string `json:"allow"`
	Deny  []string `json:"deny"`
	Ask   []string `json:"ask,omitempty"`
}

// userSettings are those that agy would run with if Coppice gave it none.
type userSettings struct {
	settings
	// args is the config's args without --settings, since agy takes that flag only once.
	// fromFlag is what the flag had.
	args     []string
	fromFlag map[string]json.RawMessage
}

func readSettings(p backend.Program) (user userSettings, err error) {
	file := filepath.Join(p.Variable("HOME"), ".gemini", "antigravity-cli", "settings.json")
	if err := config.ReadJSON(file, &user.settings); err != nil {
		return user, fmt.Errorf("read your rules for agy: %w", err)
	}
	var value string
	user.args, value = backend.CutFlag(p.Args, "settings")
	if err := user.addFlag(value); err != nil {
		return user, fmt.Errorf("--settings in the args of %s: %w", p.Name, err)
	}
	return user, nil
}

// addFlag applies the value of the user's own --settings, which is JSON or a file's path.
func (u *userSettings) addFlag(value string) (err error) {
	data := []byte(value)
	if value != "" && !strings.HasPrefix(strings.TrimSpace(value), "{") {
		if data, err = config.ReadText(config.ExpandHome(value)); err != nil {
			return err
		}
	}
	if err := config.DecodeJSON(data, &u.settings); err != nil {
		return err
	}
	return config.DecodeJSON(data, &u.fromFlag)
}

// flagWith returns what to give --settings: s, on top of the user's own flag.
func (u userSettings) flagWith(s settings) []byte {
	merged := map[string]json.RawMessage{}
	maps.Copy(merged, u.fromFlag)
	_ = json.Unmarshal(text.JSON(s), &merged)
	return text.JSON(merged)
}

// Credential names the credential that pays. agy reads GEMINI_API_KEY only if its settings choose that provider.
func Credential(p backend.Program) string {
	switch user, _ := readSettings(p); {
	case user.ModelProvider == "gemini":
		return "GEMINI_API_KEY"
	case user.ModelProvider != "":
		return "the provider " + user.ModelProvider
	}
	return "the Google sign-in"
}
