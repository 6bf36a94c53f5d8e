package worktree

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/coppice/coppice/worktree/internal/git"
	"github.com/coppice/coppice/worktree/internal/objects"
)

// Objects reads commits and trees, and writes them to the archive. It starts git only for what it cannot find by
// itself, as in alternates and partial clones. It is for one goroutine, and must be closed.
type Objects struct {
	archived, users *objects.Folder
	startCatFile    func() (*git.Session, error)
	catFile         *git.Session
	trees           map[TreeID][]treeItem
}

// Objects returns the objects of the repository and its archive.
func (r Repo) Objects(ctx context.Context) *Objects {
	o := &Objects{users: &objects.Folder{Dir: filepath.Join(r.CommonDir, "objects")}, trees: map[TreeID][]treeItem{}}
	if o.archived = o.users; !r.nested {
		o.archived = &objects.Folder{Dir: r.archive().path("objects")}
	}
	o.startCatFile = sync.OnceValues(func() (*git.Session, error) {
		return r.Git().Env("GIT_NO_REPLACE_OBJECTS=1").Start(ctx, "cat-file", "--batch")
	})
	return o
}

// Close frees what was opened.
func (o *Objects) Close() {
	o.archived.Close()
	o.users.Close()
	if o.catFile != nil {
		_ = o.catFile.Close()
	}
}

// find returns an object without starting git.
func (o *Objects) find(id string) (object objects.Object, found bool) {
	if object, found = o.archived.Read(id); found {
		return object, true
	}
	return o.users.Read(id)
}

func (o *Objects) has(id string) bool { return o.archived.Has(id) || o.users.Has(id) }

// read returns an object of a kind. For a tree, id may be any revision that has one.
func (o *Objects) read(kind plumbing.ObjectType, id string) (content []byte, err error) {
	if object, found := o.find(id); found && object.Kind == kind {
		return object.Content, nil
	}
	if o.catFile, err = o.startCatFile(); err != nil {
		return nil, err
	}
	header, err := o.catFile.Ask(fmt.Sprintf("%s^{%s}\n", id, kind))
	if err != nil {
		return nil, err
	}
	var size int
	if _, err := fmt.Sscanf(header, "%s "+kind.String()+" %d", new(string), &size); err != nil {
		return nil, fmt.Errorf("git cannot read the %s %s", kind, id)
	}
	content = make([]byte, size+len("\n"))
	_, err = io.ReadFull(o.catFile, content)
	return content[:size], err
}

// EncodedObject is for go-git, which reads only SHA-1 repositories.
func (o *Objects) EncodedObject(kind plumbing.ObjectType, id plumbing.Hash) (plumbing.EncodedObject, error) {
	content, err := o.read(kind, id.String())
	if err != nil {
		return nil, err
	}
	object := &plumbing.MemoryObject{}
	object.SetType(kind)
	_, err = object.Write(content)
	return object, err
}

// findCommit returns a commit's tree and parents without starting git. The tree is "" if it is not found so.
func (o *Objects) findCommit(commit CommitID) (tree TreeID, parents []CommitID) {
	object, found := o.find(string(commit))
	if !found || object.Kind != plumbing.CommitObject {
		return "", nil
	}
	for line := range strings.Lines(string(object.Content)) {
		switch field, id, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "); field {
		case "tree":
			tree = TreeID(id)
		case "parent":
			parents = append(parents, CommitID(id))
		default:
			return tree, parents
		}
	}
	return "", nil
}

// addedSince lists a commit and the objects of its tree that another commit's tree does not have in the same place.
func (o *Objects) addedSince(other, commit CommitID) (ids []string, found bool) {
	from, _ := o.findCommit(other)
	to, _ := o.findCommit(commit)
	if ids = []string{string(commit)}; from == "" || to == "" {
		return nil, false
	} else if from != to {
		ids = append(ids, string(to))
	}
	err := o.compare("", from, to, func(_ string, was, now treeItem) {
		if now.id != "" && now.id != was.id && now.mode != filemode.Submodule {
			ids = append(ids, now.id)
		}
	})
	return ids, err == nil
}
