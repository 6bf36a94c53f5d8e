package store

import (
	"path/filepath"
	"strings"
	"testing"
)

func FuzzTaskName(f *testing.F) {
	for _, seed := range []string{"task_1a2b3c4d", "1a2b3c4d", "task_1a2b3c4d.stream", "task_1a2b3c4d\n", "../task_1a2b3c4d", "fix auth", "latest", "-rf", "名前", "a\x1b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, ref string) {
		id, isID := ParseID(ref)
		if digits := strings.TrimPrefix(id, "task_"); isID && (len(id) != 13 || strings.Trim(digits, "0123456789abcdef") != "" || !strings.Contains(ref, digits)) {
			t.Errorf("%q was read as the id %q", ref, id)
		}
		if CheckName(ref) != nil {
			return
		}
		// A name must lead back to its task, and be safe in a table or a command line.
		if isID || ref == Latest || filepath.Base(ref) != ref || strings.TrimSpace(ref) != ref || ref[0] == '-' || strings.ContainsAny(ref, "\t\n\x1b") {
			t.Errorf("%q was taken as a name", ref)
		}
	})
}
