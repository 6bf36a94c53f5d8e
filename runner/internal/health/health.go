// Package health checks an installation, and counts what it has done. It may import supervisor and the
// packages below it.
package health

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/registry"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/store"
	"github.com/coppice/coppice/runner/task"
)

// Examine runs every check. Its only changes are to create the state folder and to mend its index and aliases.
func Examine(ctx context.Context, s *store.Store, req task.HealthRequest) (*task.Health, error) {
	only := strings.TrimSpace(req.Backend)
	names := append(slices.Collect(maps.Keys(s.Config.Backends)), s.Config.DefaultBackend)
	slices.Sort(names)
	names = slices.Compact(names)
	if only != "" {
		names = []string{only}
	}
	h := &task.Health{Status: task.LevelOK, Version: req.Version, Backends: make([]task.BackendHealth, len(names))}
	checks := make([]task.Check, len(names))
	var asking sync.WaitGroup
	defer asking.Wait()
	for i, name := range names {
		agent, err := registry.Open(s.Config, name, "")
		if err != nil {
			return nil, task.About("backend", err)
		}
		asking.Go(func() { h.Backends[i], checks[i] = checkBackend(ctx, s.Config, name, agent, only != "") })
	}
	var forges []task.Check
	asking.Go(func() { forges = checkForges(ctx, s.Config) })
	state := checkState(s)
	records, unreadable, err := load(ctx, s)
	h.Checks = []task.Check{
		fine("coppice", "%s", req.Version), checkGit(ctx), state, checkDisk(s, h),
		checkConfinement(), checkWatches(), checkQueue(s, h),
		checkRecords(ctx, s, len(records), unreadable, err), checkWorktrees(s, records), checkOutbox(s),
	}
	asking.Wait()
	h.Checks, h.Counters = slices.Concat(h.Checks, checkProject(ctx, s), forges, checks), count(records)
	for _, c := range h.Checks {
		if c.Status != task.LevelOK && h.Status != task.LevelError {
			h.Status = c.Status
		}
	}
	return h, ctx.Err()
}

func fine(name, format string, args ...any) task.Check {
	return task.Check{Name: name, Status: task.LevelOK, Detail: fmt.Sprintf(format, args...)}
}

func warning(name, detail, fix string) task.Check {
	return task.Check{Name: name, Status: task.LevelWarning, Detail: detail, Fix: fix}
}

func failed(name, detail, fix string) task.Check {
	return task.Check{Name: name, Status: task.LevelError, Detail: detail, Fix: fix}
}

func warnIf(condition bool, check task.Check, fix string) task.Check {
	if condition {
		return warning(check.Name, check.Detail, fix)
	}
	return check
}

// checkBackend reports a problem as an error for the default back end or a named one, and otherwise as a warning.
func checkBackend(
	ctx context.Context, c config.Config, name string, agent backend.Backend, named bool,
) (task.BackendHealth, task.Check) {
	found := agent.Inspect(ctx)
	b := task.BackendHealth{
		Backend: name, Default: name == c.DefaultBackend, Found: found.Found, Version: found.Version,
		SignedIn: found.SignedIn, Quota: found.Quota, Credential: found.Credential,
	}
	switch name, facts := "backend "+name, describe(b); {
	case found.Problem == nil:
		return b, fine(name, "%s", facts)
	case b.Default || named:
		return b, failed(name, facts, registry.Advise(c, found.Problem).Error())
	default:
		return b, warning(name, facts, registry.Advise(c, found.Problem).Error())
	}
}

func describe(b task.BackendHealth) string {
	if !b.Found {
		return "not found"
	}
	facts := []string{"found", b.Version}
	if b.SignedIn != nil && *b.SignedIn {
		facts = append(facts, "signed in")
	} else if b.SignedIn != nil {
		facts = append(facts, "signed out")
	}
	if b.Credential != "" {
		facts = append(facts, "credential: "+b.Credential)
	}
	return strings.Join(slices.DeleteFunc(append(facts, b.Quota), func(fact string) bool { return fact == "" }), ", ")
}
