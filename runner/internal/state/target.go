package state

// A Destination is a task's one target. Diff, forecast, sync and merge all read it, and only a landing elsewhere or
// a sync that names another changes it.
type Destination struct {
	// Target is a branch such as main or origin/main; "" if the task began on a detached HEAD.
	Target string `json:"target,omitempty"`
	// RemoteTarget says that it is a remote-tracking branch.
	RemoteTarget bool `json:"remote_target,omitempty"`
	// TargetFiles says that the work goes to the working files where it is checked out, as after an apply.
	TargetFiles bool `json:"target_files,omitempty"`
}

// TargetRef returns the target's full name, or "".
func (d Destination) TargetRef() string {
	switch {
	case d.Target == "":
		return ""
	case d.RemoteTarget:
		return "refs/remotes/" + d.Target
	}
	return "refs/heads/" + d.Target
}
