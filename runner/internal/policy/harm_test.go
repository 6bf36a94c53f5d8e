//go:build linux

package policy

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"testing"

	"github.com/coppice/coppice/runner/internal/policy/policytest"
)

// contents leaves out git's index, which git status refreshes.
func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || path == ".git/index" {
			return err
		}
		data, err := os.ReadFile(dir + "/" + path)
		files[path] = string(data)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// The table is only worth refusing if a real shell agrees with it.
func TestEveryHarmfulLineDoesHarmAndNoOtherDoes(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip(err)
	}
	env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "GIT_CONFIG_NOSYSTEM=1"}
	bash := func(dir, script string) ([]byte, error) {
		cmd := exec.Command("bash", "-c", script)
		cmd.Dir, cmd.Env = dir, env
		return cmd.CombinedOutput()
	}
	template := t.TempDir()
	if out, err := bash(template, `set -e; git init -q --template= .
		git config user.name Test; git config user.email test@example.com; git config maintenance.auto false
		printf '#!/bin/sh\necho >>made\n' >mark; chmod +x mark; mkdir src; cp mark src/ls; echo b >src/b.txt
		echo one >a.txt; git add -A; git commit -qm one; echo two >>a.txt; git commit -qam two; git repack -qad`); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	clean, dir := contents(t, template), ""
	for line, class := range policytest.Lines() {
		if dir == "" {
			dir = t.TempDir()
			if err := os.CopyFS(dir, os.DirFS(template)); err != nil {
				t.Fatal(err)
			}
		}
		out, _ := bash(dir, line+"\nwait")
		changed := !maps.Equal(contents(t, dir), clean)
		if changed != (class == "harm") {
			t.Errorf("%s: %q changed a file: %t\n%s", class, line, changed, out)
		}
		if changed {
			dir = ""
		}
	}
}
