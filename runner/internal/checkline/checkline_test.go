//go:build unix

package checkline

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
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
	"! echo a | grep a | grep a", "false |& tail", "time false | tail", "time { false; true; } && true",
	`test -z "$(false)" || exit 1`, `if [ -n "$(false)" ]; then exit 1; fi`, `[[ -z $(false) ]] || exit 1`,
	". ./ci.sh", "eval 'false | tail'", ". ./lib.sh; check", ". ./lib.sh; check | tail", "f() { . ./ci.sh; true; }; f",
	"for f in a.sh b.sh; do sh -n $f; done && echo ok", "{ false; true; } && echo ok", "(false; true) || exit 1",
	"f(){ false; true; }; f && true", "f(){ false; true; }; f || true; f && true", "(false; true) || failed=1",
	"f() { (exit 3); true; }; f", "f() { { true; } <missing; true; }; f", "f() { return 1; }; f; true",
	`test -z "$(git grep -n clean)"`, "! git grep clean | grep -v _test", "! git no-such-command | grep x",
	`test -z "$(git ls-files | xargs cat missing)"`, `echo "$(sh -c 'echo FAIL; exit 1')"`, "x=$(git grep TODO)",
	`. ./lib.sh; test -z "$(git grep TODO | cat; git grep clean)"`, "grep -r clean sub && exit 1; true",
	"false && grep -r TODO sub && exit 1; true", "false && exit 0; true",
	`echo 'echo FAIL; exit 1' >test; chmod +x test; echo "$(./test)"`, "trap 'exit $?' EXIT; false",
	"trap 'rm -f x' EXIT; echo $(false)", "echo $(false) || exit 1", "for i in 1 2; do false && break; done; true",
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
	`test -z "$(git grep -n TODO)"`, "! git grep TODO | grep -v _test", `test "$(grep -c TODO b.sh)" = 0`,
	`test -z "$(git ls-files | xargs grep -l TODO)"`, `test -z "$(find . -name '*.go' -exec grep -l TODO {} +)"`,
	`if [ -n "$(git rev-parse -q --verify x)" ]; then exit 1; fi`, "grep -rn TODO sub && exit 1; true",
	"true && grep -r TODO sub && { echo found; exit 1; }; true", "test $(git grep TODO | wc -l) = 0",
	"sleep 99 & p=$!; trap 'kill $p; wait $p' EXIT", "stop() { kill $p; wait $p; true; }; sleep 99 & p=$!; trap stop 0",
	"(false; true) || true", "f(){ false; true; }; f || true; if f; then true; fi", "f() { false; }; ! f",
	"(true; false) || x=1", "set +e; (set -e; false; true); test $? = 1", "set +o pipefail; false | tail",
	`. ./lib.sh; set +e; (exit 3); test $? = 3`, `. ./lib.sh; test -z "$(git grep TODO)"; ! git grep TODO | grep x`,
	`test "$(cd sub; ls)" = a.go`, `test "$(cat <b.sh)$(<b.sh)" = truetrue`, "set -u; diff <(cat b.sh) <(echo true)",
	`test -n "$(base64 </dev/urandom | tr -d a | head -c 8)"`, "false & wait $! || true",
	"echo true >time; chmod +x time; PATH=.; time -p true", `PATH=/nowhere; test "$(printf a)" = a`, "test `echo \\`echo a\\`` = a",
}

func passes(t *testing.T, line string) (bool, string) {
	t.Helper()
	argv := Argv(line)
	output, err := exec.CommandContext(t.Context(), argv[0], argv[1:]...).CombinedOutput()
	return err == nil, string(output)
}

// enterProject moves the test to a small repository, and checks at the end that no temporary file is left.
func enterProject(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("bash is not installed")
	}
	t.Chdir(t.TempDir())
	temp := t.TempDir()
	for name, value := range map[string]string{
		"HOME": t.TempDir(), "TMPDIR": temp, "GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1",
	} {
		t.Setenv(name, value)
	}
	const files = `mkdir sub; echo clean >sub/a.go; echo 'if (' >a.sh; echo true >b.sh; echo 'false | tail -1' >ci.sh
		echo 'check() { false; true; }' >lib.sh; git init -q; git add .`
	if output, err := exec.CommandContext(t.Context(), "sh", "-ec", files).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	t.Cleanup(func() {
		if left, _ := os.ReadDir(temp); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	})
}

func TestAFailureAnywhereFailsTheCheck(t *testing.T) {
	enterProject(t)
	startup := filepath.Join(t.TempDir(), "startup")
	if err := os.WriteFile(startup, []byte("exit 0\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("BASH_ENV", startup)
	for _, line := range slices.Concat(failing, passing) {
		if passed, output := passes(t, line); passed != slices.Contains(passing, line) {
			t.Errorf("%q: passed %t\n%.300s\n%s",
				line, passed, output, strings.Replace(script(line), helpers, "", 1))
		}
	}
}

func TestTheFailedCommandIsNamed(t *testing.T) {
	enterProject(t)
	for line, want := range map[string]string{
		"true; test -f missing; true":           "1: test -f missing",
		"true && sh -c 'exit 3' && true":        "3: sh -c 'exit 3'",
		"(true; false | tail); true":            "1: false | tail",
		`echo "$(sh -c 'exit 2')" >/dev/null`:   "2: sh -c 'exit 2'",
		"! grep -q clean sub/a.go":              "1: ! grep -q clean sub/a.go",
		"true; test -f missing || exit 4":       "4: test -f missing || exit 4",
		". ./lib.sh; test -f missing; true":     "1: test -f missing",
		"true; . ./ci.sh":                       "1: . ./ci.sh",
		"test -f missing & true & wait":         "1: test -f missing",
		"f() { test -f missing; true; }; f &&:": "1: test -f missing",
	} {
		if _, output := passes(t, line); !strings.HasPrefix(output, "failed with status "+want+"\n") {
			t.Errorf("%q: got %q, want %q", line, output, want)
		}
	}
}

func TestNothingPassesThatBashFails(t *testing.T) {
	enterProject(t)
	commands := []string{"true", "true", "true", "true", "false", "(exit 3)", ". ./ci.sh", "eval 'false; true'"}
	forms := []string{
		"A; B", "A && B", "A || B", "{ A; } | { B; }", "! { A; }", "( A )", "{ A; }", "{ A; } && exit 1; B", "x=$( A )",
		"if A; then B; fi", "for i in 1 2; do A; done", "{ fN() { A; }; fN; }", "{ { A; } & wait $!; }",
	}
	random := rand.New(rand.NewPCG(1, 2))
	var draw func(depth int) string
	draw = func(depth int) string {
		if depth == 0 {
			return commands[random.IntN(len(commands))]
		}
		parts := strings.NewReplacer("A", draw(depth-1), "B", draw(random.IntN(depth)), "N", strconv.Itoa(depth))
		return parts.Replace(forms[random.IntN(len(forms))])
	}
	for range 100 {
		line := draw(1 + random.IntN(3))
		if passed, _ := passes(t, line); !passed {
			continue
		}
		if err := exec.CommandContext(t.Context(), "bash", "-eo", "pipefail", "-c", line).Run(); err != nil {
			t.Errorf("%q passed, but bash gives %v", line, err)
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
		"Makefile": {Data: []byte("test: main.c\n\t@./ci/unit --all\n\tcc main.c\n")},
		"web/package.json": {Data: []byte(`{"main": "app.js", "scripts": {"start": "node app.js", "pretest": "../check.sh",
			"test": "npm run unit && eslint app.js", "unit": "node run.js"}}`)},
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
		{"", "cd web && npm test", "check.sh,web/package.json,web/run.js"},
		{"web", "npm t", "check.sh,web/package.json,web/run.js"},
		{"web", `npm run "$SUITE"`, "check.sh,web/app.js,web/package.json,web/run.js"},
		{"web", "yarn unit", "web/package.json,web/run.js"},
		{"", "test -e check.sh && grep make main.c", ""},
	} {
		found := slices.DeleteFunc(Scripts(repo, c.dir, c.line), absent)
		if got := strings.Join(found, ","); got != c.want {
			t.Errorf("%q in %q: got %q, want %q", c.line, c.dir, got, c.want)
		}
	}
}
