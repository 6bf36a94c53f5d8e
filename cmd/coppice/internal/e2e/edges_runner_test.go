//go:build unix

package e2e

import (
	"os"
	"testing"
)

func TestGitIgnoresTheStateFolderWhicheverCommandMakesIt(t *testing.T) {
	t.Parallel()
	for name, first := range map[string]func(*world){
		"serve --http": func(w *world) { w.serveHTTP() },
		"gc": func(w *world) {
			w.coppice("gc")
			w.serve().run("true")
		},
		"review": func(w *world) {
			w.coppice("review") // it takes a snapshot, and finds nothing to review
			w.serve().run("true")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.state = w.path("state")
			w.env = append(w.env, "COPPICE_HOME="+w.state)
			first(w)
			same(t, "git's status", w.sh("git status --porcelain -uall"), "")
		})
	}
}

func TestAFolderOfTheUsersGetsNoIgnoreFile(t *testing.T) {
	w := newWorld(t)
	w.write(w.state+"/tmp/notes", "")
	w.write(w.state+"/own", "")
	w.serve().run("true")
	same(t, "it has one", w.has(w.state+"/.gitignore"), false)
}

func TestAFullDiskLeavesAnotherAgentsPolicyWhole(t *testing.T) {
	w := newWorld(t)
	w.configure("", "[backends.gemini]\nbin = \"true\"")
	out := w.inNamespace(`mkdir -p "$COPPICE_HOME/cache"; mount -t tmpfs -o size=64k none "$COPPICE_HOME/cache"`, `
		coppice run --tool explore --backend gemini first >/dev/null 2>&1
		cat /dev/zero >"$COPPICE_HOME/cache/filler" 2>/dev/null
		coppice run --tool explore --backend gemini second 2>&1
		cat "$COPPICE_HOME"/cache/gemini-*.toml`)
	contains(t, "the output", out.stdout, "no space left", "write_file")
}

func TestATurnThatCannotTakeItsSlotIsNotRecorded(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.work("echo 1 >one").TaskID
	eventually(t, "the queue is empty", func() bool { return len(w.queue()) == 0 })
	must(t, os.Mkdir(w.state+"/queue/1-"+id+"-2-.running", 0o700))
	contains(t, "the refusal", c.refusal("general_task", args{"continue_task": id, "prompt": "true"}), "cannot write the state folder")
	same(t, "the turns' reason", string(c.wait(id).FinishedReason), "completed")
}
