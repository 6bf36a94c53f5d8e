//go:build unix

package e2e

import "testing"

func TestTheDashboardReviewsInRounds(t *testing.T) {
	w, c := agyWorld(t)
	w.sh("seq 30 >list; git add list; git commit -qm list")
	c.work("@run sed -e 's/^3$/three/' -e 's/^28$/stray/' list >new; mv new list", onAgy,
		args{"name": "job", "auto_approve": true})
	s := w.terminal("NO_COLOR=1 coppice ui")
	s.shows("to review")
	s.press("Tab").shows(`> modified list`)

	s.press("}", "JJJ").shows(`\n> +3 +-3\n`)
	s.press("i", "Why did this go?", "Enter").shows(`\n> +3 +-3\n +┃ c1 list:3 \(old side\)`)
	s.press("JJvJ", "i", "Add notes.", "C-j", "@write notes mended", "Enter").shows(`4  4\n +┃ c2 list:3-4`)
	s.press("S").shows("y/n +Send 2 drafts")
	s.press("y").shows(`(?s)to review +agy [^\n]* 2\n.*sent;`)
	contains(t, "the agent's prompt", w.lastAgyCall().Prompt, "Why did this go?")

	s.press("L").shows(`(?s)file 1 of 1.*Only what changed since.*added notes.*\+mended`)
	s.press("m").shows(`(?s)file 1 of 2.*modified list.*read the whole diff`)
	s.press("}}", "D").shows("y/n +Drop the hunk at list:25-30")
	s.press("y").shows(`(?s)to review.*modified list  \+1 -1.*\n> +6 +6  6\n.*dropped`)

	w.sh("{ echo top; seq 30; } >list; git commit -qam top")
	s.press("U").shows("y/n +Merge main into")
	s.press("y").shows(`(?s)to review.*\n> +7 +7  6\n.*synced with main`)
	s.press("h").shows(`(?s)turn 3 · drop.*turn 4 · sync.*total: 4 turns`)

	s.press("m").shows(`(?s)file 1 of 2.*press m again`)
	s.press("m").shows("y/n +Merge job into main")
	s.press("y").shows("merged into main")
	same(t, "what landed", w.sh("sed -n '1p;4p;29p' list; cat notes"), "top\nthree\n28\nmended")
}
