package textfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/textfile/textfiletest"
)

func TestTextReadsTheSameOrIsRefused(t *testing.T) {
	const text = "one\n\ncafé\n"
	for form, saved := range textfiletest.Readable(text) {
		if got, err := Decode([]byte(saved)); err != nil || string(got) != text {
			t.Errorf("%s: %q, %v", form, got, err)
		}
	}
	for form, saved := range textfiletest.Unreadable(text) {
		want := "line 3: it is not UTF-8"
		if strings.HasPrefix(form, "UTF") {
			want = "line 1: it is not UTF-8"
		}
		if _, err := Decode([]byte(saved)); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%s: %v, want %q", form, err, want)
		}
	}
}

func TestInputPastTheLimitIsRefusedUnread(t *testing.T) {
	const limit = 1 << 20
	if got, err := Read(strings.NewReader(strings.Repeat("a", limit)), limit); err != nil || len(got) != limit {
		t.Errorf("at the limit: %d bytes, %v", len(got), err)
	}
	long := strings.NewReader(strings.Repeat("a", 3*limit))
	if _, err := Read(long, limit); !strings.Contains(fmt.Sprint(err), "limit of 1 MiB") || long.Len() < limit {
		t.Errorf("past it: %v, with %d bytes left", err, long.Len())
	}
}

func TestJSONWithCommentsBecomesStandard(t *testing.T) {
	got, keys, err := JSON([]byte("// top\n{\"a\": [1,\n{\"b\": \"// kept\",},], /* x */\n\"b\": 1e3,} // end"))
	if err != nil || string(got) != `{"a":[1,{"b":"// kept"}],"b":1e3}` {
		t.Fatalf("%s, %v", got, err)
	}
	if lines := fmt.Sprint(keys.Line("a"), keys.Line("a", "1", "b"), keys.Line("b"), keys.Line("c")); lines != "2 3 4 0" {
		t.Errorf("the lines are %s", lines)
	}
	_, _, err = JSON([]byte("{\"a\": {\"b\": 1,\n\"\\u0062\": 2}}"))
	if !strings.Contains(fmt.Sprint(err), `line 2: the key "b" is repeated from line 1`) {
		t.Errorf("a key that is spelled two ways: %v", err)
	}
}

func TestEachTOMLKeyHasItsPathAndLine(t *testing.T) {
	const document = `a = """
[not.a.table]"""
[[list]]
b = 1
[[list]]
[list.inner]
c.d = [
  {"e" = 1},
]
`
	const want = "[{[a] 1 false} {[list 0] 3 false} {[list 0 b] 4 true} {[list 1] 5 false} {[list 1 inner] 6 false} " +
		"{[list 1 inner c d] 7 false} {[list 1 inner c d 0 e] 8 false}]"
	if got := fmt.Sprint(TOMLKeys([]byte(document))); got != want {
		t.Errorf(" got %s\nwant %s", got, want)
	}
}

func TestTOMLWithTooManyKeysIsRefusedUndecoded(t *testing.T) {
	var content []byte
	for i := range 100_000 {
		content = fmt.Appendf(content, "key%d = 1\n", i)
	}
	var document map[string]any
	const want = "line 20001: it is over the limit of 20000 keys"
	if err := TOML(content, &document); fmt.Sprint(err) != want || document != nil {
		t.Errorf("got %v and %d keys, want %s", err, len(document), want)
	}
}
