//go:build unix

package e2e

import (
	"strings"
	"testing"
)

// The packages that read each kind of file test its forms. This is how their refusals reach the user.
func TestATypedFileIsRefusedByNameBeforeAnythingStarts(t *testing.T) {
	w := newWorld(t)
	w.write("../big.toml", strings.Repeat("[[tasks]]\nprompt = '"+strings.Repeat("a", 100_000)+"'\n", 100))
	w.write("../scope.json", "[ // mine\n{\"name\": \"a\", \"prompt\": \"true\",\n\"edit_scope\": [\"a[\"],},\n]")
	w.write("../latin.txt", "one\ncaf\xe9")
	w.write("../config.toml", "\ndefault_backend = 'Codex'")
	for command, want := range map[string]string{
		"coppice batch - <../big.toml":                  "stdin: it is over the limit of 8 MiB",
		"coppice batch ../scope.json":                   "scope.json: line 3: a: edit_scope: ",
		"coppice run --context-files ../latin.txt true": `latin.txt": line 2: it is not UTF-8`,
		"COPPICE_CONFIG=../config.toml coppice list":    "config.toml: line 2: default_backend: ",
	} {
		out := run(w.command("sh", "-c", command))
		same(t, command, out.code, 2)
		contains(t, command, out.stderr, want)
	}
	lacks(t, "the tasks", w.coppice("list").stdout, "task_")
}
