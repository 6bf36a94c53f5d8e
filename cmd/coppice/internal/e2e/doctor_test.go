//go:build unix

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func troubles(h task.Health) (all string) {
	for _, c := range h.Checks {
		if c.Status != task.LevelOK && c.Name != "confine" && c.Name != "disk" { // those two are the machine's
			all += fmt.Sprintf("%s %s: %s; fix: %s\n", c.Status, c.Name, c.Detail, c.Fix)
		}
	}
	return all
}

func TestDoctorTellsOfEachProblemWithItsFix(t *testing.T) {
	w := newWorld(t, "COPPICE_BACKEND=agy")
	h := *call[task.Health](w.serve(), "health")
	same(t, "a sound installation", troubles(h)+asJSON(h.Backends[0]),
		`{"backend":"agy","default":true,"found":true,"version":"1.5.13","signed_in":true,"quota":"25% of the weekly quota left until Monday","credential":"the Google sign-in"}`)
	same(t, "the quota, where asking would cost tokens", cli[task.Health](w.with("STANDIN=old"), "doctor").Backends[0].Quota, "")

	w.write("../old/git", "#!/bin/sh\necho git version 2.30.0\n")
	w.sh("chmod +x ../old/git")
	for setting, want := range map[string]string{
		"STANDIN=signed-out":                    "error backend agy: found, 1.5.13, signed out, credential: the Google sign-in; fix: ",
		"AGY_BIN=nowhere":                       "error backend agy: not found; fix: ",
		"COPPICE_HOME=" + w.path("src/a.txt/x"): "fix: set COPPICE_HOME",
		"PATH=" + w.dir + "/old:" + bin:         "fix: install git 2.38",
	} {
		contains(t, setting, troubles(cli[task.Health](w.with(setting), "doctor")), want)
		same(t, setting+": the exit status", w.with(setting).coppice("doctor").code, 1)
	}

	id := w.serve().work("touch new", args{"backend": "sh", "name": "forgotten"}).TaskID
	w.sh("touch -t 200101010000 " + w.state + "/records/" + id + "/record.json")
	w.configure("", "[backends.claude]")
	out := w.coppice("doctor")
	same(t, "the exit status with only warnings", out.code, 0)
	contains(t, "doctor", out.stdout, "warning\tworktrees\t1 on disk; unused for a day: "+id, "coppice gc in their repositories", "warning\tbackend claude\tnot found")
}

func TestMetricsCountTasksTokensAndMerges(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.work("@write new x", onAgy).TaskID
	c.work("@write more x", args{"continue_task": id})
	c.land(id)
	c.undo(id)
	c.run("exit 1")
	text := w.coppice("metrics").stdout
	contains(t, "the metrics", text, `coppice_tasks{backend="agy",status="success"} 1`+"\n", `coppice_tasks{backend="sh",status="error"} 1`+"\n",
		`coppice_turns{backend="agy"} 2`+"\n", `coppice_tokens{backend="agy",kind="input"} 180`+"\n",
		`coppice_merges{backend="agy",strategy="squash"} 1`+"\n", `coppice_undos{backend="agy"} 1`+"\n")
	for line := range strings.Lines(text) {
		if !regexp.MustCompile(`^(# (HELP \w+ .+|TYPE \w+ gauge)|\w+\{\w+="[^"]*"(,\w+="[^"]*")*\} [\d.]+)\n$`).MatchString(line) {
			t.Errorf("not Prometheus text: %q", line)
		}
	}
}

func TestDoctorFindsPendingWorkWhoseRepositoryHasMoved(t *testing.T) {
	w := newWorld(t)
	w.serve().work("touch new")
	w.sh("mv ../repo ../moved")
	contains(t, "the report", w.in(w.dir+"/moved").coppice("doctor").stdout, "repositories that have gone", w.repo, "move each back, or clone it again")
}
