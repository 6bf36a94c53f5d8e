package gemini

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/policy"
)

// PolicyArgs returns the flags that load the file which WritePolicy writes.
func PolicyArgs(p backend.Program, r backend.Request) (args []string, err error) {
	if strings.Contains(r.Scratch, ",") {
		return nil, fmt.Errorf("%s splits a path at a comma, and COPPICE_HOME has one", p.Name)
	}
	var paths []string
	if !r.ReadOnly {
		// Naming a policy drops the user's own, unless they are named too.
		paths, err = userPolicies(p)
	}
	for _, path := range append(paths, policyPath(r)) {
		args = append(args, "--policy="+path)
	}
	return args, err
}

func policyPath(r backend.Request) string { return filepath.Join(r.Scratch, "gemini-policy.toml") }

// WritePolicy takes whether the CLI is to ask about each command, as an ACP agent.
func WritePolicy(p backend.Program, r backend.Request, asks bool) error {
	users, err := userPolicies(p)
	if err != nil {
		return err
	}
	content, err := policyFile(r.Policy, users, asks)
	if err != nil {
		return err
	}
	return backend.Publish(policyPath(r), content, 0o600)
}

// policyFile returns the text of Coppice's policy. A read-only task does not load the user's
// policies, which may allow writes, so their deny rules are copied in.
func policyFile(p policy.Policy, userPolicies []string, asks bool) ([]byte, error) {
	var file struct {
		Rules []any `toml:"rule"`
	}
	for _, r := range rulesFor(p, asks) {
		file.Rules = append(file.Rules, r)
	}
	if p.ReadOnly {
		denials, err := denyRules(userPolicies)
		if err != nil {
			return nil, fmt.Errorf("read your deny rules for the Gemini CLI: %w", err)
		}
		file.Rules = append(file.Rules, denials...)
	}
	return toml.Marshal(file)
}

// denyRules keeps each rule's fields as they are, known or not.
func denyRules(places []string) (rules []any, err error) {
	for _, path := range policyFiles(places) {
		var file struct {
			Rules []map[string]any `toml:"rule"`
		}
		data, err := config.ReadText(path)
		if err == nil {
			err = toml.Unmarshal(data, &file)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		for _, r := range file.Rules {
			if r["decision"] == "deny" {
				r["priority"] = highest
				rules = append(rules, r)
			}
		}
	}
	return rules, nil
}

// policyFiles takes files and folders of them.
func policyFiles(places []string) (paths []string) {
	for _, place := range places {
		if filepath.Ext(place) == ".toml" {
			paths = append(paths, place)
			continue
		}
		names, _ := fs.Glob(os.DirFS(place), "*.toml")
		for _, name := range names {
			paths = append(paths, filepath.Join(place, name))
		}
	}
	return paths
}
