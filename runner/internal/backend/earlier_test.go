package backend

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestAHistoryIsShortenedToFit(t *testing.T) {
	long := "start " + strings.Repeat("é", 5000) + " end"
	var many []string
	for i := range 100 {
		many = append(many, fmt.Sprint("turn ", i, " ", long))
	}
	for name, c := range map[string]struct {
		earlier []string
		room    int
		kept    []string
	}{
		"a long turn": {[]string{"short", long, "last"}, 3000, []string{"short", "start é", "é end", "last"}},
		"many turns":  {many, 5000, []string{"turn 0 ", "turn 99 "}},
		"no room":     {many, -1, nil},
	} {
		message := Request{Earlier: FitEarlier(c.earlier, c.room)}.Message("")
		if len(message) > max(0, c.room)+len("\n\n") || !utf8.ValidString(message) {
			t.Errorf("%s: %d bytes, valid: %t", name, len(message), utf8.ValidString(message))
		}
		for _, part := range c.kept {
			if !strings.Contains(message, part) {
				t.Errorf("%s: %q is lost", name, part)
			}
		}
	}
	if whole := []string{"short", long}; !slices.Equal(FitEarlier(whole, 11_000), whole) {
		t.Error("a history that fits was changed")
	}
}
