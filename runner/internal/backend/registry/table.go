package registry

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/config"
)

// checkTable refuses a bad value, and a key that would do nothing for this type.
func checkTable(kind string, table config.Backend) error {
	is := func(kinds ...string) bool { return slices.Contains(kinds, kind) }
	switch hasBin := table.Bin != "" || table.Args != nil; {
	case needsArgv(kind) && (len(table.Argv) == 0 || table.Argv[0] == ""):
		return errors.New(`argv must name a program, as in ["sh", "-c", "gofmt -w ."] or ["gemini", "--acp"]`)
	case table.Argv != nil && !needsArgv(kind):
		return errors.New(`argv is for the types "command" and "acp"; use bin and args`)
	case hasBin && needsArgv(kind):
		return errors.New("bin and args are not for this type; put both in argv")
	case hasBin && is(ideType, "gemini-api"):
		return errors.New("bin and args are not for this type, which runs no program")
	case kind == Exec && (table.Model != "" || table.Aliases != nil):
		return errors.New("a command has no model")
	case table.RetryPatienceMS > 0 && !is("opencode", "acp", "gemini-api"):
		return errors.New("retry_patience_ms is for OpenCode and gemini-api; other agents give up by themselves")
	case table.Enabled && kind != ideType:
		return errors.New("enabled is for " + ideType + " alone")
	}
	return checkValues(table)
}

func checkValues(table config.Backend) error {
	switch {
	case strings.ContainsRune(table.Bin, filepath.Separator) && config.IsRelative(table.Bin):
		return errors.New("bin must be a name on PATH or an absolute path")
	case table.MaxParallel < 0, table.RetryPatienceMS < 0:
		return errors.New("max_parallel and retry_patience_ms must be 0 or more")
	case slices.ContainsFunc(table.ConfineWritable, config.IsRelative):
		return errors.New("confine_writable takes absolute paths, or ones that start with ~/")
	}
	for variable := range table.Env {
		if variable == "" || strings.ContainsAny(variable, "= ") {
			return fmt.Errorf("env: %q cannot be a variable's name", variable)
		}
	}
	return nil
}
