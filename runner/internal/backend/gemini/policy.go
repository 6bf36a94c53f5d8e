package gemini

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// FolderArgs returns the flags that open the task's other folders. It refuses a folder in which the CLI's tools
// would reject every path, and the turn still succeed.
func FolderArgs(p backend.Program, r backend.Request) (args []string, err error) {
	if strings.Contains(r.Dir, `"`) || strings.Contains(r.Dir, "...") {
		return nil, fmt.Errorf("%s can use no path that has a double quote or three dots, and the task's folder is %s; "+
			"rename that part of it, or use another back end", p.Name, r.Dir)
	}
	for _, dir := range r.Dirs() {
		if strings.Contains(dir, ",") {
			return nil, task.Invalid("add_dirs", "%s splits a path at a comma, and one of these has one", p.Name)
		}
		args = append(args, "--include-directories="+dir)
	}
	return args, nil
}

// PolicyArgs returns the flags that load the file which WritePolicy writes.
func PolicyArgs(p backend.Program, r backend.Request) (args []string, err error) {
	if strings.Contains(r.Scratch, ",") {
		return nil, fmt.Errorf("%s splits a path at a comma, and COPPICE_HOME has one", p.Name)
	}
	var paths []string
	if !r.ReadOnly {
		// With --policy, the CLI loads the user's own policies only if they are named too.
		paths, err = userPolicies(p)
	}
	for _, path := range append(paths, policyPath(r)) {
		args = append(args, "--policy="+path)
	}
	return args, err
}

func policyPath(r backend.Request) string { return filepath.Join(r.Scratch, "gemini-policy.toml") }

// WritePolicy writes the turn's rules. With asks, the CLI is an ACP agent and asks about each command.
func WritePolicy(p backend.Program, r backend.Request, asks bool) error {
	var file struct {
		Rules []any `toml:"rule"`
	}
	for _, rule := range rulesFor(r.Policy, asks) {
		file.Rules = append(file.Rules, rule)
	}
	if r.Ask { // whoever allowed it could not know that the CLI then approves everything
		for _, tool := range planTools {
			file.Rules = append(file.Rules, rule{Tool: tool, Decision: "deny", Priority: highest})
		}
	}
	denials, err := userDenials(p)
	if err != nil {
		return fmt.Errorf("read your deny rules for the Gemini CLI: %w", err)
	}
	for _, denial := range denials {
		denial["priority"] = highest
		// A read-only task does not load the user's policies, which may allow writes.
		if r.ReadOnly {
			file.Rules = append(file.Rules, denial)
		}
		if pattern := denial.deniedFiles(); pattern != "" {
			file.Rules = append(file.Rules,
				userRule{"toolName": shellTool, "argsPattern": pattern, "decision": "deny", "priority": highest})
		}
	}
	content, err := toml.Marshal(file)
	if err != nil {
		return err
	}
	return backend.WriteAtomically(policyPath(r), content, 0o600)
}

// A userRule keeps its fields as they are, known or not.
type userRule map[string]any

var pathArgument = text.Pattern(`"(?:file_path|absolute_path)":"`)

// deniedFiles returns a pattern for the shell commands that name a file which this rule denies to read_file, or "".
func (r userRule) deniedFiles() string {
	pattern, _ := r["argsPattern"].(string)
	if tools, _ := r["toolName"].([]any); r["toolName"] != "read_file" && !slices.Contains(tools, any("read_file")) {
		return ""
	}
	if start, ends := strings.CutSuffix(pattern, `"`); ends {
		pattern = strings.TrimSuffix(start, `\`) + `\W`
	}
	return pathArgument().ReplaceAllString(pattern, `"command":".*`)
}

// userDenials returns the deny rules of the user's own policies.
func userDenials(p backend.Program) (rules []userRule, err error) {
	places, err := userPolicies(p)
	if err != nil {
		return nil, err
	}
	for _, path := range policyFiles(places) {
		var file struct {
			Rules []userRule `toml:"rule"`
		}
		if err := config.ReadTOML(path, &file); err != nil {
			return nil, err
		}
		rules = append(rules, slices.DeleteFunc(file.Rules, func(r userRule) bool { return r["decision"] != "deny" })...)
	}
	return rules, nil
}

// policyFiles lists the policies at places, each of which is a file or a folder.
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
