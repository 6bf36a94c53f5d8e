package worktree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"github.com/coppice/coppice/worktree/internal/git"
)

// Objects gives go-git read-only access to a SHA-1 repository, until done is
// called. It reads through git, because go-git's own storage misses objects in
// alternates, partial clones and packs that are newer than its handle.
func (r Repo) Objects(ctx context.Context) (objects storer.EncodedObjectStorer, done func(), err error) {
	session, err := r.Git().Env("GIT_NO_REPLACE_OBJECTS=1").Start(ctx, "cat-file", "--batch")
	if err != nil {
		return nil, nil, err
	}
	return &catFile{session: session}, func() { _ = session.Close() }, nil
}

type catFile struct {
	mu      sync.Mutex
	session *git.Session
}

func (c *catFile) EncodedObject(want plumbing.ObjectType, id plumbing.Hash) (plumbing.EncodedObject, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	header, err := c.session.Ask(id.String() + "\n")
	if err != nil {
		return nil, err
	}
	if header == id.String()+" missing" {
		return nil, plumbing.ErrObjectNotFound
	}
	var typeName string
	var size int64
	if _, err := fmt.Sscanf(header, id.String()+" %s %d", &typeName, &size); err != nil {
		return nil, fmt.Errorf("git cat-file: unexpected header %q", header)
	}
	object := &plumbing.MemoryObject{}
	if _, err := io.CopyN(object, c.session, size); err != nil {
		return nil, err
	}
	if _, err := c.session.Discard(len("\n")); err != nil {
		return nil, err
	}
	kind, err := plumbing.ParseObjectType(typeName)
	if err != nil || (want != plumbing.AnyObject && want != kind) {
		return nil, plumbing.ErrObjectNotFound
	}
	object.SetType(kind)
	return object, nil
}

func (c *catFile) EncodedObjectSize(id plumbing.Hash) (int64, error) {
	object, err := c.EncodedObject(plumbing.AnyObject, id)
	if err != nil {
		return 0, err
	}
	return object.Size(), nil
}

func (c *catFile) HasEncodedObject(id plumbing.Hash) error {
	_, err := c.EncodedObjectSize(id)
	return err
}

func (*catFile) NewEncodedObject() plumbing.EncodedObject { return &plumbing.MemoryObject{} }

func (*catFile) SetEncodedObject(plumbing.EncodedObject) (plumbing.Hash, error) {
	return plumbing.ZeroHash, errors.ErrUnsupported
}

func (*catFile) IterEncodedObjects(plumbing.ObjectType) (storer.EncodedObjectIter, error) {
	return nil, errors.ErrUnsupported
}

func (*catFile) AddAlternate(string) error { return errors.ErrUnsupported }
