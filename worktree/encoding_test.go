package worktree

import "testing"

func TestEncodingsGoByIconvsNames(t *testing.T) {
	for name, want := range map[string][2]string{
		"Latin-1": {"é", "\xe9"}, "latin1": {"é", "\xe9"}, "ISO8859-15": {"€", "\xa4"}, "CP1251": {"я", "\xff"},
		"SJIS": {"日", "\x93\xfa"}, "eucJP": {"日", "\xc6\xfc"}, "ISO-2022-JP": {"日", "\x1b$BF|\x1b(B"},
		"utf8": {"é", "é"}, "UTF-16": {"é", "é"}, "unheard-of": {"é", "é"},
	} {
		e := encodingNamed(name)
		if got, fits := e.encode(want[0]); got != want[1] || !fits || e.decode(got) != want[0] {
			t.Errorf("%s: %q becomes %q (%t), and then %q", name, want[0], got, fits, e.decode(got))
		}
	}
}
