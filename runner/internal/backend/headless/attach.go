package headless

import (
	"context"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
)

// An InteractiveDialect also knows the flags of its agent's program for people.
type InteractiveDialect interface {
	InvokeInteractive(ctx context.Context, r backend.Request) (Invocation, error)
}

func (a agent[E]) Attachable() bool {
	_, has := a.Dialect.(InteractiveDialect)
	return has
}

func (a agent[E]) Interactive(ctx context.Context, r backend.Request) (backend.Interactive, error) {
	if _, err := a.invoke(r); err != nil {
		return backend.Interactive{}, err
	}
	path, err := a.Locate()
	if err != nil {
		return backend.Interactive{}, err
	}
	call, err := a.Dialect.(InteractiveDialect).InvokeInteractive(ctx, r)
	return backend.Interactive{
		Argv: slices.Concat([]string{path}, call.Args, a.program.Args), Env: slices.Concat(a.program.Env, call.Env),
		Warnings: call.Warnings,
	}, err
}
