package codex

import (
	"cmp"
	"maps"
	"path/filepath"

	"github.com/coppice/coppice/runner/internal/config"
)

// userConfig is what Coppice needs of the user's config.toml.
type userConfig struct {
	Provider  string `toml:"model_provider"`
	Providers map[string]struct {
		Variable string `toml:"env_key"`
		SignsIn  bool   `toml:"requires_openai_auth"`
	} `toml:"model_providers"`
	Profile  string             `toml:"default_permissions"`
	Profiles map[string]profile `toml:"permissions"`
}

// A profile says what the sandbox lets a command do.
type profile struct {
	Extends string `toml:"extends" json:"extends,omitempty"`
	Files   access `toml:"filesystem" json:"filesystem"`
}

// An access gives each path "read", "write" or "deny", or a table of the same for paths below it.
type access = map[string]any

func (c codex) home() string { return c.Folder("CODEX_HOME", ".codex") }

func (c codex) readConfig() (user userConfig, err error) {
	err = config.ReadTOML(filepath.Join(c.home(), "config.toml"), &user)
	return user, err
}

// deniedPaths returns the paths that the user's profile denies, with those of the profiles that it extends.
func (u userConfig) deniedPaths() access {
	denied, seen := access{}, map[string]bool{}
	for name := u.Profile; name != "" && !seen[name]; name = u.Profiles[name].Extends {
		seen[name] = true
		addDenials(denied, u.Profiles[name].Files)
	}
	return denied
}

func addDenials(denied, from access) {
	for path, value := range from {
		if value == "deny" || value == "none" {
			denied[path] = value
		} else if table, ok := value.(access); ok {
			below := access{}
			earlier, _ := denied[path].(access)
			maps.Copy(below, earlier)
			if addDenials(below, table); len(below) > 0 {
				denied[path] = below
			}
		}
	}
}

// keyVariable takes precedence over the saved sign-in.
const keyVariable = "CODEX_API_KEY"

// credential names what pays for a provider's models. account is the kind of sign-in.
func (c codex) credential(user userConfig, provider, account string) string {
	custom := user.Providers[provider]
	switch {
	case custom.Variable != "":
		return custom.Variable
	case cmp.Or(provider, "openai") != "openai" && !custom.SignsIn:
		return "the provider " + provider
	case c.Variable(keyVariable) != "":
		return keyVariable
	case account == "chatgpt":
		return "the ChatGPT sign-in"
	case account == "apiKey":
		return "the API key of codex login"
	}
	return cmp.Or(account, "none")
}
