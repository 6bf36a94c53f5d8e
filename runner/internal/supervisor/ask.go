package supervisor

import (
	"context"

	"github.com/coppice/coppice/runner/internal/backend"
)

func (*host) Ask(context.Context, backend.Asking) backend.Answer {
	return backend.Answer{Text: backend.Refusal}
}
