package worktree

import (
	"context"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/coppice/coppice/worktree/internal/git"
)

// Objects reads the objects of a SHA-1 repository for go-git. It reads through git, because go-git's own storage
// misses objects in alternates, in partial clones and in packs that are newer than its handle.
type Objects struct{ catFile *git.Session }

// Objects returns a reader for one goroutine, which works until done is called.
func (r Repo) Objects(ctx context.Context) (objects Objects, done func(), err error) {
	objects.catFile, err = r.Git().Env("GIT_NO_REPLACE_OBJECTS=1").Start(ctx, "cat-file", "--batch")
	return objects, func() { _ = objects.catFile.Close() }, err
}

// EncodedObject returns the object with this type and id.
func (o Objects) EncodedObject(kind plumbing.ObjectType, id plumbing.Hash) (plumbing.EncodedObject, error) {
	header, err := o.catFile.Ask(id.String() + "\n")
	if err != nil {
		return nil, err
	}
	var size int64
	if _, err := fmt.Sscanf(header, fmt.Sprintf("%s %s %%d", id, kind), &size); err != nil {
		return nil, fmt.Errorf("git cat-file: expected a %s, and got %q", kind, header)
	}
	object := &plumbing.MemoryObject{}
	object.SetType(kind)
	if _, err := io.CopyN(object, o.catFile, size); err != nil {
		return nil, err
	}
	_, err = o.catFile.Discard(len("\n"))
	return object, err
}
