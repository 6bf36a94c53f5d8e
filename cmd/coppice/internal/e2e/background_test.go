//go:build unix

package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

type ownProcess struct {
	pid        int
	role, task string
}

// processes returns what this world has started: those with its scratch HOME. It finds them only on Linux.
func (w *world) processes() (own []ownProcess) {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		environ, _ := os.ReadFile(dir + "/environ")
		env := strings.Split(string(environ), "\x00")
		if !slices.Contains(env, "HOME="+w.dir) {
			continue
		}
		cmdline, _ := os.ReadFile(dir + "/cmdline")
		argv := append(strings.Split(string(cmdline), "\x00"), "", "")
		p := ownProcess{role: strings.Join(argv[:2], " ")}
		p.pid, _ = strconv.Atoi(filepath.Base(dir))
		status, _ := os.ReadFile(dir + "/status")
		_, parent, _ := strings.Cut(string(status), "PPid:")
		// Until it has started its program, a child looks just like its parent.
		if forked, _ := os.ReadFile("/proc/" + strings.Fields(parent + " 0")[0] + "/cmdline"); bytes.Equal(forked, cmdline) {
			p.role = "fork"
		} else if argv[1] == "_supervise" {
			p.role, p.task = "supervisor", argv[2]
		} else if _, after, found := bytes.Cut(environ, []byte("COPPICE_TASK_ID=")); found && argv[0] == "sh" {
			p.role, p.task = "agent", string(after[:len("task_00000000")])
		}
		own = append(own, p)
	}
	return own
}

// awaitRest waits until nothing is left but servers. A supervisor, a merge or the pool's worker may still tidy up
// after a reply, so call it before walking, copying or deleting the state folder. It does not wait for the sweep with
// which a server starts.
func (w *world) awaitRest() {
	w.t.Helper()
	eventually(w.t, "only servers are left", func() bool {
		return !slices.ContainsFunc(w.processes(), func(p ownProcess) bool { return !strings.HasSuffix(p.role, " serve") })
	})
}

// awaitGit waits until the git of a killed merge has let go of its locks. find fails if git deletes a folder meanwhile.
func (w *world) awaitGit() {
	w.t.Helper()
	eventually(w.t, "git has let go", func() bool { return run(w.command("find", ".git", "-name", "*.lock")) == output{} })
}
