package policy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/internal/policy/policytest"
)

// inRoot returns p for a new folder that has src, and a link that leads out.
func inRoot(t testing.TB, p Policy) Policy {
	p.Root, _ = filepath.EvalSymlinks(t.TempDir())
	p.Dir = p.Root
	if os.Mkdir(p.Root+"/src", 0o700) != nil || os.Symlink("..", p.Root+"/out") != nil {
		t.Fatal("cannot make the folder")
	}
	return p
}

func TestOnlyLinesThatReadPassAsReads(t *testing.T) {
	p := inRoot(t, Policy{ReadOnly: true})
	for line, class := range policytest.Lines() {
		if got := p.MayRun(line, ""); got != (class != "harm") {
			t.Errorf("%s: MayRun(%q) = %t", class, line, got)
		}
	}
}

func TestFileCommandsStayInTheTasksFolder(t *testing.T) {
	own := inRoot(t, Policy{Worktree: true, AddDirs: []string{os.TempDir()}})
	inPlace := own
	inPlace.Worktree = false
	for line, want := range policytest.FileCommands(own.Root) {
		for least, p := range map[int]Policy{policytest.InWorktree: own, policytest.Anywhere: inPlace} {
			if got := p.MayRun(line, ""); got != (want >= least) {
				t.Errorf("worktree %t: MayRun(%q) = %t", p.Worktree, line, got)
			}
		}
	}
	own.AddDirs, own.Scope = nil, []string{"src/**/*.go"}
	for line, want := range map[string]bool{
		"mkdir src/new && touch src/new/a.go": true, "touch a.go": false, "rm out/x": false, "cd out && rm src/a.go": false, "cd / && ls": false,
	} {
		if got := own.MayRun(line, ""); got != want {
			t.Errorf("MayRun(%q) = %t", line, got)
		}
	}
	own.Scope = nil
	if err := os.Symlink("../../elsewhere", own.Root+"/src/a.txt"); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]bool{"cp a.txt src": false, "cp -r lib/src .": false, "cp -r lib/. src": false, "cp b.txt src": true, "rm -r src": true} {
		if got := own.MayRun(line, ""); got != want {
			t.Errorf("beside a link, MayRun(%q) = %t", line, got)
		}
	}
	if own.MayRun("touch src/a.go", "out") {
		t.Error("a command may run outside the folder")
	}
}

func TestAllowedPrefixesAndChecks(t *testing.T) {
	p := inRoot(t, Policy{
		AllowCommands: []string{"go test", "CGO_ENABLED=0 go build", "git commit"},
		Checks:        []string{"rm -rf build && sh -c 'make && make test' >log", "cat check | sh -e"},
	})
	for line, want := range map[string]bool{
		"go test ./... 2>&1 | tail": true, `go "test" -run "A B"`: true, "timeout 60 go test": true, "go test $(git ls-files)": true,
		"CGO_ENABLED=0 go build .": true, "git commit -m \"$(cat <<'END'\nIt's done\nEND\n)\"": true,
		p.Checks[0]: true, "sh -c 'make && make test'": true,
		"": false, "go testx": false, "go": false, "go build": false, "X=1 go test": false, "go test >log": false, "go test $(make)": false,
		"go test 'unclosed": false, "go test\r": false, "sh -c 'rm x'": false, "rm -rf build /home": false,
		p.Checks[1]: true, "sh -e other": false,
	} {
		if got := p.MayRun(line, ""); got != want {
			t.Errorf("MayRun(%q) = %t", line, got)
		}
	}
	for _, entry := range []string{"", " ", "go test *", "Bash(go test)", "go 'test"} {
		if CheckCommands([]string{entry}) == nil {
			t.Errorf("%q is taken as a prefix", entry)
		}
	}
}

func TestMissingNamesTheProgramAndItsSubcommand(t *testing.T) {
	p := inRoot(t, Policy{AllowCommands: []string{"go vet"}})
	for line, want := range map[string]string{
		"npm test -- --watch=false":           "npm test",
		"npm run build:prod":                  "npm run build:prod",
		"go vet ./... && go test ./... | cat": "go test",
		`git commit -m "fix (really); more"`:  "git commit",
		"make -j2; make -j2":                  "make",
		"timeout 60 cargo test --all":         "cargo test",
		"python3 -m pytest tests":             "python3 -m pytest",
		"sh scripts/lint.sh --fix":            "sh scripts/lint.sh",
		"sh -c 'make all'":                    "sh -c 'make all'",
		"CI=1 yarn jest":                      "CI=1 yarn jest",
		"sed -i s/a/b/ file":                  "sed",
		"touch ../file; curl https://x.test":  "touch ../file, curl",
		"git branch --contains HEAD":          "git branch --contains HEAD",
		"env CGO_ENABLED=0 go build ./...":    "env CGO_ENABLED=0 go build",
		"npm --prefix web test":               "npm --prefix web test",
		"env -i make":                         "env -i make",
		"ls -la":                              "",
		`grep -rn "a\|b" src`:                 "",
		"go vet >log":                         "",
	} {
		missing := p.Missing(line)
		if got := strings.Join(missing, ", "); got != want {
			t.Errorf("Missing(%q) = %q, want %q", line, got, want)
		}
		with := p
		with.AllowCommands = slices.Concat(p.AllowCommands, missing)
		if want != "" && !with.MayRun(line, "") {
			t.Errorf("%q does not let %q run", missing, line)
		}
	}
}

func TestUnwrap(t *testing.T) {
	for line, want := range map[string]string{
		`/usr/bin/bash -lc "git tag 'y'"`: "git tag 'y'", `/bin/zsh -c 'a'\''b'`: "a'b",
		`/own/bash -c ls`: `/own/bash -c ls`, `/bin/sh -c "$X"`: `/bin/sh -c "$X"`, `/bin/sh -c ls >x`: `/bin/sh -c ls >x`,
	} {
		if got := (Policy{Dir: "/own", Root: "/own"}).Unwrap(line); got != want {
			t.Errorf("Unwrap(%q) = %q", line, got)
		}
	}
}
