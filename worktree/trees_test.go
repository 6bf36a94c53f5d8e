//go:build unix

package worktree_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/coppice/coppice/worktree"
	wt "github.com/coppice/coppice/worktree/worktreetest"
)

// withoutGit returns a repository in which any git command fails.
func withoutGit(r worktree.Repo) worktree.Repo {
	r.Env = []string{"GIT_CONFIG_COUNT=broken"}
	return r
}

func TestTreesAreEditedAndComparedAsGitDoes(t *testing.T) {
	t.Parallel()
	r := wt.New(t, wt.Simple+"git gc -q")
	blobs := strings.Fields(wt.Sh(t, r.Root, "git rev-parse HEAD:src/a.txt HEAD:src/b.txt"))
	change := rapid.Custom(func(rt *rapid.T) worktree.Change {
		return worktree.Change{
			Path:    rapid.SampledFrom([]string{"a", "a.b", "a-", "a0", "a/b", "a/b/c", "a/c", "src", "src/a.txt", "docs/guide.md/x"}).Draw(rt, "path"),
			NewMode: rapid.SampledFrom([]string{"000000", "100644", "100755", "120000", "160000"}).Draw(rt, "mode"),
			NewID:   rapid.SampledFrom(blobs).Draw(rt, "id"),
		}
	})
	tree := worktree.TreeID(wt.Sh(t, r.Root, "git rev-parse HEAD:"))
	for seed := range 40 {
		changes := rapid.SliceOfN(change, 1, 6).Example(seed)
		var lines string
		for _, c := range changes {
			lines += fmt.Sprintf("%s %s\t%s\n", c.NewMode, c.NewID, c.Path)
		}
		byGit := wt.Sh(t, r.Root, fmt.Sprintf(`export GIT_INDEX_FILE=$PWD/../index; git read-tree %[1]s
			printf '%[2]s' | git update-index --index-info; new=$(git write-tree); echo $new; git diff-tree -r %[1]s $new`, tree, lines))
		edited := wt.Must(withoutGit(r).EditTree(t.Context(), tree, changes))
		got := string(edited)
		for _, c := range wt.Must(withoutGit(r).Changes(t.Context(), tree, edited)) {
			got += fmt.Sprintf(" :%s %s %s %s %c %s", c.OldMode, c.NewMode, c.OldID, c.NewID, c.Status, c.Path)
		}
		wt.Same(t, lines, got, byGit)
		tree = edited
	}
}

func TestPackedDeltasAreReadWithoutGit(t *testing.T) {
	t.Parallel()
	for _, offsets := range []string{"true", "false"} {
		r := wt.New(t, wt.Simple+`seq 500 >long; for i in 1 2 3 4 5 6; do echo $i >>long; git add long; git commit -qm $i; done
			git -c repack.useDeltaBaseOffset=`+offsets+` repack -qad; git verify-pack -v .git/objects/pack/*.idx | grep -q 'chain length'`)
		reader := withoutGit(r).Reader(t.Context())
		defer reader.Close()
		for i := range 6 {
			id := wt.Sh(t, r.Root, fmt.Sprintf("git rev-parse HEAD~%d:long", i))
			var content strings.Builder
			wt.Same(t, "reading", reader.Copy(&content, id), nil)
			wt.Same(t, "the content", strings.Join(strings.Fields(content.String()), " "), wt.Sh(t, r.Root, "git cat-file blob "+id))
		}
	}
}

func TestFoldersComeShallowestFirst(t *testing.T) {
	t.Parallel()
	r := wt.New(t, "git init -q; mkdir -p a/b z; touch a/b/deep top z/one z/two; "+wt.Commit)
	var folders []any
	for folder, names := range r.Folders(t.Context(), worktree.TreeID(wt.Sh(t, r.Root, "git rev-parse HEAD:"))) {
		folders = append(folders, "./"+folder, names)
	}
	wt.Same(t, "the folders", folders, "[./ [top] ./z/ [one two] ./a/b/ [deep]]")
}

func TestRefsAreReadAsGitDoes(t *testing.T) {
	t.Parallel()
	r := wt.New(t, wt.Simple)
	for _, script := range []string{
		"git branch a/b; git tag -am note v1; git update-ref refs/remotes/origin/main HEAD",
		"git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main; git pack-refs --all",
		"git commit -q --allow-empty -m newer; cp .git/refs/heads/main .git/refs/heads/x.lock",
		"git switch -q --detach",
		"git symbolic-ref refs/heads/dangling refs/heads/none; cp .git/HEAD '.git/refs/heads/bad name'",
		"touch more; git add more; git commit -qm more; git replace HEAD main",
	} {
		wt.Sh(t, r.Root, script)
		var got []string
		for name, id := range wt.Must(r.UsersRefs(t.Context())) {
			got = append(got, name+" "+id)
		}
		slices.Sort(got)
		head := wt.Must(r.PointAt(t.Context(), wt.Must(r.Resolve(t.Context(), "HEAD"))))
		wt.Same(t, "after "+script, fmt.Sprint(strings.Join(got, " "), " ", head.Tree, " ", wt.Must(r.Resolve(t.Context(), "refs/tags/v1"))),
			wt.Sh(t, r.Root, `echo HEAD $(git symbolic-ref -q HEAD || git rev-parse HEAD)
				git for-each-ref --format='%(refname) %(objectname)'; git rev-parse HEAD: v1^0`))
	}
}

func TestSettingsFollowTheirFiles(t *testing.T) {
	t.Parallel()
	r := wt.New(t, wt.Simple)
	eol := func() string { return wt.Must(r.ContentSettings(t.Context()))["core.eol"] }
	wt.Same(t, "at first", eol(), "native")
	wt.Sh(t, r.Root, "git config core.eol lf")
	wt.Same(t, "once it is set", eol(), "lf")
	wt.Sh(t, r.Root, "git config include.path later")
	wt.Same(t, "with an include of no file", eol(), "lf")
	wt.Same(t, "writing", os.WriteFile(r.GitDir+"/later", []byte("[core]\neol = crlf\n"), 0o600), nil)
	wt.Same(t, "once that is there", eol(), "crlf")
}
