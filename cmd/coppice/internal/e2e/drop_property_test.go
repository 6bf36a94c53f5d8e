//go:build linux

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/coppice/coppice/worktree"
)

// randomFile returns two versions of a file. Its lines repeat, so that a hunk could fit in more than one place.
func randomFile(rt *rapid.T, name string) (before, after string) {
	ending := rapid.SampledFrom([]string{"\n", "\n", "\r\n", "\x00\n", "\xe9\n"}).Draw(rt, "ending")
	for i := range rapid.SampledFrom([]int{0, 1, 12, 40, 90}).Draw(rt, "lines") {
		line := rapid.SampledFrom([]string{"}", "", "@@ -1 +1 @@", fmt.Sprint(name, i), fmt.Sprint(name, i)}).Draw(rt, "line") + ending
		before += line
		switch rapid.Uint64().Draw(rt, "fate") * 0x9e3779b97f4a7c15 >> 59 { // rapid prefers small numbers
		case 1:
		case 2:
			after += "changed" + ending
		case 3:
			after += line + "added\n"
		default:
			after += line
		}
	}
	for _, version := range []*string{&before, &after} {
		if rapid.IntRange(0, 3).Draw(rt, "no last line break") == 3 {
			*version = strings.TrimSuffix(*version, "\n")
		}
	}
	return before, after
}

// randomChange writes the first versions to the repository and the second to ../after.
func randomChange(rt *rapid.T, w *world) {
	for _, name := range []string{"a", "dir/b", "dir/c d", "e:1", "f", "g"} {
		before, after := randomFile(rt, name)
		fate, newName := rapid.SampledFrom([]string{"edited", "edited", "renamed", "new", "deleted", "emptied", "executable"}).Draw(rt, name), name
		switch fate {
		case "renamed":
			newName += "-renamed"
		case "emptied":
			after = ""
		}
		if fate != "new" {
			w.write(name, before)
		}
		if fate != "deleted" {
			w.write("../after/"+newName, after)
		}
		if fate == "executable" {
			must(w.t, os.Chmod(w.path("../after/"+name), 0o755))
		}
	}
}

var hunkHeader = regexp.MustCompile(`(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@.*\n`)

// dropSome takes random hunks out of git's patch of one file, or all of it. It returns the rest, and their names.
func dropSome(rt *rapid.T, path, patch string) (rest string, dropped []string) {
	headers := hunkHeader.FindAllStringSubmatchIndex(patch, -1)
	if rapid.IntRange(0, 4).Draw(rt, "drop the file") == 4 {
		return "", []string{path}
	} else if len(headers) == 0 {
		return patch, nil
	}
	head, shift := patch[:headers[0][0]], 0
	for i, at := range headers {
		number := func(group int) int {
			if at[2*group] < 0 {
				return 1
			}
			n, _ := strconv.Atoi(patch[at[2*group]:at[2*group+1]])
			return n
		}
		oldStart, oldCount, newStart, newCount, end := number(1), number(2), number(3), number(4), len(patch)
		if i+1 < len(headers) {
			end = headers[i+1][0]
		}
		switch {
		case !rapid.Bool().Draw(rt, "drop the hunk"):
			rest += fmt.Sprintf("@@ -%d,%d +%d,%d @@\n%s", oldStart, oldCount, newStart+shift, newCount, patch[at[1]:end])
			continue
		case newCount == 0:
			newStart, newCount = oldStart, oldCount
		default:
			shift += oldCount - newCount
		}
		dropped = append(dropped, fmt.Sprint(path, ":", newStart+rapid.IntRange(0, newCount-1).Draw(rt, "line")))
	}
	if rest != "" {
		return head + rest, dropped
	}
	if head, _, _ = strings.Cut(head, "\nindex "); strings.Contains(head, "\nrename ") || strings.Contains(head, "\nold mode") {
		return head + "\n", dropped
	}
	return "", dropped
}

func TestADropEqualsApplyingTheOtherHunks(t *testing.T) {
	w := emptyWorld(t)
	c, hunks, files := w.in(w.dir).serve(), 0, 0
	rapid.Check(t, func(rt *rapid.T) {
		must(t, worktree.RemoveAll(w.repo))
		must(t, worktree.RemoveAll(w.dir+"/after"))
		w.write("same", "1")
		w.write("../after/same", "1")
		randomChange(rt, w)
		w.sh("git init -q; git add -A; git commit -qm first")
		script := "git rm -rq .; cp -Rp ~/after/. .; git add -A"
		if rapid.Bool().Draw(rt, "commits") {
			script += "; git commit -q --allow-empty -m work"
		}
		r := c.work(script, args{"cwd": w.repo})
		folder := w.in(r.Cwd)

		var rest string
		var dropped []string
		patch := run(folder.command("git", "diff", "--cached", "-M", "--binary", "main")).stdout
		sections := strings.Split("\n"+patch, "\ndiff --git ")[1:]
		for i, path := range strings.Split(folder.sh("git diff --cached -M --name-only main"), "\n")[:len(sections)] {
			section := "diff --git " + sections[i]
			if i+1 < len(sections) {
				section += "\n"
			}
			kept, names := dropSome(rt, path, section)
			if rest, dropped = rest+kept, append(dropped, names...); slices.Contains(names, path) {
				files++
			} else {
				hunks += len(names)
			}
		}
		if dropped == nil {
			return
		}
		w.write("../rest.patch", rest)
		want := w.sh("git apply --cached --allow-empty --whitespace=nowarn ../rest.patch; git write-tree; git reset -q")
		revised := c.revise(r.TaskID, dropping(rapid.Permutation(dropped).Draw(rt, "order")...))
		if onDisk := folder.sh("git add -A; git write-tree"); revised.Revision != want || onDisk != want || len(revised.Warnings) > 0 {
			rt.Fatalf("dropping %q gave %s, and %s on disk; git gives %s\n%s", dropped, asJSON(revised), onDisk, want, patch)
		}
	})
	t.Logf("dropped %d hunks and %d files", hunks, files)
}
