package gemini

import (
	"fmt"
	"path/filepath"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
)

// settings is what Coppice needs of the user's settings.json.
type settings struct {
	PolicyPaths []string `json:"policyPaths"`
	Security    struct {
		Auth struct {
			Type string `json:"selectedType"`
		} `json:"auth"`
	} `json:"security"`
}

// Home is where the CLI keeps its files.
func Home(p backend.Program) string { return filepath.Join(p.Folder("GEMINI_CLI_HOME", ""), ".gemini") }

func readSettings(p backend.Program) (s settings, err error) {
	return s, config.ReadJSON(filepath.Join(Home(p), "settings.json"), &s)
}

// userPolicies returns the files and folders that the CLI would load policies from.
func userPolicies(p backend.Program) ([]string, error) {
	s, err := readSettings(p)
	if len(s.PolicyPaths) == 0 {
		return []string{filepath.Join(Home(p), "policies")}, err
	}
	for i, path := range s.PolicyPaths {
		s.PolicyPaths[i] = config.ExpandHome(path)
	}
	return s.PolicyPaths, err
}

// Credential names the credential that pays. The settings take precedence over the environment.
func Credential(p backend.Program) string {
	const key = "GEMINI_API_KEY"
	s, _ := readSettings(p)
	selected := s.Security.Auth.Type
	switch {
	case selected == "oauth-personal", selected == "" && p.Variable("GOOGLE_GENAI_USE_GCA") == "true":
		return "the Google sign-in"
	case selected == "vertex-ai", selected == "" && p.Variable("GOOGLE_GENAI_USE_VERTEXAI") == "true":
		return "the Vertex AI account"
	case selected != "" && selected != "gemini-api-key":
		return selected
	case p.Variable(key) != "":
		return key
	case selected != "":
		return "the API key in a .env file or the keychain"
	}
	return "none"
}

// TrustEnv returns the variable that decides whether the CLI loads a project's settings.
func TrustEnv(r backend.Request) []string {
	files := r.RepoConfig.For(agentconfig.Gemini)
	if len(files.Files) == 0 {
		return nil
	}
	return []string{fmt.Sprint("GEMINI_CLI_TRUST_WORKSPACE=", len(files.Untrusted()) == 0)}
}
