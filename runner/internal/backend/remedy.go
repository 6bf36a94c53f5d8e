package backend

import (
	"path/filepath"
	"slices"

	"github.com/coppice/coppice/runner/task"
)

// The actions of a task.DeniedAction, which are agy's names for them.
const (
	commandAction = "command"
	readAction    = "read_file"
	writeAction   = "write_file"
)

// A Remedy is what a further turn needs to get past a denial.
type Remedy struct {
	AllowCommands []string
	AddDirs       []string
	AutoApprove   bool
	// None says that no permission would help.
	None bool
}

// Remedy finds the narrowest permission that covers what was denied.
func (r Request) Remedy(denied []task.DeniedAction) (remedy Remedy) {
	approving := r
	approving.AutoApprove = true
	for _, d := range denied {
		prefixes := commandPrefixes(d.Target)
		switch {
		case d.Action == writeAction && (r.ReadOnly || d.Target != "" && !approving.MayWrite(d.Target)):
			remedy.None = true
		case d.Action == commandAction && len(prefixes) > 0 && !r.MayRun(d.Target):
			remedy.AllowCommands = append(remedy.AllowCommands, prefixes...)
		case d.Action == readAction && filepath.IsAbs(d.Target):
			remedy.AddDirs = append(remedy.AddDirs, filepath.Dir(d.Target))
		default:
			remedy.AutoApprove = true
		}
	}
	return remedy
}

// remedy offers no prefix for a line that would be denied all the same.
func (t *Recorder) remedy() Remedy {
	remedy := t.request.Remedy(t.denied)
	next := t.request
	next.AllowCommands = slices.Concat(next.AllowCommands, remedy.AllowCommands)
	if slices.ContainsFunc(t.denied, func(d task.DeniedAction) bool { return d.Action == commandAction && !next.MayRun(d.Target) }) {
		remedy.AllowCommands, remedy.AutoApprove = nil, true
	}
	return remedy
}
