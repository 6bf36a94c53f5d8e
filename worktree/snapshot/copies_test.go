package snapshot

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestPastTheLimitRareFilesAreCopiedAndTheRestAreReported(t *testing.T) {
	c := Copies{Root: t.TempDir(), Dir: filepath.Join(t.TempDir(), "copies")}
	names := []string{"data/notes/labels.csv"}
	for i := range maxCopies + 1 {
		names = append(names, fmt.Sprintf("data/images/%d.png", i))
	}
	for _, name := range names {
		file := filepath.Join(c.Root, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := c.Save(t.Context(), []string{"data/"}, nil); err != nil {
		t.Fatal(err)
	}
	if err := os.RemoveAll(filepath.Join(c.Root, "data")); err != nil {
		t.Fatal(err)
	}
	kept, lost, err := c.KeepChanged()
	if err != nil || len(kept) != maxCopies || len(lost) != 2 || slices.Index(kept, names[0]) != 0 {
		t.Errorf("kept %d files, and reported %q as lost: %v", len(kept), lost, err)
	}
}
