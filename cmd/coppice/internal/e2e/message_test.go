//go:build linux

package e2e

import "testing"

func TestAMessageTellsOfTheEditsInItsLanding(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.configure("commit_trailer = false")
	c := w.serve()
	id := c.work("# Add a cart\necho 1 >cart").TaskID
	turn := func(prompt string, more ...args) { c.run(prompt, append(more, args{"continue_task": id})...) }
	landed := func() string {
		c.land(id, args{"keep_worktree": true, "target": "main"})
		return w.sh("git log -1 --format=%B")
	}
	turn("# Add totals\necho 2 >>cart")
	turn("# Change nothing")
	turn("# Resolve the conflicts\necho 3 >>cart", args{"sync": true})
	same(t, "the first message", landed(), "# Add a cart\n\n- # Add totals")
	turn("# Add tax\necho 4 >>cart")
	turn("# Round it\necho 5 >>cart")
	turn("# Catch up", args{"sync": true})
	same(t, "after a landing", landed(), "# Round it\n\n- # Add tax")
	c.undo(id)
	c.undo(id)
	same(t, "after both are undone", landed(), "# Add a cart\n\n- # Add totals\n- # Add tax\n- # Round it")
}

func TestCommitsFollowTheCommitEncoding(t *testing.T) {
	w := newWorld(t)
	w.sh("git config i18n.commitEncoding ISO-8859-1; git config user.name Zoë")
	w.hook(".git/hooks/commit-msg", `cat "$1" >~/seen; printf 'Vu-par: Ren\351\n' >>"$1"`)
	c := w.serve()
	show := func(commit string) string {
		return w.sh("git log -1 --encoding=UTF-8 --format='%e|%an|%cn|%B' " + commit)
	}
	id := c.work("echo 1 >one; git add -A; git commit -qm 'déjà vu' --author='José <j@example.com>'").TaskID

	c.land(id, args{"message": "café"})
	same(t, "a squash", show("main"), "ISO-8859-1|Zoë|Zoë|café\n\nCoppice-Task: "+id+"\nVu-par: René")
	contains(t, "what the hook read", w.read("../seen"), "caf\xe9")
	w.sh("git tag published")
	c.merge(id, args{"undo": true, "message": "retiré"})
	contains(t, "a revert", show("main"), "ISO-8859-1|Zoë|Zoë|retiré")

	c.land(id, args{"strategy": "merge", "message": "日本 café"})
	same(t, "what Latin-1 cannot hold", show("main"), "|Zoë|Zoë|日本 café\n\nCoppice-Task: "+id+"\nVu-par: René")
	same(t, "the agent's commit", show("main^2"), "ISO-8859-1|José|Zoë|déjà vu\nVu-par: René")
}
