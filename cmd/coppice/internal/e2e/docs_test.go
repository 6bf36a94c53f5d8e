//go:build unix

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	commands "github.com/coppice/coppice/cmd/coppice/internal/cli"
)

// manual returns each page by its path.
func manual(t *testing.T) map[string]string {
	files, _ := filepath.Glob("../../../../docs/*.md")
	pages := map[string]string{}
	for _, file := range append(files, "../../../../README.md", "../../../../CHANGELOG.md") {
		text, err := os.ReadFile(file)
		must(t, err)
		pages[file] = string(text)
	}
	return pages
}

var (
	example   = regexp.MustCompile(`(?m)^(?:  |    |    \$ )((?:coppice|cd|git) .*)\n`)
	tomlBlock = regexp.MustCompile("(?s)```toml\n(.*?)```")
	// A step of a walk is a command with its output, or a file that the reader is told to save.
	walkStep = regexp.MustCompile(`(?m)^    \$ (.*)\n((?:\n?    (?:[^$\n]|\$ Run ).*\n)*)` +
		"|[Ss]ave this as `(.+)`:\n\n```\\w*\n((?s:.*?))```")
	// These hold a terminal or a fixed port, or run in tests of their own.
	elsewhere = regexp.MustCompile(`^coppice (ui|web|demo|attach|serve --http|publish .* --(pull-request|feedback|follow))`)
)

// waitingFor is a command that leaves a task waiting for an answer.
func waitingFor(name, prompt string) string {
	return fmt.Sprintf("coppice run --worktree --backend agy --ask --name %s '%s' || test $? = 3", name, prompt)
}

// forExamples has a stand-in behind every agent's name, and whatever the text speaks of.
func (w *world) forExamples(text string) *world {
	w.configure("", "[backends.claude]\ntype = 'agy'\n[backends.codex]\ntype = 'agy'\n[backends.gemini]\ntype = 'agy'")
	w.write("../bin/go", "#!/bin/sh\n")
	w.write("internal/auth/token.go", "package auth\n")
	w.write("src/token.sh", "old\n")
	w.write("plan.toml", tomlBlock.FindStringSubmatch(manual(w.t)["../../../../docs/fleets.md"])[1])
	w.write(".coppice.toml", "verify = 'true'")
	w.sh("chmod +x ../bin/go; cp ../bin/go ../bin/gofmt; git add -A; git commit -qm more; coppice trust")
	for _, need := range [][2]string{
		{"--base main", "git checkout -qb side; echo more >more; git add more; git commit -qm more"},
		{"(cancel|merge|diff|show) --batch", "echo '{\"tasks\":[{\"prompt\":\"touch batched\"}]}' | coppice batch -"},
		{"fix-auth", "coppice run --worktree --name fix-auth 'touch fixed notes.txt; seq 3 >src/token.sh'"},
		{"latest|add-docs", "coppice run --worktree --name add-docs 'touch docs/new src/new'"},
		{"message retries", "coppice run --worktree --name retries --background --exec 'test -e told || { touch told; " + forever + "; }'"},
		{"answer upgrade", waitingFor("upgrade", "@run npm update")},
		{"answer fetch-lib", waitingFor("fetch-lib", "@run curl -O lib")},
		{"answer pick-store", waitingFor("pick-store", "@ask Which database?")},
		{"(rewind|fork) parser", "coppice run --worktree --backend agy --name parser '@write one 1'; coppice run --continue-task parser '@write two 2'"},
		{"comment fix-auth --send", "coppice run --continue-task fix-auth --backend agy Hello"},
		{"publish fix-auth", "git clone -q --bare . ../remote.git; git remote add origin ../remote.git"},
		{"merge api docs tests", "for name in api docs tests; do coppice run --worktree --name $name \"touch $name.txt\"; done"},
		{"undo fix-auth", "coppice merge fix-auth"},
		{"restore fix-auth", "coppice discard fix-auth"},
	} {
		if regexp.MustCompile(need[0]).MatchString(text) {
			w.sh(need[1])
		}
	}
	return w.with("COPPICE_BACKEND=agy", "STANDIN=willing", "PATH="+bin+":"+w.dir+"/bin")
}

func runExamples(t *testing.T, text string) {
	examples := slices.DeleteFunc(example.FindAllStringSubmatch(text, -1), func(e []string) bool { return elsewhere.MatchString(e[1]) })
	if len(examples) == 0 {
		return
	}
	w := newWorld(t).forExamples(fmt.Sprint(examples))
	for _, e := range examples {
		if out := run(w.command("sh", "-c", e[1])); out.code != 0 {
			t.Errorf("%s: %+v", e[1], out)
		}
	}
}

func TestTheManualsCommandsRun(t *testing.T) {
	takesLong(t)
	t.Parallel()
	for file, page := range manual(t) {
		name := filepath.Base(file)
		if name == "tutorial.md" || name == "review.md" { // their walks have tests of their own
			page = walkStep.ReplaceAllString(page, "")
		}
		t.Run(name, func(t *testing.T) { runExamples(t, page) })
	}
}

func TestEveryCommandsHelpHasExamplesThatRun(t *testing.T) {
	takesLong(t)
	t.Parallel()
	// The commands of a group share one world, since none spoils the examples of those after it.
	groups := []string{
		"list watch wait cancel diff path gc metrics",
		"digest brainstorm setup doctor serve trust models agents version completion",
	}
	page, examples := manual(t)["../../../../docs/cli.md"], map[string]string{}
	for _, cmd := range append(commands.Commands().Commands(), commands.Commands()) {
		contains(t, "the examples of "+cmd.Name(), cmd.Example, cmd.CommandPath())
		contains(t, "the manual", page, "`"+cmd.Name())
		name := cmd.Name()
		for _, group := range groups {
			if slices.Contains(strings.Fields(group), cmd.Name()) {
				name = group
			}
		}
		examples[name] += cmd.Example + "\n"
	}
	for name, text := range examples {
		t.Run(name, func(t *testing.T) { runExamples(t, text) })
	}
}

func TestTheManualsConfigsLoadAndItsLinksLead(t *testing.T) {
	w, pages := newWorld(t), manual(t)
	for file, page := range pages {
		if filepath.Base(filepath.Dir(file)) == "docs" {
			contains(t, "the README's table of pages", pages["../../../../README.md"], "](docs/"+filepath.Base(file)+")")
		}
		for _, block := range tomlBlock.FindAllStringSubmatch(page, -1) {
			switch filepath.Base(file) {
			case "fleets.md": // its commands run it
			case "project.md":
				w.write(".coppice.toml", block[1])
				w.sh("coppice trust")
			default:
				w.write("../example.toml", block[1])
				w.sh("COPPICE_CONFIG=../example.toml coppice list")
			}
		}
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(page, -1) {
			target, err := os.ReadFile(filepath.Join(filepath.Dir(file), cmp.Or(link[1], filepath.Base(file))))
			headings := strings.NewReplacer(" ", "-", ".", "", ",", "").Replace(strings.ToLower(string(target)))
			if err != nil || link[2] != "" && !strings.Contains(headings, "#-"+link[2]+"\n") {
				t.Errorf("%s: the link %s leads nowhere", file, link[0])
			}
		}
	}
}
