//go:build linux

package e2e

import (
	"regexp"
	"strings"
	"testing"
)

var (
	walkStep = regexp.MustCompile(`(?m)^    \$ (.*)\n((?:    [^$\n].*\n|\n    [^$\n].*\n)*)`)
	// These differ from run to run: ids, times and commits.
	fleeting = regexp.MustCompile(`task_[0-9a-f]{8}|\d+\.\ds| as [0-9a-f]{12}`)
)

func TestTheWalkThroughReviewShowsWhatIsPrinted(t *testing.T) {
	w, c := reviewWorld(t)
	w.sh(`git rm -rq .; printf '%s\n' price=100 tax=20 currency=EUR region=eu stock=40 shipping=5 returns=30 weight=2 width=10 \
		height=4 log=off >shop.conf; git add -A; git commit -qm shop`)
	w.write("../draft", "sed -i.bak -e s/=100/=12/ -e s/tax=20/tax=0/ -e s/=off/=debug/ shop.conf; rm *.bak; echo Raised it.")
	w.write("../mend", "sed -i.bak -e s/=12/=120/ -e s/tax=0/tax=20/ shop.conf; rm *.bak; echo Mended both.")
	w.write("../mender", `if grep -q '^Address '; then . ~/mend; else . ~/draft; fi`)
	c.work("Raise the price by a fifth", args{"name": "raise", "verify": "grep -q price= *.conf"})
	w.sh("echo Shop >README; git add README; git commit -qm readme")

	steps := walkStep.FindAllStringSubmatch(manual(t)["../../../../docs/review.md"], -1)
	same(t, "the walk has steps", len(steps) > 5, true)
	for _, step := range steps {
		want := strings.TrimSpace(strings.ReplaceAll("\n"+step[2], "\n    ", "\n"))
		got := w.sh("{ " + step[1] + "; } 2>&1")
		if fleeting.ReplaceAllString(got, "") != fleeting.ReplaceAllString(want, "") {
			t.Errorf("%s printed:\n%s", step[1], got)
		}
	}
}
