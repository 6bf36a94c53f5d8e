// Package health checks an installation, and counts what it has done.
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

// Examine runs every check. It changes nothing but that it makes the state folder.
func Examine(ctx context.Context, s *store.Store, req task.HealthRequest) (*task.Health, error) {
	only := strings.TrimSpace(req.Backend)
	names := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq([]string{s.Config.DefaultBackend}, maps.Keys(s.Config.Backends)))))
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
			return nil, fmt.Errorf("backend: %w", err)
		}
		asking.Go(func() { h.Backends[i], checks[i] = checkBackend(ctx, s.Config, name, agent, only != "") })
	}
	state := checkState(s)
	records, unreadable, err := load(ctx, s)
	h.Checks = []task.Check{
		fine("coppice", "%s", req.Version), checkGit(ctx), state, checkDisk(s, h), checkConfinement(), checkWatches(), checkQueue(s, h),
		checkRecords(records, unreadable, err), checkWorktrees(s, records), checkOutbox(s),
	}
	asking.Wait()
	h.Checks, h.Counters = append(h.Checks, checks...), count(records)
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

// checkBackend counts trouble as a fault only in the back end that tasks would use.
func checkBackend(ctx context.Context, c config.Config, name string, agent backend.Backend, named bool) (task.BackendHealth, task.Check) {
	b, level := task.BackendHealth{Backend: name, Default: name == c.DefaultBackend}, task.LevelWarning
	if b.Default || named {
		level = task.LevelError
	}
	found := agent.Inspect(ctx)
	b.Found, b.Version, b.SignedIn, b.Quota = found.Found, found.Version, found.SignedIn, found.Quota
	b.Credential = found.Credential
	facts := []string{"not found"}
	if b.Found {
		facts = []string{"found", b.Version}
	}
	if b.SignedIn != nil && *b.SignedIn {
		facts = append(facts, "signed in")
	} else if b.SignedIn != nil {
		facts = append(facts, "signed out")
	}
	if b.Found && b.Credential != "" {
		facts = append(facts, "credential: "+b.Credential)
	}
	check := fine("backend "+name, "%s", strings.Join(slices.DeleteFunc(append(facts, b.Quota), func(fact string) bool { return fact == "" }), ", "))
	if found.Problem != nil {
		check.Status, check.Fix = level, registry.Advise(c, found.Problem).Error()
	}
	return b, check
}
