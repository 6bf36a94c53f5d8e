package project

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/textfile/textfiletest"
	"github.com/coppice/coppice/worktree"
)

func TestSettingsReadTheSameHoweverTheyWereSaved(t *testing.T) {
	for form, saved := range textfiletest.Readable("\n\nVerify = '''café\ntrue'''\n\n") {
		if file, err := Decode([]byte(saved)); err != nil || file.Verify != "café\ntrue" {
			t.Errorf("%s: %q, %v", form, file.Verify, err)
		}
	}
	_, err := Decode([]byte("verify = 'make test'\nVerify = 'true'"))
	if !strings.Contains(fmt.Sprint(err), `line 2: the key "Verify" is repeated`) {
		t.Errorf("a second check: %v", err)
	}
}

func TestIncludesReadTheSameOrAreRefused(t *testing.T) {
	const patterns = ".env\n\ncafé.yml\n"
	root := t.TempDir()
	p := Project{Checkout: worktree.Repo{Root: root, GitDir: root, CommonDir: root}}
	read := func(saved string) ([]byte, error) {
		for name, content := range map[string]string{".git": "", IncludeName: saved} {
			if err := os.WriteFile(filepath.Join(root, name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		return p.Includes()
	}
	forms := textfiletest.Readable(patterns)
	forms["CR"] = strings.ReplaceAll(patterns, "\n", "\r")
	for form, saved := range forms {
		if got, err := read(saved); err != nil || string(got) != patterns {
			t.Errorf("%s: %q, %v", form, got, err)
		}
	}
	for form, saved := range textfiletest.Unreadable(patterns) {
		if _, err := read(saved); !strings.Contains(fmt.Sprint(err), IncludeName+": line ") {
			t.Errorf("%s: %v", form, err)
		}
	}
}
