//go:build unix

package worktree_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/coppice/coppice/worktree"
	wt "github.com/coppice/coppice/worktree/worktreetest"
)

func TestAPatchIsUTF8AndAppliesAndCountsAsGitDoes(t *testing.T) {
	t.Parallel()
	// Each file that big makes is too large for git to compare.
	const big = `big() { seq -f "$1 %0200.0f" 11000; }; `
	r := wt.New(t, wt.Simple+"\n"+big+`
		for f in edited gone 'old name' moved typed large-latin hidden shrunk; do big "$f" >"$f"; done
		{ printf '\0'; big; } >large.bin; { printf '\0'; seq 3000; } >small.bin; { seq 3000; printf 'caf\351\n'; } >latin
		echo 'hidden* -diff' >.gitattributes; git add -A; git commit -qm more`)
	from, to := point(t, r, "HEAD").Tree, treeAfter(t, r, big+`
		sed -i.bak -e 1d -e 5d -e '500s/$/é/' -e '9000,9100d' edited; printf 'no break' >>edited; rm gone *.bak
		mv 'old name' 'new "né" name'; echo more >>'new "né" name'; mv moved src/moved; ln -sf a typed; : >shrunk
		printf 'caf\351\n' | tee -a large-latin latin large.bin small.bin hidden >new-latin; chmod +x edited
		big new | tr -d '\n' >one-line; : >hidden-empty; mv src/a.txt a; ln -sf a src/b.txt
		echo odd >"$(printf 'a "b"\t\351')"; echo spaced >'x y'; : >empty`)
	submodule := worktree.Change{Path: "sub", NewMode: "160000", NewID: string(point(t, r, "HEAD").Commit)}
	to = wt.Must(r.EditTree(t.Context(), to, []worktree.Change{submodule}))

	changes, whole, err := r.Patch(t.Context(), worktree.PatchRequest{From: from, To: to, Form: worktree.ToApply})
	wt.Same(t, "the error", err, nil)
	patch := string(wt.Must(io.ReadAll(whole)))
	wt.Same(t, "it is UTF-8", utf8.ValidString(patch), true)
	wt.Same(t, "large texts have hunks, and small binaries deltas",
		[]any{strings.Contains(patch, "500é\n"), strings.Count(patch, "\ndelta ") >= 4}, "[true true]")
	wt.Same(t, "writing it", os.WriteFile(r.Abs("../patch"), []byte(patch), 0o600), nil)
	wt.Same(t, "the tree that it makes",
		wt.Sh(t, r.Root, "git reset -q --hard; git apply --cached ../patch; git write-tree"), to)

	var counts []string
	for _, c := range changes {
		wt.Same(t, "the start of "+c.Path, patch[:11], "diff --git ")
		patch = patch[c.PatchSize:]
		if counts = append(counts, fmt.Sprintf("%d\t%d", c.Added, c.Deleted)); c.Binary {
			counts[len(counts)-1] = "-\t-"
		}
	}
	byGit := wt.Must(r.Git().Line(t.Context(),
		"-c", "core.bigFileThreshold=1g", "diff-tree", "-r", "-M", "--numstat", string(from), string(to)))
	for i, line := range strings.Split(byGit, "\n") {
		wt.Same(t, "the counts of "+changes[i].Path, counts[i], line[:strings.LastIndexByte(line, '\t')])
	}

	changes, whole, err = r.Patch(t.Context(),
		worktree.PatchRequest{From: from, To: to, Paths: []string{"hidden", "large.bin"}, Form: worktree.ToRead})
	patch = string(wt.Must(io.ReadAll(whole)))
	wt.Same(t, "to read", []any{err, changes[1].PatchSize, strings.HasSuffix(patch, "\n+caf\xe9\n")}, "[<nil> 0 true]")
}
