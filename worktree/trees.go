package worktree

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/coppice/coppice/worktree/internal/objects"
)

// A treeItem is a file, a link, a submodule or a folder in a tree. go-git's own type holds only SHA-1 ids.
type treeItem struct {
	// name ends in a slash for a folder, so that items sort as git sorts them.
	name string
	mode filemode.FileMode
	id   string
}

func (t treeItem) isFolder() bool { return t.mode == filemode.Dir }

// subtree is "" unless the item is a folder.
func (t treeItem) subtree() TreeID {
	if t.isFolder() {
		return TreeID(t.id)
	}
	return ""
}

func byName(a, b treeItem) int { return strings.Compare(a.name, b.name) }

// items lists a tree. The tree "" is empty.
func (r *Reader) items(tree TreeID) (items []treeItem, err error) {
	if items, known := r.trees[tree]; known || tree == "" {
		return items, nil
	}
	content, err := io.ReadAll(r.Open(string(tree)))
	if err != nil {
		return nil, err
	}
	for rest, idBytes := string(content), len(tree)/2; rest != ""; rest = rest[idBytes:] {
		var about string
		about, rest, _ = strings.Cut(rest, "\x00")
		octal, name, _ := strings.Cut(about, " ")
		mode, err := strconv.ParseUint(octal, 8, 32)
		if err != nil || len(rest) < idBytes {
			return nil, fmt.Errorf("the tree %s is damaged", tree)
		}
		item := treeItem{name: name, mode: asGitReads(filemode.FileMode(mode)), id: hex.EncodeToString([]byte(rest[:idBytes]))}
		if item.isFolder() {
			item.name += "/"
		}
		items = append(items, item)
	}
	slices.SortStableFunc(items, byName)
	r.trees[tree] = items
	return items, nil
}

// asGitReads drops the permissions that early versions of git stored.
func asGitReads(mode filemode.FileMode) filemode.FileMode {
	const kind, file, executable = 0o170000, 0o100000, 0o100
	switch {
	case mode&kind != file:
		return mode & kind
	case mode&executable != 0:
		return filemode.Executable
	}
	return filemode.Regular
}

// compare visits, in git's order, each file and folder that differs between two trees. A side that lacks it is zero.
func (r *Reader) compare(prefix string, from, to TreeID, visit func(path string, was, now treeItem)) error {
	if from == to {
		return nil
	}
	before, err := r.items(from)
	if err != nil {
		return err
	}
	after, err := r.items(to)
	if err != nil {
		return err
	}
	for len(before)+len(after) > 0 {
		var was, now treeItem
		if len(before) > 0 && (len(after) == 0 || before[0].name <= after[0].name) {
			was, before = before[0], before[1:]
		}
		if len(after) > 0 && (was.name == "" || was.name == after[0].name) {
			now, after = after[0], after[1:]
		}
		if was == now {
			continue
		}
		path := prefix + cmp.Or(was.name, now.name)
		visit(path, was, now)
		if err := r.compare(path, was.subtree(), now.subtree(), visit); err != nil {
			return err
		}
	}
	return nil
}

// Changes lists the files that differ between two trees, without looking inside them: a rename is a deletion and an
// addition. The list is sorted.
func (r *Reader) Changes(from, to TreeID) (changes []Change, err error) {
	none := strings.Repeat("0", len(cmp.Or(from, to)))
	err = r.compare("", from, to, func(path string, was, now treeItem) {
		c := Change{
			Path: path, Status: 'M', OldMode: fmt.Sprintf("%06o", was.mode), NewMode: fmt.Sprintf("%06o", now.mode),
			OldID: cmp.Or(was.id, none), NewID: cmp.Or(now.id, none),
		}
		switch {
		case was.isFolder() || now.isFolder():
			return
		case was.id == "":
			c.Status = 'A'
		case now.id == "":
			c.Status = 'D'
		case c.OldMode[:3] != c.NewMode[:3]:
			c.Status = 'T'
		}
		changes = append(changes, c)
	})
	return changes, err
}

// Changes is Reader.Changes.
func (r Repo) Changes(ctx context.Context, from, to TreeID) ([]Change, error) {
	reader := r.Reader(ctx)
	defer reader.Close()
	return reader.Changes(from, to)
}

// ChangedPaths returns the paths of Changes.
func (r Repo) ChangedPaths(ctx context.Context, from, to TreeID) ([]string, error) {
	changes, err := r.Changes(ctx, from, to)
	if len(changes) == 0 {
		return nil, err
	}
	return PathsOf(changes), err
}

// Added returns the files that to has and from lacks.
func (r Repo) Added(ctx context.Context, from, to TreeID) ([]string, error) {
	changes, err := r.Changes(ctx, from, to)
	return PathsOf(slices.DeleteFunc(changes, func(c Change) bool { return c.Status != 'A' })), err
}

// Names returns what lies directly in a tree: each folder with its tree, and each other name with "".
func (r *Reader) Names(tree TreeID) (map[string]TreeID, error) {
	items, err := r.items(tree)
	names := make(map[string]TreeID, len(items))
	for _, item := range items {
		names[strings.TrimSuffix(item.name, "/")] = item.subtree()
	}
	return names, err
}

// Folders yields each folder of a tree that has files, with their names, the shallowest first. A folder is "" or
// ends in a slash. It passes over what cannot be read.
func (r Repo) Folders(ctx context.Context, tree TreeID) iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		reader := r.Reader(ctx)
		defer reader.Close()
		for waiting := []treeItem{{id: string(tree)}}; len(waiting) > 0; waiting = waiting[1:] {
			var files []string
			items, _ := reader.items(TreeID(waiting[0].id))
			for _, item := range items {
				if item.isFolder() {
					waiting = append(waiting, treeItem{name: waiting[0].name + item.name, id: item.id})
				} else {
					files = append(files, item.name)
				}
			}
			if len(files) > 0 && !yield(waiting[0].name, files) {
				return
			}
		}
	}
}

// An Entry is what a tree has at a path. It is zero where the tree has nothing.
type Entry struct {
	Mode filemode.FileMode
	ID   string
	// OtherCase says that the tree lacks the path, but has it, or a folder that leads to it, in other letter case.
	OtherCase bool
}

// IsFile reports whether the entry is a plain file.
func (e Entry) IsFile() bool { return e.Mode.IsRegular() || e.Mode == filemode.Executable }

// IsLink reports whether the entry is a symbolic link.
func (e Entry) IsLink() bool { return e.Mode == filemode.Symlink }

// Entry looks a path up in a tree.
func (r *Reader) Entry(tree TreeID, path string) (Entry, error) {
	items, err := r.items(tree)
	if err != nil {
		return Entry{}, err
	}
	name, below, isDeeper := strings.Cut(path, "/")
	for _, wanted := range []string{name + "/", name} {
		if i, found := slices.BinarySearchFunc(items, treeItem{name: wanted}, byName); found && isDeeper {
			return r.Entry(items[i].subtree(), below)
		} else if found {
			return Entry{Mode: items[i].mode, ID: items[i].id}, nil
		}
	}
	if r.lowerNames[tree] == nil {
		r.lowerNames[tree] = map[string]bool{}
		for _, item := range items {
			r.lowerNames[tree][strings.ToLower(strings.TrimSuffix(item.name, "/"))] = true
		}
	}
	return Entry{OtherCase: r.lowerNames[tree][strings.ToLower(name)]}, nil
}

// edit writes a tree with the new side of each change put in, and returns "" if that leaves it empty. A file takes
// the place of a folder of its name, and a folder that of a file.
func (r *Reader) edit(tree TreeID, changes []Change) (TreeID, error) {
	old, err := r.items(tree)
	if err != nil {
		return "", err
	}
	items, inFolders := map[string]treeItem{}, map[string][]Change{}
	for _, item := range old {
		items[item.name] = item
	}
	for _, c := range changes {
		mode, _ := strconv.ParseUint(c.NewMode, 8, 32)
		name, below, isDeeper := strings.Cut(c.Path, "/")
		if isDeeper {
			c.Path = below
			inFolders[name+"/"] = append(inFolders[name+"/"], c)
		}
		switch {
		case isDeeper && mode == 0:
		case isDeeper, mode == 0:
			delete(items, name)
		default:
			items[name] = treeItem{name: name, mode: filemode.FileMode(mode), id: c.NewID}
			delete(items, name+"/")
			delete(inFolders, name+"/")
		}
	}
	for name, inside := range inFolders {
		edited, err := r.edit(items[name].subtree(), inside)
		if err != nil {
			return "", err
		}
		if items[name] = (treeItem{name: name, mode: filemode.Dir, id: string(edited)}); edited == "" {
			delete(items, name)
		}
	}
	if len(items) == 0 {
		return "", nil
	}
	return r.writeTree(slices.SortedFunc(maps.Values(items), byName), len(changes[0].NewID))
}

func (r *Reader) writeTree(items []treeItem, digits int) (TreeID, error) {
	var content []byte
	for _, item := range items {
		content = fmt.Appendf(content, "%o %s\x00", uint32(item.mode), strings.TrimSuffix(item.name, "/"))
		content, _ = hex.AppendDecode(content, []byte(item.id)) // ids come from git
	}
	id, err := r.archived.Write(objects.Object{Kind: plumbing.TreeObject, Content: content}, digits)
	return TreeID(id), err
}
