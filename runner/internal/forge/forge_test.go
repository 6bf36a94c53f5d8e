//go:build unix

package forge

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/coppice/coppice/runner/forgemock"
)

// A site is a mock forge, a clone, and bare repositories for the target and a fork. All have main and work.
type site struct {
	*testing.T
	mock    *forgemock.Mock
	forge   Forge
	program program
	dir     string
}

// isolate leaves the process with a scratch HOME and these variables alone, until the test ends.
func isolate(t *testing.T, env ...string) (home string) {
	home = t.TempDir()
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		t.Setenv(name, "")
		_ = os.Unsetenv(name)
	}
	t.Setenv("HOME", home)
	setenv(t, env)
	return home
}

func setenv(t *testing.T, env []string) {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}

func onBothForges(t *testing.T, test func(*site)) {
	clis := forgemock.CLIs(t)
	git, err := exec.LookPath("git")
	must(t, err)
	for p, start := range map[program]func(testing.TB, string) *forgemock.Mock{
		gh: forgemock.GitHub, glab: forgemock.GitLab,
	} {
		t.Run(string(p), func(t *testing.T) {
			s := &site{T: t, program: p, dir: isolate(t, "PATH="+clis+":"+filepath.Dir(git), "GIT_CONFIG_NOSYSTEM=1")}
			s.mock = start(t, filepath.Join(s.dir, "target.git"))
			setenv(t, s.mock.Env())
			// The clone's remote is on another host, which glab must not prefer.
			s.sh(`git config --global user.name T; git config --global user.email t@example.com
				git init -qb main; git remote add origin https://gitlab.com/other/project.git
				echo 1 >a; git add a; git commit -qm one; git checkout -qb work; echo 2 >a; git commit -qam two
				git clone -q --bare . target.git; git clone -q --bare . fork.git`)
			s.forge = s.from(s.mock.URL())
			test(s)
		})
	}
}

func (s *site) sh(script string) string {
	s.Helper()
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir = s.dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (s *site) from(pushURL string) Forge {
	f, err := For(s.dir, s.mock.URL(), pushURL)
	must(s.T, err)
	return f
}

func (s *site) push() (head string) {
	return s.sh("git commit -q --allow-empty -m more; git push -q target.git work; git rev-parse HEAD")
}

var work = NewRequest{Branch: "work", Target: "main", Title: "Change a", Body: "Why"}

func (s *site) open(f Forge) *Request {
	s.Helper()
	r, err := f.Open(s.Context(), work)
	must(s.T, err)
	return r
}

func (s *site) find(f Forge) *Request {
	s.Helper()
	r, err := f.Find(s.Context(), "work")
	must(s.T, err)
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// fails checks an error's words and whether it may be retried, and returns how long it says to wait.
func fails(t *testing.T, err error, words string, retry bool) time.Duration {
	t.Helper()
	again := &RetryError{}
	if err == nil || !strings.Contains(err.Error(), words) || errors.As(err, &again) != retry {
		t.Errorf("got %T %v, want %q with retry %v", err, err, words, retry)
	}
	return again.After
}

func TestARequestIsOpenedEditedAndMerged(t *testing.T) {
	onBothForges(t, func(s *site) {
		ctx := s.Context()
		must(s.T, s.forge.Check(ctx))
		same(s.T, "before it is opened", s.find(s.forge), nil)
		const body = "/merge\n/close\n\"é\" {owner} :id @file\n/usr/bin"
		r, err := s.forge.Open(ctx, NewRequest{Branch: "work", Target: "main", Title: "First", Body: body, Draft: true})
		must(s.T, err)
		want := Request{
			Number: 1, URL: r.URL, State: Open, Draft: true, Target: "main", Title: "First", Body: body,
			Head: s.sh("git rev-parse work"),
		}
		same(s.T, "opened", *r, want)

		must(s.T, s.forge.Edit(ctx, 1, "Second", "", nil))
		want.Title, want.Head = "Second", s.push()
		same(s.T, "with a new title and head", *s.find(s.forge), want)
		for _, draft := range []bool{false, true} {
			must(s.T, s.forge.Edit(ctx, 1, "", "New", &draft))
			want.Body, want.Draft = "New", draft
			same(s.T, "with a new body", *s.find(s.forge), want)
		}

		base := s.sh("git checkout -q main; echo 3 >a; git commit -qam three; git push -q target.git main; git rev-parse @")
		same(s.T, "conflicts", s.find(s.forge).Conflicts, true)
		s.mock.MarkMerged(1, base)
		r, err = s.forge.Get(ctx, 1)
		must(s.T, err)
		want.State, want.MergeCommit = Merged, base
		same(s.T, "merged", *r, want)
	})
}

func TestFindTellsForksApartAndPrefersTheOpenRequest(t *testing.T) {
	onBothForges(t, func(s *site) {
		fork := s.from(s.mock.ForkURL(filepath.Join(s.dir, "fork.git")))
		s.open(fork)
		same(s.T, "from a fork", s.mock.Requests()[0].FromFork, true)
		same(s.T, "the same branch name in the target", s.find(s.forge), nil)
		for range 3 {
			s.mock.Close(s.open(s.forge).Number)
		}
		latest := s.find(s.forge)
		same(s.T, "the latest", fmt.Sprintf("%d %s %q", latest.Number, latest.State, latest.MergeCommit), `4 closed ""`)
		same(s.T, "the fork's", s.find(fork).Number, 1)

		s.mock.SetCheck(1, "test", "failed", "in the fork")
		checks, err := fork.Checks(s.Context(), *s.find(fork))
		must(s.T, err)
		log, err := fork.LogTail(s.Context(), checks[0])
		must(s.T, err)
		same(s.T, "the log", log, "in the fork")
	})
}

func TestAForksContributorCanTellWhichReviewersCanWrite(t *testing.T) {
	onBothForges(t, func(s *site) {
		fork := s.from(s.mock.ForkURL(filepath.Join(s.dir, "fork.git")))
		s.open(fork)
		for _, canWrite := range []bool{false, false, false, true} {
			s.mock.Comment(1, forgemock.Comment{Body: "text", CanWrite: canWrite, Path: "a", Line: 1})
		}
		remarks, err := fork.Remarks(s.Context(), 1)
		must(s.T, err)
		same(s.T, "write access", []bool{remarks[0].CanWrite, remarks[3].CanWrite}, []bool{false, true})
	})
}

func TestRemarksAreUnresolvedCommentsFromEveryPage(t *testing.T) {
	onBothForges(t, func(s *site) {
		first := s.open(s.forge).Head
		for _, c := range []forgemock.Comment{
			{Body: "plain"},
			{Body: "range", CanWrite: true, Path: "a", Line: 2, EndLine: 4},
			{Body: "reply", Author: "reporter", Reply: true},
			{Body: "removed", CanWrite: true, Path: "a", Line: 1, OldSide: true},
			{Body: "pending", Path: "a", Line: 1, Review: "PENDING"},
			{Body: "resolved", Path: "a", Line: 1, Resolved: true},
			{Body: "resolved reply", Reply: true},
			{Body: "approved", Review: "APPROVED"},
			{Body: "changes", CanWrite: true, Review: "CHANGES_REQUESTED"},
		} {
			s.mock.Comment(1, c)
		}
		second := s.push()
		s.mock.Comment(1, forgemock.Comment{Body: "file", Path: "a"})
		remarks, err := s.forge.Remarks(s.Context(), 1)
		must(s.T, err)
		ids := map[string]bool{}
		for i := range remarks {
			ids[remarks[i].ID], remarks[i].ID = true, ""
		}
		same(s.T, "distinct ids", len(ids), len(remarks))
		same(s.T, "remarks", remarks, []Remark{
			{Body: "plain", Author: "stranger"},
			{Body: "range", Author: "reviewer", CanWrite: true, Path: "a", Line: 2, EndLine: 4, Commit: first},
			{Body: "reply", Author: "reporter", Path: "a", Line: 2, EndLine: 4, Commit: first},
			{Body: "removed", Author: "reviewer", CanWrite: true, Path: "a", Line: 1, EndLine: 1, OldSide: true, Commit: first},
			{Body: "changes", Author: "reviewer", CanWrite: true, Commit: map[program]string{gh: first}[s.program]},
			{Body: "file", Author: "stranger", Path: "a", Commit: second},
		})

		s.mock.DropNextReply(map[program]string{gh: "/permission", glab: "/members"}[s.program])
		_, err = s.forge.Remarks(s.Context(), 1)
		fails(s.T, err, "connection", true)
	})
}

func TestChecksAreThoseOfTheHead(t *testing.T) {
	onBothForges(t, func(s *site) {
		r := s.open(s.forge)
		s.mock.SetCheck(1, "test", "pending", "")
		s.mock.SetCheck(1, "test", "failed", strings.Repeat("é", 3<<20)+"\x1b[31mFAIL\x1b[0m\r\n")
		s.mock.SetCheck(1, "expired", "failed", "")
		s.mock.SetCheck(1, "lint", "passed", "")
		s.mock.SetCheck(1, "slow", "pending", "")
		s.mock.SetCheck(1, "docs", "skipped", "")
		s.mock.SetStatus(1, "outside", "failed")
		checks, err := s.forge.Checks(s.Context(), *r)
		must(s.T, err)
		states, logs := map[string]CheckState{}, map[string]string{}
		for _, c := range checks {
			if states[c.Name] = c.State; c.State == Failed {
				logs[c.Name], err = s.forge.LogTail(s.Context(), c)
				must(s.T, err)
			}
		}
		same(s.T, "states", states, map[string]CheckState{
			"test": Failed, "expired": Failed, "lint": Passed, "slow": Pending, "docs": Skipped, "outside": Failed,
		})
		same(s.T, "logs", logs, map[string]string{"test": strings.Repeat("é", 2997) + "FAIL\n", "expired": "", "outside": ""})

		s.push()
		checks, err = s.forge.Checks(s.Context(), *s.find(s.forge))
		must(s.T, err)
		same(s.T, "after a push", checks, nil)
	})
}

func TestEachFailureSaysWhatToDo(t *testing.T) {
	onBothForges(t, func(s *site) {
		ctx := s.Context()
		s.mock.SignOut(true)
		fails(s.T, s.forge.Check(ctx), "run `"+string(s.program)+" auth login --hostname ", false)
		s.mock.SignOut(false)

		s.mock.RateLimit(1, 7*time.Second)
		same(s.T, "the wait", fails(s.T, s.forge.Check(ctx), "was reached; try again in 7s", true), 7*time.Second)

		s.mock.DropNextReply(map[program]string{gh: "POST /pulls", glab: "POST /merge_requests"}[s.program])
		_, err := s.forge.Open(ctx, work)
		fails(s.T, err, "check the network", true)
		same(s.T, "the request whose reply was lost", s.find(s.forge).Number, 1)
		_, err = s.forge.Open(ctx, work)
		fails(s.T, err, "request already exists for", false)

		fails(s.T, s.forge.Edit(ctx, 1, "", strings.Repeat("x", 1<<20+1), nil), "is too long", false)
		_, err = s.forge.Get(ctx, 9)
		fails(s.T, err, "(Not Found); check the remote's URL", false)
		if s.program == gh {
			s.mock.Close(1)
			fails(s.T, s.forge.Edit(ctx, 1, "", "", new(true)), "refused the call (The pull request is closed)", false)
		}

		s.Setenv("GH_TOKEN", "")
		s.Setenv("GITLAB_TOKEN", "")
		fails(s.T, s.forge.Check(ctx), "is not signed in", false)
		s.Setenv("PATH", s.dir)
		fails(s.T, s.forge.Check(ctx), string(s.program)+" is not installed; install it", false)
	})
}
