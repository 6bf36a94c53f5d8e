//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// withPrograms puts these programs of the machine on PATH, and no others. It skips the test if one is missing.
func (w *world) withPrograms(programs ...string) *world {
	w.t.Helper()
	dir := filepath.Join(w.dir, "programs")
	must(w.t, os.Mkdir(dir, 0o755))
	for _, program := range programs {
		path, err := exec.LookPath(program)
		if err != nil {
			w.t.Skip(err)
		}
		must(w.t, os.Symlink(path, filepath.Join(dir, filepath.Base(program))))
	}
	return w.with("PATH=" + bin + ":" + dir)
}

// landsAfterInit goes from a project with no settings to a checked merge of an edit, and then sees a bad edit refused.
func (w *world) landsAfterInit(check, edit, badEdit string, touched ...task.Path) {
	w.t.Helper()
	out := w.coppice("init", "--write")
	contains(w.t, "what init said", out.stdout, "wrote .coppice.toml", "coppice trust", "commit .coppice.toml")
	same(w.t, "it warns of Cargo's missing lock file, and of nothing else", out.stderr != "", w.has("Cargo.toml"))
	w.sh("coppice trust")
	c := w.serve()
	r := c.work(edit)
	same(w.t, "the work", r.FilesTouched, touched)
	merged := c.land(r.TaskID)
	same(w.t, "the check", []any{merged.Verify.Command, merged.Verify.Passed}, []any{check, true})

	w.sh("git add -A; git commit -qm settings")
	same(w.t, "the refusal", c.merge(c.work(badEdit).TaskID).Refused, task.RefusedVerifyFailed)
	again := cli[task.Init](w, "init")
	same(w.t, "what is left to do", []any{again.NeedsTrust, again.Uncommitted, again.Files[0].Text}, []any{false, []string{}, ""})
}

func TestInitSetsUpAGoProject(t *testing.T) {
	// With a build cache of its own, this test would compile the standard library.
	tool, cache := filepath.Join(asks(t, "go", "env", "GOROOT"), "bin", "go"), asks(t, "go", "env", "GOCACHE")
	w := newWorld(t, "GOCACHE="+cache, "GOPROXY=off", "GOTOOLCHAIN=local").withPrograms(tool)
	w.write("go.mod", "module example.com/a\n\ngo 1.21\n")
	w.write("a.go", "package a\n\nconst N = 1\n")
	w.write("a_test.go", "package a\n\nimport \"testing\"\n\nfunc TestN(t *testing.T) {\n\tif N < 1 {\n\t\tt.Fail()\n\t}\n}\n")
	w.sh("go telemetry off; git add -A; git commit -qm go")
	w.landsAfterInit("go test ./...", "echo 'const M = 2' >>a.go", "echo 'package a; const N = 0' >a.go", "a.go")
}

// withNpmProject has a project in a folder, with a dependency that needs no network.
func (w *world) withNpmProject(dir string) *world {
	w = w.withPrograms("npm", asks(w.t, "node", "-p", "process.execPath")).
		with("npm_config_offline=true", "npm_config_audit=false", "npm_config_update_notifier=false")
	w.write(dir+"/package.json", `{"name": "a", "scripts": {"test": "node test.js"}, "dependencies": {"dep": "file:dep"}}`)
	w.write(dir+"/dep/package.json", `{"name": "dep", "version": "1.0.0"}`)
	w.write(dir+"/dep/index.js", "exports.n = 1\n")
	w.write(dir+"/test.js", "require('assert').ok(require('dep').n > 0)\n")
	w.sh("echo node_modules >>.gitignore; git add -A; git commit -qm npm")
	return w
}

func TestInitSetsUpAnNpmProject(t *testing.T) {
	takesLong(t)
	w := newWorld(t).withNpmProject("web")
	w.sh(`cd web; npm install; echo A=1 >.env; echo "require('fs').statSync('.env')" >>test.js; git add -A; git commit -qm lock`)
	w.landsAfterInit("(cd ./web && npm test)",
		"echo 'exports.n = 2' >web/dep/index.js", "echo 'exports.n = 0' >web/dep/index.js", "web/dep/index.js")
	contains(t, "the settings", w.read(".coppice.toml"), `setup = "(cd ./web && npm ci)"`)
}

func TestInitSetsUpACargoProjectWithNoLockFile(t *testing.T) {
	takesLong(t)
	tools := filepath.Join(asks(t, "rustc", "--print", "sysroot"), "bin")
	w := newWorld(t, "CARGO_NET_OFFLINE=true").withPrograms(tools+"/cargo", tools+"/rustc", tools+"/rustdoc", "cc", "ld")
	w.write("Cargo.toml", "[package]\nname = 'a'\nversion = '0.1.0'\nedition = '2021'\n[lib]\ndoctest = false\n")
	w.write("src/lib.rs", "#[test]\nfn works() {}\n")
	w.sh("echo /target >>.gitignore; git add -A; git commit -qm rust")
	w.landsAfterInit("cargo test", "echo 'pub fn new() {}' >>src/lib.rs; cargo check", "echo 'not Rust' >src/lib.rs; ! cargo check", "src/lib.rs")
	same(t, "a lock file landed", w.has("Cargo.lock"), false)
}

func TestACheckThatLacksItsDependenciesPointsToInit(t *testing.T) {
	w := newWorld(t).withNpmProject(".")
	c := w.serve()
	contains(t, "doctor", w.coppice("doctor").stdout, "warning\tproject\t", "run `coppice init` to see the settings proposed for npm")
	contains(t, "health", troubles(*call[task.Health](c, "health")), "fix: use coppice init in a terminal")

	r := c.run("touch new", args{"worktree": true, "verify": "node test.js"})
	ended(t, r, task.Error, task.VerifyFailed)
	contains(t, "the hint", r.ResumeHint, "use coppice init in a terminal", r.TaskID)
	contains(t, "the refusal", w.coppice("merge", r.TaskID, "--allow-unfinished").stderr, "run `coppice init` to have a setup proposed")

	w.sh("coppice init --write")
	contains(t, "doctor", w.coppice("doctor").stdout, ".coppice.toml is not trusted", "fix\trun `coppice trust` after reading")
	contains(t, "health", w.coppice("doctor", "--json").stdout, "ask the user to run coppice trust")
	w.sh("coppice trust")
	contains(t, "doctor", w.coppice("doctor").stdout, "ok\tproject\t")
	ended(t, c.run("true", args{"continue_task": r.TaskID}), task.Success, task.Completed)
	c.land(r.TaskID)
	same(t, "what is not committed", w.sh("git status --short"), "?? .coppice.toml")
}

func TestInitWritesOnlyWhatIsAskedAndNotThere(t *testing.T) {
	w := newWorld(t)
	before := w.fingerprint()
	contains(t, "with no project", w.coppice("init", "--write").stdout, "found no project", "write .coppice.toml yourself")
	same(t, "the checkout", w.fingerprint(), before)

	w.sh(`printf 'test:\n\ttrue\n' >Makefile; git add -A; git commit -qm make; echo A=1 >.env`)
	contains(t, "the proposal", w.in("src").coppice("init").stdout, `verify = "make test"`, "/.env", "coppice init --write")
	r := w.serve().work("coppice init --write 2>&1 || true")
	contains(t, "in a task", r.Response, "inside a task")
	contains(t, "in a task's folder", w.in(r.Worktree.Path).coppice("init", "--write").stderr, "inside a task")
	same(t, "the checkout", w.sh("git status --short"), "")

	const mine = "\ufeffverify = './ci'\r\n"
	w.write(".coppice.toml", mine)
	w.sh("ln -s ../elsewhere .worktreeinclude")
	out := w.coppice("init", "--write")
	contains(t, "with files there", out.stdout, "kept .coppice.toml as it is", "allow_commands = [", "kept .worktreeinclude as it is", "/.env")
	lacks(t, "with files there", out.stdout, "verify =")
	same(t, "the files", []any{out.code, w.read(".coppice.toml"), w.has("../elsewhere")}, []any{0, mine, false})

	w.write(".coppice.toml", "verfy = 'x'")
	contains(t, "with a mistake", w.coppice("init", "--write").stderr, ".coppice.toml", "verfy")
	contains(t, "doctor", w.coppice("doctor").stdout, "warning\tproject\t", "verfy")
	contains(t, "outside git", w.in(w.dir).coppice("init").stderr, "no git repository", "git init")
	w.sh("git init -q --bare ../bare; git init -q ../new; touch ../new/pom.xml")
	contains(t, "in a bare repository", w.in("../bare").coppice("init").stderr, "no checkout")
	contains(t, "with no commit", w.in("../new").coppice("init", "--write").stderr, "commit these before the first merge: pom.xml")
}

func TestAMergeWithNoCheckSaysSoAndDoctorOffersOne(t *testing.T) {
	w := newWorld(t)
	w.write("Makefile", "test:\n\ttrue\n")
	w.trusted("setup = 'true'")
	contains(t, "doctor", w.coppice("doctor").stdout, "has no verify", "coppice init")
	contains(t, "the merge", w.sh("coppice run --worktree --name a 'touch a' >/dev/null; coppice merge a"), "no check ran")
}
