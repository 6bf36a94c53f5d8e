//go:build unix

package e2e

import (
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/forgemock"
	"github.com/coppice/coppice/runner/task"
)

func TestDoctorChecksTheForgeOfARemote(t *testing.T) {
	for program, start := range map[string]func(testing.TB, string) *forgemock.Mock{
		"gh": forgemock.GitHub, "glab": forgemock.GitLab,
	} {
		t.Run(program, func(t *testing.T) {
			clis := forgemock.CLIs(t)
			w := newWorld(t)
			mock := start(t, w.path("../remote.git"))
			withoutCLI := w.with(mock.Env()...)
			w = withoutCLI.with("PATH=" + bin + ":" + clis)
			forges := func(w *world) (found []string) {
				for _, c := range cli[task.Health](w, "doctor").Checks {
					if strings.HasPrefix(c.Name, "forge ") {
						found = append(found, string(c.Status)+": "+c.Detail+c.Fix)
					}
				}
				return found
			}

			w.sh("git remote add elsewhere https://git.example.invalid/a/b.git")
			same(t, "with no remote on a forge", lines(forges(w)), "")

			w.sh("git remote add origin " + mock.URL() + "; git remote add fork " + mock.ForkURL("fork.git") +
				"; git config url.../remote.git.insteadOf " + mock.URL())
			same(t, "two remotes on one host", lines(forges(w)), "ok: signed in")
			contains(t, "with no program", lines(forges(withoutCLI)), "warning: "+program+" is not installed")

			mock.SignOut(true)
			contains(t, "signed out", lines(forges(w)), "warning: "+program+" is not signed in", program+" auth login")
			same(t, "the exit status", w.coppice("doctor").code, 0)
		})
	}
}
