package policy

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestMayWriteFollowsLinksAndLooksInsideFolders(t *testing.T) {
	root, _ := filepath.EvalSymlinks(t.TempDir())
	err := errors.Join(os.MkdirAll(root+"/src/lib", 0o700), os.WriteFile(root+"/src/lib/keep", nil, 0o600), os.Mkdir(root+"/src/old", 0o700), os.Symlink("../nowhere", root+"/src/link"))
	if err != nil {
		t.Fatal(err)
	}
	r := Policy{Dir: root, Root: root, AutoApprove: true, Scope: []string{"src", "!src/lib/keep"}}
	for path, want := range map[string]bool{
		"src/new": true, root + "/src/lib/new": true, "src/old": true,
		"src/link": false, "src/lib": false, "src/../other": false, "src/.git/config": false, filepath.Dir(root) + "/src/new": false,
	} {
		if got := r.MayWrite(path); got != want {
			t.Errorf("MayWrite(%q) = %t", path, got)
		}
	}
}
