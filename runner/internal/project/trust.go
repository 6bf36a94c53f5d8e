package project

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice/coppice/runner/internal/agentconfig"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/mkdir"
)

// A repository's trust file has one line for each thing that the user has trusted, with its value or its
// digest, so anything that changes becomes untrusted again.

func readTrust(path string) []string {
	data, _ := os.ReadFile(path)
	return strings.Split(string(data), "\n")
}

func (p Project) commandLines() []string {
	lines := []string{fmt.Sprintf("setup = %q", p.Setup), verifyPrefix + strconv.Quote(p.Verify)}
	if p.Teardown != "" { // the first release's trust files have no such line
		lines = append(lines, teardownPrefix+strconv.Quote(p.Teardown))
	}
	return lines
}

const verifyPrefix, teardownPrefix = "verify = ", "teardown = "

// trustedCommand returns the command that the user has trusted for a key, or "".
func (p Project) trustedCommand(prefix string) (command string) {
	for _, line := range readTrust(p.trustFile) {
		if quoted, found := strings.CutPrefix(line, prefix); found {
			command, _ = strconv.Unquote(quoted)
		}
	}
	return command
}

// RemovedCheck returns the check that the user last trusted, if the project has none now.
func (p Project) RemovedCheck() string {
	if strings.TrimSpace(p.Verify) != "" {
		return ""
	}
	return strings.TrimSpace(p.trustedCommand(verifyPrefix))
}

// TrustedTeardown returns Teardown. If that is not trusted, it returns an error, with the one that is, if any.
func (p Project) TrustedTeardown() (trusted string, err error) {
	if p.Teardown == "" {
		return "", nil
	}
	if trusted = p.trustedCommand(teardownPrefix); trusted == p.Teardown {
		return trusted, nil
	}
	return trusted, fmt.Errorf("the command in %s is new or has changed, so %q did not run; "+
		"the user must read it and run coppice trust in %s", ConfigName, text.Line(p.Teardown, 200), p.Checkout.Root)
}

func (p Project) allowLine() string { return fmt.Sprintf("allow_commands = %q", p.AllowCommands) }

const agentFilePrefix = "file "

func agentFileLine(f agentconfig.File) string {
	return fmt.Sprintf("%s%q = %q", agentFilePrefix, f.Path, f.Digest)
}

func (p Project) trusts(lines ...string) bool {
	trusted := readTrust(p.trustFile)
	return !slices.ContainsFunc(lines, func(line string) bool { return !slices.Contains(trusted, line) })
}

// Trusted returns an error, with the remedy, if command is one of the project's
// and the user has not trusted them as they now are.
func (p Project) Trusted(command string) error {
	if command == "" || p.trusts(p.commandLines()...) {
		return nil
	}
	return task.Refuse(task.RefusedFailed, "%s has commands that are new or have changed, and this call needs %q; "+
		"the user must read them and run coppice trust in %s", ConfigName, text.Line(command, 200), p.Checkout.Root)
}

// NeedsTrust reports whether the project has any command that is not trusted as it now is.
func (p Project) NeedsTrust() bool {
	_, notAllowed := p.TrustedAllowCommands()
	return notAllowed != nil || p.Trusted(p.Setup+p.Teardown+p.Verify) != nil
}

// TrustedAllowCommands returns AllowCommands, or else an error that says how to trust them.
func (p Project) TrustedAllowCommands() ([]string, error) {
	if len(p.AllowCommands) == 0 || p.trusts(p.allowLine()) {
		return p.AllowCommands, nil
	}
	return nil, fmt.Errorf("allow_commands in %s is new or has changed, so it was left out; "+
		"the user must read it and run coppice trust in %s", ConfigName, p.Checkout.Root)
}

// SetTrust trusts the commands and agents' files that apply in the request's folder, or takes all trust back. A
// folder outside git has no settings, but can be trusted.
func SetTrust(ctx context.Context, s *store.Store, req task.TrustRequest) (*task.Trust, error) {
	if s.Config.Depth > 0 {
		return nil, errors.New("only the user can trust a repository, and this call comes from inside a task")
	}
	dir, checkout, err := CheckoutAt(ctx, s.Config, req.Cwd)
	if err != nil {
		return nil, err
	}
	p, trust := Project{trustFile: s.TrustFile(dir)}, &task.Trust{Trusted: !req.Revoke, AgentFiles: []string{}}
	if checkout != nil {
		if p, err = Load(s, *checkout); err != nil {
			return nil, err
		}
		trust.File = filepath.Join(p.Checkout.Root, ConfigName)
	}
	trust.Setup, trust.Verify, trust.AllowCommands = p.Setup, p.Verify, text.List(p.AllowCommands)
	trust.Teardown = p.Teardown
	files := AgentFiles(s, checkout, dir).Files
	for _, f := range files {
		trust.AgentFiles = append(trust.AgentFiles, f.Path)
	}
	if req.Revoke {
		return trust, os.RemoveAll(p.trustFile)
	}
	if err := p.CheckAllProtect(); err != nil {
		return nil, err
	}
	switch {
	case p.RemovedCheck() != "": // the user confirms that the check has gone
	case p.Setup == "" && p.Teardown == "" && p.Verify == "" && len(p.AllowCommands) == 0 && len(files) == 0:
		return nil, fmt.Errorf("%s has nothing to trust: no command in a %s, and no hook or MCP server for an agent",
			dir, ConfigName)
	}
	if err := s.Init(); err != nil {
		return nil, err
	}
	return trust, p.saveTrust(files)
}

// saveTrust lets the project's commands and the given files run until they change. Files that
// were trusted before stay so, since another branch or folder may have them.
func (p Project) saveTrust(files []agentconfig.File) error {
	lines := slices.DeleteFunc(readTrust(p.trustFile),
		func(line string) bool { return !strings.HasPrefix(line, agentFilePrefix) })
	for _, f := range files {
		lines = append(lines, agentFileLine(f))
	}
	slices.Sort(lines)
	lines = slices.Concat(p.commandLines(), []string{p.allowLine()}, slices.Compact(lines))
	if err := mkdir.All(filepath.Dir(p.trustFile), 0o700); err != nil {
		return err
	}
	return os.WriteFile(p.trustFile, []byte(strings.Join(lines, "\n")+"\n"), 0o600)
}

// AgentFiles finds what would make an agent run programs in dir, and marks what is trusted.
// checkout is nil outside git.
func AgentFiles(s *store.Store, checkout *worktree.Repo, dir string) agentconfig.Set {
	root, id := dir, dir
	if checkout != nil {
		root, id = checkout.Root, checkout.CommonDir
	}
	set, trusted := agentconfig.Find(root, dir), readTrust(s.TrustFile(id))
	for i, f := range set.Files {
		set.Files[i].Trusted = slices.Contains(trusted, agentFileLine(f))
	}
	return set
}

// ListingDir returns where to ask an agent for its models or agents: dir, unless starting
// it there would run something untrusted.
func ListingDir(s *store.Store, checkout *worktree.Repo, dir string, agent agentconfig.Agent) string {
	if len(AgentFiles(s, checkout, dir).For(agent).Untrusted()) > 0 {
		return os.TempDir()
	}
	return dir
}
