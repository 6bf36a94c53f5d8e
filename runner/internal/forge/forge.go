// Package forge opens and reads pull requests on GitHub and GitLab, through the user's own gh or glab. It stores no
// token, and runs no git. It may import config, proc, task and text.
package forge

import (
	"context"
	"errors"
	"time"
)

// A Forge is one repository on a host, which requests are made to.
type Forge interface {
	// Check fails unless the program is installed and signed in to the host.
	Check(ctx context.Context) error
	// Find returns the request for a branch: the open one, or else the latest, or else nil.
	Find(ctx context.Context, branch string) (*Request, error)
	Get(ctx context.Context, number int) (*Request, error)
	// Open opens a request. If it fails, the request may exist all the same, so Find comes before any retry.
	Open(ctx context.Context, r NewRequest) (*Request, error)
	// Edit changes an open request. An empty title or body, or a nil draft, stays as it is.
	Edit(ctx context.Context, number int, title, body string, draft *bool) error
	// Remarks returns all unresolved review comments, oldest first.
	Remarks(ctx context.Context, number int) ([]Remark, error)
	// Checks returns those of the request's head commit.
	Checks(ctx context.Context, r Request) ([]Check, error)
	// LogTail returns the end of a failed check's log, or "" if the forge has none.
	LogTail(ctx context.Context, c Check) (string, error)
	// Templates returns the paths, from the repository's root, at which the forge looks for a request's template.
	Templates() []string
}

// A NewRequest asks for Branch, in the repository that is pushed to, to be merged into Target.
type NewRequest struct {
	Branch, Target, Title, Body string
	Draft                       bool
}

// A State is where a request stands.
type State string

// The states.
const (
	Open   State = "open"
	Merged State = "merged"
	Closed State = "closed"
)

// A Request is a pull request, or GitLab's merge request.
type Request struct {
	Number              int
	URL                 string
	State               State
	Draft               bool
	Target, Title, Body string
	// Head is the commit that it is at, and MergeCommit the one on the target, if it was merged and the forge says.
	Head, MergeCommit string
	// Conflicts says that the forge has found it to conflict with its target.
	Conflicts bool
}

// A Remark is one comment by a reviewer. All of its text is from a stranger.
type Remark struct {
	// ID is unique in the request, and never changes.
	ID, Author, Body string
	// CanWrite says that the author has write access to the repository.
	CanWrite bool
	// Path is "" for a remark on the whole request, and Line 0 for one on a whole file. The lines are those of the
	// file in Commit, or with OldSide in the version that the request changes.
	Path          string
	Line, EndLine int
	OldSide       bool
	Commit        string
}

// A CheckState is how a check stands.
type CheckState string

// The states of a check. One that was cancelled counts as skipped.
const (
	Passed  CheckState = "passed"
	Failed  CheckState = "failed"
	Pending CheckState = "pending"
	Skipped CheckState = "skipped"
)

// A Check is one run of one of the forge's checks.
type Check struct {
	// ID differs for each run.
	ID, Name, URL string
	State         CheckState
}

// A RetryError is a failure that may pass: a rate limit, a dropped connection or a server's error.
type RetryError struct {
	Err error
	// After is how long the forge says to wait; 0 if it does not say.
	After time.Duration
}

func (e *RetryError) Error() string { return e.Err.Error() }
func (e *RetryError) Unwrap() error { return e.Err }

// A Failure is a call that gh or glab could not make, or that the forge refused. A RetryError wraps one.
type Failure struct {
	// What says what went wrong, and Fix what to do about it.
	What, Fix string
	// status is the HTTP status of a refusal, and otherwise 0.
	status int
}

func (f *Failure) Error() string { return f.What + "; " + f.Fix }

// ErrUnknownHost is the error for a remote that is on neither forge.
var ErrUnknownHost = errors.New("it is on neither GitHub nor GitLab")
