package state

import (
	"slices"

	"github.com/coppice/coppice/worktree"
)

// A Publication is a remote branch that has the work of one task, or of a batch. The work stays pending, and its base
// stays where it is, until the target has it.
type Publication struct {
	// ID is the task's or the batch's, and Tasks are in the order of their commits.
	ID    string        `json:"id"`
	Tasks []string      `json:"tasks"`
	Repo  worktree.Repo `json:"repo"`
	Route
	// Tip is the branch's commit as it was last seen, and Pushed the last push that is known to have arrived.
	Tip    worktree.Point `json:"tip,omitzero"`
	Pushed Push           `json:"pushed,omitzero"`
	// Pushing is saved before a push, whose outcome a kill or a dropped connection may hide.
	Pushing Push `json:"pushing,omitzero"`
	// Additions are other people's commits on the branch, oldest first.
	Additions []Addition `json:"additions,omitempty"`
	// Request is the number of its pull request, and Body what Coppice last wrote there.
	Request int    `json:"request,omitempty"`
	URL     string `json:"url,omitempty"`
	Body    string `json:"body,omitempty"`
	// Searched is the target's commit up to which the work has been looked for, and MergedAs the one that has it.
	Searched worktree.CommitID `json:"searched,omitempty"`
	MergedAs worktree.Point    `json:"merged_as,omitzero"`
}

// A Route is where work is pushed, and the branch that it is for. The remotes differ where the first is a fork.
type Route struct {
	Remote       string `json:"remote"`
	Branch       string `json:"branch"`
	TargetRemote string `json:"target_remote"`
	Target       string `json:"target"`
}

// Destination is the remote-tracking branch of the route's target.
func (r Route) Destination() Destination {
	return Destination{Target: r.TargetRemote + "/" + r.Target, RemoteTarget: true}
}

// Name is what messages call the branch.
func (r Route) Name() string { return r.Remote + "/" + r.Branch }

// A Push is one commit of Coppice's on the branch, with the work that it has of each task.
type Push struct {
	Tip   worktree.Point        `json:"tip"`
	Works map[string]PushedWork `json:"works"`
	// Checks has the commands of those that it passed.
	Checks []string `json:"checks,omitempty"`
}

// A PushedWork is a task as a push found it.
type PushedWork struct {
	Base     worktree.TreeID `json:"base"`
	Work     worktree.TreeID `json:"work"`
	Turns    int             `json:"turns"`
	Landings int             `json:"landings,omitempty"`
}

// An Addition is what other people did to the branch between two looks.
type Addition struct {
	From worktree.TreeID `json:"from"`
	To   worktree.Point  `json:"to"`
	// Onto is the target's latest commit that To has. FromOnTarget is From as it would be on that, so that what leads
	// from it to To is their own change alone.
	Onto         worktree.Point  `json:"onto"`
	FromOnTarget worktree.TreeID `json:"from_on_target"`
}

// UnsyncedAdditions returns the additions that a worktree has yet to take in by a sync.
func (p *Publication) UnsyncedAdditions(w *Worktree) []Addition {
	return p.Additions[1+slices.IndexFunc(p.Additions, func(a Addition) bool { return a.To.Commit == w.Synced.Addition }):]
}

// Publish makes a publication the task's, and its target the task's target.
func (t *Task) Publish(p *Publication) error {
	if err := t.needPhase("be published", Ended); err != nil {
		return err
	}
	t.Worktree.Publication, t.Worktree.Destination = p.ID, p.Destination()
	return nil
}
