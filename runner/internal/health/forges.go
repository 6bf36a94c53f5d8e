package health

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/forge"
	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/task"
)

const forgeTimeout = 10 * time.Second

// checkForges checks each known forge that the present repository has a remote on. Outside a repository it checks none.
func checkForges(ctx context.Context, c config.Config) (checks []task.Check) {
	dir, repo, _ := project.CheckoutAt(ctx, c, "")
	if repo == nil {
		return nil
	}
	settings, _ := repo.Settings(ctx)
	var seen []string
	for _, s := range settings {
		if !strings.HasPrefix(s.Key, "remote.") || !strings.HasSuffix(s.Key, ".url") {
			continue
		}
		if host := forge.Host(s.Value); host != "" && !slices.Contains(seen, host) {
			seen = append(seen, host)
			checks = append(checks, checkForge(ctx, "forge "+host, dir, s.Value))
		}
	}
	return checks
}

// checkForge only warns, since tasks run without a forge.
func checkForge(ctx context.Context, name, dir, url string) task.Check {
	ctx, cancel := context.WithTimeoutCause(ctx, forgeTimeout, errors.New("no answer in "+forgeTimeout.String()))
	defer cancel()
	f, err := forge.For(dir, url, url)
	if err == nil {
		err = f.Check(ctx)
	}
	var failure *forge.Failure
	switch {
	case err == nil:
		return fine(name, "signed in")
	case errors.As(err, &failure):
		return warning(name, failure.What, failure.Fix)
	}
	return warning(name, err.Error(), "check the network, and try again")
}
