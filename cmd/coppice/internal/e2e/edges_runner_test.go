//go:build unix

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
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

func TestAnAgentDoesNotStartWithoutItsPolicy(t *testing.T) {
	w := newWorld(t)
	w.configure("", "[backends.gemini]\nbin = \"true\"")
	c := w.serve()
	first := c.run("true").TaskID
	w.write(w.state+"/records/"+first+"/agent", "a file where the policy's folder goes")
	r := c.run("x", args{"continue_task": first, "backend": "gemini"})
	ended(t, r, task.Error, task.SetupFailed)
	lacks(t, "the transcript", strings.Split(w.read(r.TranscriptFile), `"turn":2`)[1], `"event":"spawn"`)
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
