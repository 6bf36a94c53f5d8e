package propose

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/internal/policy"
	"github.com/coppice/coppice/runner/internal/project"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree"
)

// files has each file's content. One whose name starts with "?" is not committed.
type files map[string]string

func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1", "HOME": os.DevNull, "XDG_CONFIG_HOME": os.DevNull,
	} {
		_ = os.Setenv(name, value)
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkoutOf(t *testing.T, content files) worktree.Repo {
	t.Helper()
	root := t.TempDir()
	write := func(uncommitted bool) {
		for name, text := range content {
			if name, marked := strings.CutPrefix(name, "?"); marked == uncommitted {
				mode := os.FileMode(0o644)
				if strings.HasPrefix(text, "#!/bin/sh") {
					mode = 0o755
				}
				must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
				must(t, os.WriteFile(filepath.Join(root, name), []byte(text), mode))
			}
		}
	}
	write(false)
	cmd := exec.Command("sh", "-ec", "git init -q; git add -A; git -c user.name=T -c user.email=t@example.com "+
		"-c maintenance.auto=false commit -q --allow-empty -m first")
	cmd.Dir, cmd.Env = root, worktree.Environ()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	write(true)
	repo, err := worktree.Open(t.Context(), root, t.TempDir())
	must(t, err)
	return repo
}

func draftOf(t *testing.T, content files, cwd string) *draft {
	t.Helper()
	repo := checkoutOf(t, content)
	d, err := newDraft(t.Context(), repo, repo.Abs(cwd))
	must(t, err)
	return d
}

func values(entries []task.InitEntry) string {
	var all []string
	for _, e := range entries {
		all = append(all, e.Value)
	}
	return strings.Join(all, ", ")
}

const (
	tested    = `{"scripts": {"test": "node --test"}}`
	untested  = `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}`
	goModule  = "module a\n"
	goCode    = "package a\n"
	crate     = "[package]\nname = 'a'\n"
	script    = "#!/bin/sh\n"
	inProject = "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction"
)

// A proposal is a repository and its settings. allow and warning are compared only if they are given.
type proposal struct {
	files                                              files
	cwd, setup, verify, allow, cache, include, warning string
}

var proposals = map[string]proposal{
	"nothing": {files: files{"README": ""}},
	"go": {
		files: files{"go.mod": goModule + "require b v1.0.0\n", "a.go": goCode},
		setup: "go mod download", verify: "go test ./...", allow: "go test, go vet, go fmt",
	},
	"go, vendored": {
		files:  files{"go.mod": goModule + "require b v1.0.0\n", "a.go": goCode, "vendor/modules.txt": "", "vendor/b/go.mod": "", "vendor/b/b.go": ""},
		verify: "go test ./...",
	},
	"go, with a module of tools": {
		files:  files{"go.mod": goModule, "a.go": goCode, "tools/go.mod": goModule, "tools/t.go": "//go:build tools\n\n" + goCode},
		verify: "go test ./...",
	},
	"go workspace, ignored": {
		files: files{
			".gitignore": "go.work\n", "go.work": "go 1.22\n\nuse (\n\t./a // first\n\t\"./b c\"\n)\n",
			"a/go.mod": goModule, "a/a.go": goCode, "b c/go.mod": goModule, "b c/a.go": goCode, "d/go.mod": goModule, "d/a.go": goCode,
		},
		verify: "(cd ./a && go test ./...) && (cd './b c' && go test ./...)", include: "/go.work", warning: "does not use the module in d",
	},
	"npm": {
		files: files{"package.json": `{"scripts": {"test": "jest", "lint": "eslint .", "build": "tsc --watch", "deploy": "x"}}`, "package-lock.json": "{}"},
		setup: "npm ci", verify: "npm test", allow: "npm test, npm run lint", warning: "git does not ignore node_modules",
	},
	"npm, lock file not committed": {files: files{"package.json": tested, "?package-lock.json": "{}"}, setup: "npm install --no-save", verify: "npm test"},
	"npm, nothing committed":       {files: files{"?package.json": tested}, setup: "npm install --no-save", verify: "npm test", warning: "first merge: package.json"},
	"npm, placeholder":             {files: files{"package.json": untested}, setup: "npm install --no-save", warning: "tests nothing"},
	"npm, echo and then tests":     {files: files{"package.json": `{"scripts": {"test": "echo go && jest"}}`}, setup: "npm install --no-save", verify: "npm test"},
	"npm, watching": {
		files: files{"package.json": `{"scripts": {"test": "jest --watch", "build": "tsc"}}`},
		setup: "npm install --no-save", verify: "npm run build", warning: "never ends",
	},
	"npm, watching by default": {
		files: files{"package.json": `{"scripts": {"test": "react-scripts test"}}`},
		setup: "npm install --no-save", verify: "npm test -- --watchAll=false",
	},
	"npm, broken": {files: files{"package.json": "{"}, warning: "package.json cannot be read"},
	"npm workspace": {
		files: files{"package.json": `{"workspaces": ["./packages/*"]}`, "package-lock.json": "", "packages/a/package.json": tested, "packages/b/package.json": "{}"},
		setup: "npm ci", verify: "npm test --workspaces --if-present",
	},
	"npm workspace with a placeholder": {
		files: files{"package.json": `{"workspaces": ["*"]}`, "package-lock.json": "", "a/package.json": tested, "b/package.json": untested},
		setup: "npm ci", verify: "(cd ./a && npm test)",
	},
	"pnpm workspace": {
		files: files{
			"package.json": "{}", "pnpm-lock.yaml": "", "pnpm-workspace.yaml": "packages:\n  # ours\n  - 'apps/*'\n  - \"!apps/old\"\nother:\n  - x\n",
			"apps/a/package.json": tested, "apps/old/package.json": untested, "x/package.json": untested,
		},
		setup: "pnpm install --frozen-lockfile", verify: "pnpm --recursive test",
	},
	"packageManager beats a lock file": {
		files: files{"package.json": `{"packageManager": "pnpm@9.1.0+sha512.ab"}`, "package-lock.json": ""},
		setup: "pnpm install --no-lockfile", warning: "package-lock.json is taken to be a leftover",
	},
	"yarn classic workspace": {
		files: files{"package.json": `{"workspaces": {"packages": ["p/*"]}}`, "yarn.lock": "# yarn lockfile v1\n", "p/a/package.json": tested, "p/b/package.json": "{}"},
		setup: "yarn install --frozen-lockfile", verify: "(cd ./p/a && yarn test)",
	},
	"yarn classic, no lock file": {files: files{"package.json": `{"packageManager": "yarn@1.22.22"}`}, setup: "yarn install --pure-lockfile"},
	"yarn berry": {
		files: files{"package.json": tested, "yarn.lock": "# generated\n\n__metadata:\n", ".gitignore": ".yarn/*\n"},
		setup: "yarn install --immutable", verify: "yarn test", cache: ".yarn/cache",
	},
	"yarn berry, cache committed": {
		files: files{"package.json": `{"packageManager": "yarn@4.1.0"}`, "yarn.lock": "", ".yarn/cache/a.zip": "", "?.gitignore": ".yarn\n"},
		setup: "yarn install --immutable",
	},
	"bun": {files: files{"package.json": tested, "bun.lock": ""}, warning: `"bun", for which nothing is proposed`},
	"uv": {
		files: files{"pyproject.toml": "[dependency-groups]\ndev = ['PyTest>=8', 'ruff', {include-group = 'x'}]\n", "uv.lock": ""},
		setup: "uv sync --locked", verify: "uv run pytest", allow: "uv run pytest, uv run ruff check, uv run ruff format",
	},
	"uv workspace, pytest in an extra": {
		files: files{"pyproject.toml": "[project.optional-dependencies]\ntest = ['pytest']\n[tool.uv.workspace]\nmembers = ['a']\n", "a/pyproject.toml": ""},
		setup: "uv sync --all-packages --extra test", verify: "uv run pytest",
	},
	"uv, unittest": {
		files: files{"pyproject.toml": "", "uv.lock": "", "tests/test_a.py": ""},
		setup: "uv sync --locked", verify: "uv run python -m unittest discover -s tests",
	},
	"poetry, optional group": {
		files: files{"pyproject.toml": "[tool.poetry.group.test]\noptional = true\ndependencies = {pytest = '*'}\n", "poetry.lock": ""},
		setup: inProject + " --with test", verify: "poetry run pytest",
	},
	"poetry, no tests": {files: files{"pyproject.toml": "[project]\nname = 'a'\n", "poetry.lock": ""}, setup: inProject, warning: "no tests were found"},
	"other python":     {files: files{"pyproject.toml": "[project]\nname = 'a'\n"}, warning: "no sign of uv or Poetry"},
	"cargo, lock file not committed": {
		files: files{"Cargo.toml": crate, "?Cargo.lock": ""}, setup: "cargo fetch", verify: "cargo test", warning: "Cargo.lock is not committed",
	},
	"cargo workspace": {
		files: files{"Cargo.toml": "[workspace]\n", "Cargo.lock": "", "a/Cargo.toml": crate, ".gitignore": "/target\n"},
		setup: "cargo fetch --locked", verify: "cargo test --workspace", cache: "target",
	},
	"cargo, target not ignored": {files: files{"Cargo.toml": crate}, setup: "cargo fetch", verify: "cargo test", warning: "git does not ignore target"},
	"maven":                     {files: files{"pom.xml": "", "a/pom.xml": ""}, verify: "mvn --batch-mode test", allow: "mvn test, mvn compile"},
	"maven wrapper":             {files: files{"pom.xml": "", "mvnw": script}, verify: "./mvnw --batch-mode test"},
	"gradle wrapper": {
		files:  files{"settings.gradle.kts": "", "app/build.gradle.kts": "", "gradlew": script, ".gitignore": "*.jar\n", "gradle/wrapper/gradle-wrapper.jar": ""},
		verify: "./gradlew --no-daemon check", include: "/gradle/wrapper/gradle-wrapper.jar",
	},
	"gradle wrapper, not executable": {files: files{"build.gradle": "", "gradlew": "#!/usr/bin/env bash\n"}, verify: "bash gradlew --no-daemon check"},
	"gradle wrapper from Windows": {
		files: files{"build.gradle": "", "gradlew": "#!/bin/sh\r\n"}, verify: "gradle --no-daemon check", warning: "Windows line endings",
	},
	"make":                       {files: files{"Makefile": ".PHONY: test\ntest := x\ntest: A = b\ncheck lint: all\n\t./run\ninstall:\n"}, verify: "make check", allow: "make check, make lint"},
	"make, no checks":            {files: files{"Makefile": "deploy:\n\t./up\nall: a.o\n"}, verify: "make all"},
	"make, no checks, beside go": {files: files{"Makefile": "all:\n\tgo build\n", "go.mod": goModule, "a.go": goCode}, verify: "go test ./..."},
	"make runs one of two": {
		files: files{"Makefile": "test: unit\nunit: test\n\t$(GO) test -race \\\n\t./...\n", "go.mod": goModule, "a.go": goCode, "web/package.json": tested},
		setup: "(cd ./web && npm install --no-save)", verify: "(cd ./web && npm test) && make test",
	},
	"samples and deep folders":   {files: files{"examples/a/package.json": tested, ".github/x/package.json": tested, "a/b/c/d/pom.xml": "", "line\nbreak/pom.xml": ""}},
	"a deep folder, asked from":  {files: files{"a/b/c/d/pom.xml": ""}, cwd: "a/b/c/d", verify: "(cd ./a/b/c/d && mvn --batch-mode test)"},
	"a folder that needs quotes": {files: files{`it's "$x"/pom.xml`: ""}, verify: `(cd "./it's \"\$x\"" && mvn --batch-mode test)`},
	"env files": {
		files: files{
			".gitignore": ".env*\n!.env.test\n", ".env": "", ".env.test": "", ".env.production": "", ".env.local/bin/python": "",
			"[id]/pom.xml": "", "[id]/.env": "",
		},
		verify: "(cd './[id]' && mvn --batch-mode test)", include: `/.env, /\[id]/.env`,
	},
}

func TestProposals(t *testing.T) {
	for name, want := range proposals {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			want.check(t, draftOf(t, want.files, want.cwd))
		})
	}
}

func TestFilesSavedOnWindowsGiveTheSameProposals(t *testing.T) {
	for _, name := range []string{"go workspace, ignored", "pnpm workspace", "yarn berry", "uv", "cargo workspace", "make runs one of two"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			want, saved := proposals[name], files{}
			for file, text := range want.files {
				saved[file] = "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
			}
			want.check(t, draftOf(t, saved, want.cwd))
		})
	}
}

// check reads the settings back from the text that would be written.
func (want proposal) check(t *testing.T, d *draft) {
	file := d.configFile(project.File{})
	got, err := project.Decode([]byte(file.Text))
	must(t, err)
	must(t, policy.CheckCommands(got.AllowCommands))
	compared := [][3]string{
		{"setup", got.Setup, want.setup}, {"verify", got.Verify, want.verify},
		{"cache", strings.Join(got.Cache, ", "), want.cache}, {"include", values(d.includeFile(nil).Entries), want.include},
	}
	if want.allow != "" {
		compared = append(compared, [3]string{"allow_commands", strings.Join(got.AllowCommands, ", "), want.allow})
	}
	for _, c := range compared {
		if c[1] != c[2] {
			t.Errorf("%s: got %q, want %q", c[0], c[1], c[2])
		}
	}
	if !strings.Contains(strings.Join(d.warnings, "\n"), want.warning) {
		t.Errorf("no warning says %q: %q", want.warning, d.warnings)
	}
	for _, e := range file.Entries {
		if e.Why == "" || !strings.Contains(file.Text, e.Why) {
			t.Errorf("%s has no reason in:\n%s", e.Value, file.Text)
		}
	}
	rules := policy.Policy{Dir: d.repo.checkout.Root, Root: d.repo.checkout.Root, AllowCommands: got.AllowCommands, Checks: []string{got.Verify}}
	for _, line := range []string{
		"npm publish", "npm run deploy", "pnpm publish", "yarn add x", "cargo publish", "go run x", "uv run python -c x",
		"poetry run sh", "mvn deploy", "./gradlew publish", "make install", "bash -c x",
	} {
		if rules.MayRun(line, "") {
			t.Errorf("the settings allow %q", line)
		}
	}
}

func TestOnlyWhatThePresentSettingsLackIsProposed(t *testing.T) {
	d := draftOf(t, files{"Cargo.toml": crate, ".gitignore": "target\n.env*\n", ".env": "", ".env.local": "", ".env.test": ""}, "")
	file := d.configFile(project.File{Verify: "./ci", AllowCommands: []string{"cargo test", "cargo c"}, Cache: []string{"target"}})
	if got := values(file.Entries); got != "cargo fetch, cargo check, cargo clippy, cargo fmt" {
		t.Errorf("the settings lack %s", got)
	}
	if got, err := project.Decode([]byte(file.Text)); err != nil || !slices.Contains(got.AllowCommands, "cargo c") {
		t.Errorf("the new list drops the user's entries: %q, %v", got.AllowCommands, err)
	}
	if got := values(d.includeFile([]byte("# .env.test\n.env\n!*.local\n")).Entries); got != "/.env.test" {
		t.Errorf("the patterns lack %s", got)
	}
}

func TestTheProjectThatTheUserIsInSurvivesTheLimit(t *testing.T) {
	many := files{}
	for i := range 14 {
		many[fmt.Sprintf("p%02d/pom.xml", i)] = ""
	}
	d := draftOf(t, many, "p13")
	if len(d.projects) != 12 || d.projects[0].Dir != "p13" || !strings.Contains(d.warnings[0], "p11, p12") {
		t.Errorf("%v, %q", d.projects, d.warnings)
	}
}

func TestSetupWouldHelpOnlyWhereSomethingIsNotInstalled(t *testing.T) {
	p := project.Project{Checkout: checkoutOf(t, files{"package.json": tested})}
	for output, want := range map[string]bool{
		"sh: 1: jest: not found\n": true, "bash: line 1: tsc: command not found": true,
		"Error: Cannot find module 'left-pad'": true, "ModuleNotFoundError: No module named 'flask'": true,
		"Error: Cannot find module './typo'": false, "expected 1, got 2": false,
	} {
		if got := SetupWouldHelp(t.Context(), p, &task.Verify{OutputTail: output}); got != want {
			t.Errorf("%q: %t", output, got)
		}
	}
	missing := &task.Verify{OutputTail: "sh: 1: jest: not found"}
	if p.Setup = "npm ci"; SetupWouldHelp(t.Context(), p, missing) {
		t.Error("a project that has a setup")
	}
	if SetupWouldHelp(t.Context(), project.Project{Checkout: checkoutOf(t, files{"pom.xml": ""})}, missing) {
		t.Error("a project that would get no setup")
	}
}
