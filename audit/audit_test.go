package audit_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/storage/memory"

	"github.com/coppice/coppice/audit"
)

// tree stores a tree of "mode name" and id pairs, which must be in git's order.
func tree(t *testing.T, objects *memory.Storage, entries ...string) string {
	t.Helper()
	object := &plumbing.MemoryObject{}
	object.SetType(plumbing.TreeObject)
	for pair := range slices.Chunk(entries, 2) {
		id := plumbing.NewHash(pair[1])
		_, _ = object.Write(append([]byte(pair[0]+"\x00"), id[:]...))
	}
	id, err := objects.SetEncodedObject(object)
	if err != nil {
		t.Fatal(err)
	}
	return id.String()
}

var one, two = strings.Repeat("1", 40), strings.Repeat("2", 40)

func TestTouched(t *testing.T) {
	s := memory.NewStorage()
	// "same" is in no store: an equal subtree must not even be read.
	base := tree(t, s, "100644 edited", one, "100644 gone", one, "100644 link", one, "100644 mode", one,
		"40000 same", two, "100644 swap", one, "40000 t\tab", tree(t, s, "100644 a", one, "100644 b", one))
	result := tree(t, s, "100644 edited", two, "120000 link", one, "100755 mode", one,
		"40000 same", two, "40000 swap", tree(t, s, "100644 in", one), "40000 t\tab", tree(t, s, "100644 a", one, "100644 \xff", one))

	got, err := audit.Touched(s, base, result)
	want := []string{"edited", "gone", "link", "mode", "swap", "swap/in", "t\tab/b", "t\tab/\xff"}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("Touched = %q, %v; want %q", got, err, want)
	}
}

func TestAnUnreadableTreeIsAnErrorNotAnEmptyList(t *testing.T) {
	s := memory.NewStorage()
	for _, bad := range []string{one, "", strings.Repeat("0", 40), strings.Repeat("a", 64)} {
		if got, err := audit.Touched(s, tree(t, s), bad); err == nil {
			t.Errorf("Touched(%q) = %q with no error", bad, got)
		}
	}
}
