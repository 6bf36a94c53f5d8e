//go:build unix

package checkline

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var failing = []string{
	"false", "false | tail", "false; true", "false\ntrue", "(false; true); true", "false && true; true",
	"true && false && true\necho done", "! true; true", "{ false && true; }; true", "false || false && true; true",
	"for f in a b; do test $f = b && true; done", "f() { false && true; true; }; f", "x=$(false; true)",
	`echo "$(false)"`, "export X=`false`; true", `test -z "$(no-such-formatter -l .)"`, "cat <(false)",
	`test -z "$(sh -c 'exit 2' | grep -v vendor)"`, "for f in $(false); do true; done", "false & true & wait",
	"! sh -c 'echo FAIL; exit 1' | grep FAIL", "if sh -c 'echo FAIL; exit 1' | grep -q FAIL; then exit 1; fi",
	"sh -c 'echo FAIL; exit 1' | grep FAIL && exit 1 || true", "sh -c 'seq 99999; exit 1' | head -1",
	"false | tail || exit 1", "if false | tail; then true; else exit 1; fi", "yes | false", "echo a | grep -q b",
	"cat <<EOF && false && true\ntext\nEOF\ntrue", "[[ a = b ]]; true", "if true; then (", "cat <<EOF\n$(false)\nEOF",
	"! echo a | grep a | grep a", "false |& tail", "time false | tail",
	`test -z "$(false)" || exit 1`, `if [ -n "$(false)" ]; then exit 1; fi`, `[[ -z $(false) ]] || exit 1`,
}

var passing = []string{
	"true", "true | tail; true", "false || true; true", "! false; true", "if false; then exit 1; fi; true",
	"false && exit 1 || true; true", "yes | head -1", "seq 999999 | head -1", "seq 999999 | grep -q 1",
	"tr -dc a </dev/urandom | head -c 1", `test -z "$(echo a | grep b)"`, "! echo a | grep b | grep c",
	"x=$(false) || true", `echo "$(false || true)"`, "set +e; false && true; false; true", "true & true & wait",
	"sleep 99 & kill $!; wait", "f() { false && true; }; if f; then exit 1; fi", "while false; do true; done; true",
	"cat <<EOF | grep -q 'a  b' && true # comment\na  b\nEOF\ntrue", "false | tail || true", "# nothing",
	`test "$(seq 99999 | head -1)" = 1`, "echo a | while read x; do test $x = a; done", `test "$(echo a; echo b)" = "a
b"`, `test "$(</dev/null)" = ""`, "case a in a) true && true;; esac; true", "! seq 99999 | grep -q x",
	"test \"$(cat <<EOF\na\nEOF\n)\" = a", "sh -c 'false; true'", "true && exec true",
	"set +e; x=$(false); true", "echo $(false) || true",
}

func passes(t *testing.T, line string) (bool, string) {
	t.Helper()
	argv := Argv(line)
	output, err := exec.CommandContext(t.Context(), argv[0], argv[1:]...).CombinedOutput()
	return err == nil, string(output)
}

func TestAFailureAnywhereFailsTheCheck(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("bash is not installed")
	}
	startup := filepath.Join(t.TempDir(), "startup")
	if err := os.WriteFile(startup, []byte("exit 0\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("BASH_ENV", startup)
	for _, line := range slices.Concat(failing, passing) {
		if passed, output := passes(t, line); passed != slices.Contains(passing, line) {
			t.Errorf("%q: passed %t\n%.300s\n%s", line, passed, output, script(line))
		}
	}
}

func TestWithoutBashNoPipePassesUnjudged(t *testing.T) {
	sh, err := exec.LookPath("sh")
	dir := t.TempDir()
	if err != nil || os.Symlink(sh, filepath.Join(dir, "sh")) != nil {
		t.Fatal("cannot link sh", err)
	}
	t.Setenv("PATH", dir)
	for line, want := range map[string]bool{
		"true && true; true": true, "false | true": false, "false && true; true": false, "echo $(false)": false,
	} {
		if passed, output := passes(t, line); passed != want {
			t.Errorf("%q: passed %t: %s", line, passed, output)
		}
	}
}

func TestScriptsThatACheckRuns(t *testing.T) {
	repo := fstest.MapFS{
		"Makefile":         {Data: []byte("test: main.c\n\t@./ci/unit --all\n\tcc main.c\n")},
		"web/package.json": {Data: []byte(`{"scripts": {"test": "node run.js && eslint app.js"}}`)},
	}
	files := strings.Split("Makefile,check.sh,ci/my check.sh,ci/unit,main.c,web/app.js,web/package.json,web/run.js", ",")
	absent := func(file string) bool { return !slices.Contains(files, file) }
	for _, c := range []struct{ dir, line, want string }{
		{"", "sh -e check.sh main.c", "check.sh"},
		{"", "CI=1 timeout 5m ./check.sh | tail", "check.sh"},
		{"", `bash -c 'ci/unit && . ./check.sh'`, "check.sh,ci/unit"},
		{"", `sh "ci/my check.sh"`, "ci/my check.sh"},
		{"web", `../check.sh; "$COPPICE_WORKTREE/ci/unit"`, "check.sh,ci/unit"},
		{"", "make test", "Makefile,ci/unit"},
		{"web", "make -C .. test", "Makefile,ci/unit"},
		{"", "cd web && npm test", "web/package.json,web/run.js"},
		{"", "test -e check.sh && grep make main.c", ""},
	} {
		found := slices.DeleteFunc(Scripts(repo, c.dir, c.line), absent)
		if got := strings.Join(found, ","); got != c.want {
			t.Errorf("%q in %q: got %q, want %q", c.line, c.dir, got, c.want)
		}
	}
}
