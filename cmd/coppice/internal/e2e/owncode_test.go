//go:build unix

package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// asks returns what one of the machine's tools prints, and skips the test if it cannot say.
func asks(t *testing.T, tool string, arguments ...string) string {
	t.Helper()
	out, err := exec.Command(tool, arguments...).Output()
	if err != nil {
		t.Skipf("%s: %v", tool, err)
	}
	return strings.TrimSpace(string(out))
}

func TestVariablesAndProgramsLeadToTheWorktree(t *testing.T) {
	w := newWorld(t)
	w.sh(`mkdir bin build .tools ../links; for p in bin/tool bin/linked build/built .tools/other; do echo 'echo theirs' >$p; chmod +x $p; done
		ln -s $PWD/bin/linked ../links/global; touch key.log; echo .tools >>.gitignore; git add -A; git commit -qm tools
		mkdir ../.cargo; printf '[build]\ntarget-dir = "shared"\n' >../.cargo/config.toml`)
	c := w.with(strings.Fields(strings.ReplaceAll(
		"PATH=@/bin:@/build:@/.tools:@/../links:"+bin+" NODE_PATH=@/src:/x KEY=@/key.log CARGO_TARGET_DIR=@/../target", "@", w.repo))...).serve()
	r := c.work(`echo 'echo mine' | tee bin/tool >bin/linked; tool; global; other; command -v built || echo $NODE_PATH $KEY
		for d in $CARGO_TARGET_DIR $CARGO_BUILD_TARGET_DIR; do mkdir $d; done`)
	same(t, "what ran", strings.Fields(r.Response), []string{"mine", "mine", "theirs", r.Worktree.Path + "/src:/x", w.repo + "/key.log"})
	w.hook(".git/hooks/pre-commit", `test "$(tool)" = mine`)
	c.land(r.TaskID, args{"verify": `test "$(tool)$(` + w.repo + `/bin/tool)" = minemine && mkdir $CARGO_TARGET_DIR $CARGO_BUILD_TARGET_DIR`})
	w.awaitRest()
	same(t, "build folders that are left", w.sh("cd ..; find . -name target -o -name shared -o -name '*stand-ins'"), "")
}

func TestASparesFilesAreNewerThanWhatWasBuiltElsewhere(t *testing.T) {
	w := newWorld(t)
	w.write(".coppice.toml", `cache = ["build"]`)
	w.sh("coppice warm 3")
	c := w.serve()
	c.discard(c.work("mkdir build; touch build/out ~/shared").TaskID)
	r := c.work("test src/a.txt -nt build/out; touch new")
	c.land(r.TaskID, args{"verify": "test src/a.txt -nt ~/shared && git diff-files --quiet"})
}

func TestAnEditableInstallRunsTheTasksCode(t *testing.T) {
	takesLong(t)
	python := asks(t, "python3", "-c", "import sys, venv; print(sys.executable)")
	for _, venv := range []string{"../venv", ".venv", "included"} {
		t.Run(venv, func(t *testing.T) {
			w := newWorld(t)
			w = w.with("COPPICE_HOME=" + w.dir + "/my state")
			dir := w.path(venv)
			w.write("../finder.py", `import importlib.util as util, sys
MAPPING = {'flat': '`+w.repo+`/flat.py'}
class Finder:
    def find_spec(name, *_):
        return util.spec_from_file_location(name, MAPPING[name]) if name in MAPPING else None
sys.meta_path.append(Finder)
`)
			w.sh(python + " -m venv --without-pip " + dir + "; site=$(echo " + dir + `/lib/*/site-packages)
				echo $PWD/src >$site/app.pth; echo 'import __editable___finder' >$site/flat.pth; mv ../finder.py $site/__editable___finder.py
				mkdir src/app.egg-info; echo 'Name: app' >src/app.egg-info/PKG-INFO
				echo 'from importlib import metadata; metadata.distribution("app")' >$site/library.py
				 echo 'V = 1' | tee src/app.py >flat.py
				printf '#!` + dir + `/bin/python\nimport app, flat, library\nprint(app.V, flat.V)\n' >` + dir + `/bin/show; chmod +x ` + dir + `/bin/show
				printf '.venv\nincluded\n__pycache__\n*.egg-info\n' >>.gitignore; git add -A; git commit -qm python`)
			if venv == "included" {
				w.write(".worktreeinclude", "included\n*.egg-info\n")
			}
			c := w.with("VIRTUAL_ENV="+dir, "PATH="+dir+"/bin:"+bin).serve()
			r := c.work(`echo 'V = 22' | tee src/app.py >flat.py; show; PYTHONPATH= show
				$COPPICE_CHECKOUT/` + venv + `/bin/show; . "$VIRTUAL_ENV/bin/activate"; PYTHONPATH= show
				touch "$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/installed.py"; python -c 'import installed'`)
			same(t, "what ran", r.Response, "22 22\n22 22\n22 22\n22 22")
			same(t, "the user's environment", w.sh(dir+"/bin/show; find "+dir+" -name installed.py"), "1 1")
			c.land(r.TaskID, args{"verify": `test "$(show)" = '22 22'`})
		})
	}
}

func TestCargoDoesNotPassOnASiblingsBuild(t *testing.T) {
	takesLong(t)
	tools := filepath.Join(asks(t, "rustc", "--print", "sysroot"), "bin")
	asks(t, filepath.Join(tools, "cargo"), "--version")
	w := newWorld(t)
	w.write("Cargo.toml", "[package]\nname = 'a'\nversion = '0.1.0'\nedition = '2021'\n")
	w.sh(`: >src/lib.rs; echo 'fn main() {}' >src/main.rs; echo Cargo.lock >>.gitignore; git add -A; git commit -qm rust; coppice warm 3`)
	c := w.with("PATH="+bin+":"+tools, "CARGO_TARGET_DIR="+w.dir+"/target").serve()
	const check = "cargo check --offline"
	c.work("echo 'pub fn new() {}' >src/lib.rs; " + check)
	refused := c.merge(c.work("echo 'fn main() { a::new() }' >src/main.rs").TaskID, args{"verify": check})
	same(t, "the refusal", refused.Refused, task.RefusedVerifyFailed)
	contains(t, "the check's output", asJSON(refused.Verify), "cannot find function")
}
