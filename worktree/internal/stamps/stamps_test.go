//go:build linux

package stamps

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestWhatAComparisonFinds(t *testing.T) {
	for script, want := range map[string]string{
		"true":                                 "",
		"echo 2 >d/a; touch -r top d/a":        "d/a",
		"echo 2 >../link":                      "d/a",
		"chmod +x top":                         "top",
		"mv d e":                               "d/ d/a d/deep/ d/deep/b e/a e/deep/b",
		"mv d/deep ..; ln -s ../../deep d/":    "d/deep d/deep/ d/deep/b",
		"touch skip/inside; mkdir empty":       "",
		"rm -r skip; touch skip":               "skip skip/",
		"mv d ..; mkdir d; mv ../d/deep d":     "d/a",
		"mv top old; cp -p old top; rm -f old": "top",
	} {
		t.Run(script, func(t *testing.T) {
			dir := t.TempDir()
			var folder Folder
			after := func(script string) string {
				cmd := exec.Command("sh", "-ec", "mkdir -p root; cd root; "+script)
				cmd.Dir = dir
				if out, err := cmd.CombinedOutput(); err != nil {
					t.Fatal(err, string(out))
				}
				difference, err := folder.Compare(dir+"/root", func(path string) bool { return path != "skip/" })
				if errors.Is(err, errUnreliable) {
					t.Skip(err)
				} else if err != nil {
					t.Fatal(err)
				}
				return strings.Join(slices.Sorted(slices.Values(difference.Paths)), " ")
			}
			after("mkdir -p d/deep skip; echo 1 | tee top d/a >d/deep/b; touch -r top d/a; ln d/a ../link")
			if got := after(script); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestATimeInWholeSecondsMayBeUpToTwoSecondsEarly(t *testing.T) {
	const whole = Time(1000 * time.Second)
	if whole.Before(whole+Time(1900*time.Millisecond)) || !whole.Before(whole+Time(2100*time.Millisecond)) {
		t.Error("a whole second is misjudged")
	}
	if exact := whole + 1; exact.Before(exact) || !exact.Before(exact+1) {
		t.Error("an exact time is misjudged")
	}
	if now := Now(); (now - now%Time(time.Second)).Settle() {
		t.Error("a file of this second counts as settled")
	}
}

func TestAnUnknownFileSystemIsNotReliedOn(t *testing.T) {
	if _, err := new(Folder).Compare("/proc/self", func(string) bool { return false }); !errors.Is(err, errUnreliable) {
		t.Errorf("the error is %v", err)
	}
}
