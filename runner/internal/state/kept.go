package state

import "github.com/coppice/coppice/runner/task"

// KeptFiles is what a task has made that git does not hold.
type KeptFiles struct {
	// Kept lists the files that wait in the state folder while the task's folder is absent.
	Kept []task.Path `json:"kept,omitempty"`
}
