package workspace

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/moby/sys/atomicwriter"

	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// A setupNote says how one of the task's folders was set up. A folder that had neither setup nor includes has none.
type setupNote struct {
	// Command is the setup that last succeeded there.
	Command string `json:"command"`
	// Includes holds the patterns that were copied.
	Includes []byte `json:"includes"`
	// NeedsTeardown is set from before setup starts until teardown has run. Port is the one that setup was given.
	NeedsTeardown bool `json:"needs_teardown"`
	Port          int  `json:"port"`
	// OthersWritable is the limit that other tasks put on a check worktree. Its teardown may come after a kill.
	OthersWritable []string `json:"others_writable,omitzero"`
}

func (w Workspace) project() (project.Project, error) {
	if w.Project != nil {
		return *w.Project, nil
	}
	return project.Load(w.store, w.repo)
}

func (w Workspace) isOwn(checkout worktree.Repo) bool { return checkout.Root == w.worktree().Path }

// fileFor names a file of the task's that belongs to its own folder, or else to its check worktree.
func (w Workspace) fileFor(checkout worktree.Repo, name string) string {
	if !w.isOwn(checkout) {
		name = "check-" + name
	}
	return w.store.File(w.Task().ID, name)
}

func (w Workspace) setupNote(checkout worktree.Repo, p project.Project) (note setupNote) {
	data, err := os.ReadFile(w.fileFor(checkout, "setup.json"))
	if wt := w.worktree(); err != nil && w.isOwn(checkout) && wt.HasSetup && wt.Folder.Made() {
		// The first release wrote no note.
		return setupNote{Command: p.Setup, NeedsTeardown: true, Port: w.Task().Port}
	}
	_ = json.Unmarshal(data, &note) // a damaged note has setup run again
	return note
}

func (w Workspace) saveSetupNote(checkout worktree.Repo, note setupNote) error {
	return atomicwriter.WriteFile(w.fileFor(checkout, "setup.json"), text.JSON(note), 0o600)
}

// setupStep returns a step that runs at a checkout's root. Once a confined agent has had the files, the step is
// confined too, since it may run scripts that the agent wrote.
func (w Workspace) setupStep(label, line string, checkout worktree.Repo) shellStep {
	var writable []string
	if limits := w.writable(checkout); limits != nil && w.worktree().BaseFinal {
		writable = slices.Concat(limits, checkout.WritablePaths())
	}
	return shellStep{label, line, checkout, checkout.Root, writable}
}

// runSetup runs the checkout hook, if one is given, and then setup. It keeps the note true at each step.
func (w Workspace) runSetup(
	ctx context.Context, checkout worktree.Repo, p project.Project, hook worktree.CheckoutHook, note setupNote,
) error {
	note.Command = ""
	if p.Setup != "" || hook.Exists() {
		note.NeedsTeardown, note.Port, note.OthersWritable = true, w.Task().Port, w.others.writable
	}
	if err := w.saveSetupNote(checkout, note); err != nil {
		return err
	}
	if err := w.runCheckoutHook(ctx, checkout, hook); err != nil || p.Setup == "" {
		return err
	}
	ran, err := w.shell(ctx, w.setupStep("Setup", p.Setup, checkout))
	if err != nil {
		return err
	}
	if !ran.Passed {
		return &SetupError{ran}
	}
	note.Command = p.Setup
	return w.saveSetupNote(checkout, note)
}

func (w Workspace) runCheckoutHook(ctx context.Context, checkout worktree.Repo, hook worktree.CheckoutHook) error {
	if !hook.Exists() {
		return nil
	}
	line, err := hook.Command(ctx, checkout)
	if err != nil {
		return err
	}
	ran, err := w.shell(ctx, w.setupStep("Hook", line, checkout))
	if err == nil && !ran.Passed {
		w.Warn(strings.TrimSpace("the post-checkout hook failed in the new worktree\n" + text.Tail(ran.OutputTail, 500)))
	}
	return err
}

// A SetupError is a setup command that failed.
type SetupError struct{ Ran *task.Verify }

func (e *SetupError) Error() string {
	return fmt.Sprintf("the setup command of %s failed: %s\n%s",
		project.ConfigName, text.Line(e.Ran.Command, 200), text.Tail(e.Ran.OutputTail, 2000))
}

// tearDown undoes what setup did outside a checkout that is about to be removed. A failure only warns.
func (w Workspace) tearDown(ctx context.Context, checkout worktree.Repo) {
	defer func() { _ = worktree.RemoveAll(w.fileFor(checkout, standInsName)) }()
	p, loadErr := w.project()
	note := w.setupNote(checkout, p)
	if note.NeedsTeardown {
		w.others.writable = note.OthersWritable
		if err := cmp.Or(loadErr, w.runTeardown(ctx, checkout, p, note.Port)); err != nil {
			w.Warn("teardown: " + err.Error())
		}
	}
	if note.NeedsTeardown || note.Includes != nil {
		// Emptying the file works on a full disk too.
		_ = os.WriteFile(w.fileFor(checkout, "setup.json"), nil, 0o600)
	}
}

func (w Workspace) runTeardown(ctx context.Context, checkout worktree.Repo, p project.Project, port int) error {
	line, untrusted := p.TrustedTeardown()
	if line == "" {
		return untrusted
	}
	if os.Mkdir(checkout.Root, 0o700) == nil { // something else has deleted the folder
		defer os.RemoveAll(checkout.Root)
	}
	if !w.isOwn(checkout) {
		w.mark = w.checkWorktree().space.mark
	}
	// Setup may have named things after its port.
	line = fmt.Sprintf("COPPICE_PORT=%d; %s", port, line)
	ran, err := w.shell(context.WithoutCancel(ctx), w.setupStep("Teardown", line, checkout))
	if err == nil && !ran.Passed {
		err = errors.New(strings.TrimSpace("the command failed, so what setup made may be left\n" + text.Tail(ran.OutputTail, 500)))
	}
	return errors.Join(untrusted, err)
}
