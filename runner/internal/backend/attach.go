package backend

import "context"

// An Attacher is a Backend whose agent may have a program for people.
type Attacher interface {
	// Attachable reports whether it has one, and that can open the back end's conversations.
	Attachable() bool
	// Interactive returns that program, opened on the request's conversation or on a new one. It refuses what Plan
	// does. The person gives the approvals, so of the policy it keeps only what sets a limit: ReadOnly and Sandbox.
	Interactive(ctx context.Context, r Request) (Interactive, error)
}

// An Interactive is how to start an agent's program for people.
type Interactive struct {
	// Env is added to the task's environment.
	Argv, Env, Warnings []string
}
