package linediff

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// apply is a strict reader of hunks.
func apply(t rapid.TB, before, hunks string) string {
	old, taken, written := strings.SplitAfter(before, "\n"), 0, 0
	var after strings.Builder
	var oldLeft, newLeft int
	read := func(span string) (start, count int) {
		first, length, long := strings.Cut(span[1:], ",")
		start, _ = strconv.Atoi(first)
		if count, _ = strconv.Atoi(length); !long {
			count = 1
		}
		return start - min(1, count), count
	}
	for line := range strings.SplitSeq(strings.ReplaceAll(hunks, "\n\\ No newline at end of file", "\x00"), "\n") {
		if line == "" || line[0] == '@' {
			if oldLeft != 0 || newLeft != 0 {
				t.Fatalf("a hunk's counts are off by %d and %d", oldLeft, newLeft)
			}
			oldStart, newStart := len(old), 0
			if fields := strings.Fields(line); line != "" {
				oldStart, oldLeft = read(fields[1])
				newStart, newLeft = read(fields[2])
			}
			after.WriteString(strings.Join(old[taken:oldStart], ""))
			if written, taken = written+oldStart-taken, oldStart; line != "" && written != newStart {
				t.Fatalf("%s is at new line %d", line, written)
			}
			continue
		}
		text := strings.TrimSuffix(line[1:]+"\n", "\x00\n")
		if line[0] != '+' {
			if old[taken] != text {
				t.Fatalf("line %d is %q, not %q", taken, old[taken], text)
			}
			taken, oldLeft = taken+1, oldLeft-1
		}
		if line[0] != '-' {
			after.WriteString(text)
			written, newLeft = written+1, newLeft-1
		}
	}
	return after.String()
}

func check(t rapid.TB, before, after string) (counts string) {
	d, err := Compare(strings.NewReader(before), strings.NewReader(after))
	var hunks strings.Builder
	if err != nil || d.WriteHunks(&hunks, strings.NewReader(before), strings.NewReader(after)) != nil {
		t.Fatal("cannot compare", err)
	}
	if apply(t, before, hunks.String()) != after {
		t.Fatalf("these lead elsewhere:\n%.2000s", hunks.String())
	}
	return fmt.Sprint(d.Counts())
}

func TestHunksLeadFromOneTextToTheOther(t *testing.T) {
	pieces := rapid.SliceOf(rapid.SampledFrom([]string{"a\n", "b\n", "\n", "c", "1\n2\n3\n4\n5\n6\n7\n", "1\n2\n3\n"}))
	rapid.Check(t, func(t *rapid.T) {
		check(t, strings.Join(pieces.Draw(t, "before"), ""), strings.Join(pieces.Draw(t, "after"), ""))
	})
}

func TestEditsAreFew(t *testing.T) {
	each := func(from, to int, format string) string {
		var text strings.Builder
		for i := from; i < to; i++ {
			fmt.Fprintf(&text, format, i)
		}
		return text.String()
	}
	const block = "{\n%d\n},\n"
	long := strings.Repeat("x", 3*bufferSize)
	for name, c := range map[string][3]string{
		"a block among its like": {each(0, 99, block), each(0, 9, block) + each(200, 203, block) + each(9, 99, block), "9 0"},
		"every other line":       {each(0, 999, "%d\nold\n"), each(0, 999, "%d\nnew\n"), "999 999"},
		"beyond the window":      {each(0, window+99, "%d\n"), each(5, window+90, "%d\n") + "end", "1 14"},
		"long lines":             {long + "\n" + long + "a\n" + long, long + "\n" + long + "b\n" + long, "1 1"},
	} {
		if got := check(t, c[0], c[1]); got != c[2] {
			t.Errorf("%s: added and deleted %s, want %s", name, got, c[2])
		}
	}
}
