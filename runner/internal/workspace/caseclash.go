package workspace

import (
	"context"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// CaseClashes returns the new files whose name, or that of a new folder above them, differs from another only by
// case. macOS and Windows cannot check out both.
func (w Workspace) CaseClashes(ctx context.Context, edit Edit) ([]task.UnsafeFile, error) {
	reader := w.repo.Reader(ctx)
	defer reader.Close()
	return caseClashes(reader, edit)
}

func caseClashes(reader *worktree.Reader, edit Edit) ([]task.UnsafeFile, error) {
	var added []string
	for _, c := range edit.Changes {
		if c.Status == 'A' || c.Status == 'R' {
			added = append(added, c.Path)
		}
	}
	return clashesIn(reader, "", edit.From, edit.To, added)
}

// clashesIn looks in one folder, given as a prefix of the added paths. from is "" if the folder is new.
func clashesIn(
	reader *worktree.Reader, folder string, from, to worktree.TreeID, added []string,
) (files []task.UnsafeFile, err error) {
	if len(added) == 0 || to == "" {
		return nil, nil
	}
	var before map[string]worktree.TreeID
	if from != "" {
		if before, err = reader.Names(from); err != nil {
			return nil, err
		}
	}
	after, err := reader.Names(to)
	if err != nil {
		return nil, err
	}
	spellings, under := map[string][]string{}, map[string][]string{}
	for name := range after {
		spellings[foldCase(name)] = append(spellings[foldCase(name)], name)
	}
	for _, path := range added {
		name, _, _ := strings.Cut(path[len(folder):], "/")
		under[name] = append(under[name], path)
	}
	for _, name := range slices.Sorted(maps.Keys(under)) {
		_, existed := before[name]
		others := slices.DeleteFunc(slices.Clone(spellings[foldCase(name)]), func(other string) bool { return other == name })
		if _, exists := after[name]; exists && !existed && len(others) > 0 {
			reason := "only case tells it from " + text.Some([]string{folder + slices.Min(others)})
			for _, path := range under[name] {
				files = append(files, task.UnsafeFile{Path: task.Path(path), Reason: reason})
			}
			continue
		}
		inside := slices.DeleteFunc(under[name], func(path string) bool { return path == folder+name })
		below, err := clashesIn(reader, folder+name+"/", before[name], after[name], inside)
		if err != nil {
			return nil, err
		}
		files = append(files, below...)
	}
	return files, nil
}

func foldCase(name string) string {
	if !utf8.ValidString(name) {
		return name // its case is not known
	}
	return strings.ToLower(strings.ToUpper(name))
}
