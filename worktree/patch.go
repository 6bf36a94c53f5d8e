package worktree

import (
	"context"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/git"
)

// Patch returns a patch that git apply takes, binary files included. A text file
// that is not UTF-8 is given in binary form too, so that the patch survives JSON.
func (r Repo) Patch(ctx context.Context, from, to TreeID, paths []string) (string, error) {
	patch, err := renderPatch(ctx, r.Git(), "--binary", from, to, paths)
	if err != nil || utf8.ValidString(patch) {
		return patch, err
	}
	binary, err := r.binaryPatch(ctx, from, to, paths)
	if err != nil {
		return "", err
	}
	binaryByHeader := map[string]string{}
	for _, section := range sections(binary) {
		binaryByHeader[sectionHeader(section)] = section
	}
	parts := sections(patch)
	for i, section := range parts {
		if encoded, ok := binaryByHeader[sectionHeader(section)]; ok && !utf8.ValidString(section) {
			parts[i] = encoded
		}
	}
	return strings.Join(parts, ""), nil
}

// TextPatches returns a patch for each of Diff's changes. It treats every file as text, so that no attribute can
// hide one.
func (r Repo) TextPatches(ctx context.Context, from, to TreeID, paths []string) (patches []string, err error) {
	patch, err := renderPatch(ctx, r.Git(), "--text", from, to, paths)
	previous := ""
	for _, section := range sections(patch) {
		if first, _, _ := strings.Cut(section, "\n"); first == previous { // a change of type has two sections
			patches[len(patches)-1] += section
		} else {
			patches, previous = append(patches, section), first
		}
	}
	return patches, err
}

func renderPatch(ctx context.Context, g git.Git, form string, from, to TreeID, paths []string) (string, error) {
	patch, _, err := g.Config("core.quotePath=true", "diff.suppressBlankEmpty=false").
		Capture(ctx, diffTree(from, to, paths, "-M", "-p", form)...)
	return patch, err
}

// binaryPatch runs git in an empty folder whose attributes call every file binary.
func (r Repo) binaryPatch(ctx context.Context, from, to TreeID, paths []string) (_ string, err error) {
	if r.Root, err = disk.Scratch(r.StateDir); err != nil {
		return "", err
	}
	defer os.RemoveAll(r.Root)
	if err := os.WriteFile(r.Abs(".gitattributes"), []byte("* -diff\n"), 0o600); err != nil {
		return "", err
	}
	return renderPatch(ctx, r.Git().Env("GIT_INDEX_FILE="+r.Abs("index")), "--binary", from, to, paths)
}

// sections cuts a patch at the start of each file.
func sections(patch string) (parts []string) {
	for patch != "" {
		end := strings.Index(patch, "\ndiff --git ") + 1
		if end == 0 {
			end = len(patch)
		}
		parts, patch = append(parts, patch[:end]), patch[end:]
	}
	return parts
}

// sectionHeader identifies a section. It takes in the start of the second line, since the two sections of a change
// of type have the same first line.
func sectionHeader(section string) string {
	first, rest, _ := strings.Cut(section, "\n")
	second, _, _ := strings.Cut(rest, " ")
	return first + "\n" + second
}
