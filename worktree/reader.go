package worktree

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/coppice/coppice/worktree/internal/git"
	"github.com/coppice/coppice/worktree/internal/objects"
)

// A Reader reads objects of the repository and its archive by their ids. It starts git only for what is large, or
// cannot be found without it, as in alternates and partial clones. It is for one goroutine.
type Reader struct {
	archived, users *objects.Folder
	// trees and lowerNames remember what has been read of each tree.
	trees      map[TreeID][]treeItem
	lowerNames map[TreeID]map[string]bool

	start   func() (_ *git.Session, stop func(), err error)
	catFile *git.Session
	stop    func()
	// unread counts the bytes that git has yet to send of the last file.
	unread int64
	buffer []byte
}

// Reader returns a Reader, which must be closed.
func (r Repo) Reader(ctx context.Context) *Reader {
	users := &objects.Folder{Dir: filepath.Join(r.CommonDir, "objects")}
	reader := &Reader{
		archived: users, users: users, trees: map[TreeID][]treeItem{}, lowerNames: map[TreeID]map[string]bool{},
	}
	if !r.nested {
		reader.archived = &objects.Folder{Dir: r.archive().path("objects")}
	}
	reader.start = func() (*git.Session, func(), error) {
		running, stop := context.WithCancel(ctx)
		catFile, err := streaming(r.Git()).Env("GIT_NO_REPLACE_OBJECTS=1").Start(running, "cat-file", "--batch-command")
		return catFile, stop, err
	}
	return reader
}

// Close frees what was opened.
func (r *Reader) Close() {
	r.archived.Close()
	r.users.Close()
	if r.catFile == nil {
		return
	}
	if r.unread > git.LargeFile {
		r.stop()
	}
	_ = r.catFile.Close()
	r.stop()
	r.catFile, r.unread = nil, 0
}

func (r *Reader) ask(command, id string) (size int64, err error) {
	if r.unread > git.LargeFile {
		r.Close() // a new process is quicker than reading on
	}
	if r.catFile == nil {
		if r.catFile, r.stop, err = r.start(); err != nil {
			return 0, err
		}
	}
	_, _ = r.catFile.Discard(int(r.unread)) // if git has gone, Ask says why
	r.unread = 0
	header, err := r.catFile.Ask(command + " " + id + "\n")
	if err != nil {
		return 0, err
	}
	var kind string
	if _, err := fmt.Sscanf(header, id+" %s %d", &kind, &size); err != nil {
		return 0, fmt.Errorf("git cat-file: unexpected answer %q", header)
	}
	return size, nil
}

// Size returns the size of a file as git stores it. The id "" stands for an empty one.
func (r *Reader) Size(id string) (int64, error) {
	if id == "" {
		return 0, nil
	}
	if object, found := r.find(id); found {
		return int64(len(object.Content)), nil
	}
	return r.ask("info", id)
}

// Open returns a file's content, which can be read until the Reader's next use.
func (r *Reader) Open(id string) io.Reader {
	if object, found := r.find(id); found {
		return bytes.NewReader(object.Content)
	}
	return &content{reader: r, id: id}
}

type content struct {
	reader *Reader
	// id is "" once git has been asked.
	id   string
	left int64
}

func (c *content) Read(p []byte) (n int, err error) {
	r := c.reader
	if c.id != "" {
		if c.left, err = r.ask("contents", c.id); err != nil {
			return 0, err
		}
		c.id, r.unread = "", c.left+int64(len("\n"))
	}
	if c.left == 0 {
		return 0, io.EOF
	}
	n, err = r.catFile.Read(p[:min(int64(len(p)), c.left)])
	c.left, r.unread = c.left-int64(n), r.unread-int64(n)
	if err != nil {
		return n, cmp.Or(r.catFile.Close(), io.ErrUnexpectedEOF)
	}
	return n, nil
}

// Copy writes a file's content to w, piece by piece.
func (r *Reader) Copy(w io.Writer, id string) error {
	if r.buffer == nil {
		r.buffer = make([]byte, 32<<10)
	}
	_, err := io.CopyBuffer(w, r.Open(id), r.buffer)
	return err
}

// find returns an object without starting git.
func (r *Reader) find(id string) (object objects.Object, found bool) {
	if object, found = r.archived.Read(id); found {
		return object, true
	}
	return r.users.Read(id)
}

func (r *Reader) has(id string) bool { return r.archived.Has(id) || r.users.Has(id) }

// EncodedObject is for go-git, which reads only SHA-1 repositories.
func (r *Reader) EncodedObject(kind plumbing.ObjectType, id plumbing.Hash) (plumbing.EncodedObject, error) {
	content, err := io.ReadAll(r.Open(id.String()))
	if err != nil {
		return nil, err
	}
	object := &plumbing.MemoryObject{}
	object.SetType(kind)
	_, err = object.Write(content)
	return object, err
}

// findCommit returns a commit's tree and parents without starting git. The tree is "" if it is not found so.
func (r *Reader) findCommit(commit CommitID) (tree TreeID, parents []CommitID) {
	object, found := r.find(string(commit))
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
func (r *Reader) addedSince(other, commit CommitID) (ids []string, found bool) {
	from, _ := r.findCommit(other)
	to, _ := r.findCommit(commit)
	if ids = []string{string(commit)}; from == "" || to == "" {
		return nil, false
	} else if from != to {
		ids = append(ids, string(to))
	}
	err := r.compare("", from, to, func(_ string, was, now treeItem) {
		if now.id != "" && now.id != was.id && now.mode != filemode.Submodule {
			ids = append(ids, now.id)
		}
	})
	return ids, err == nil
}

// Small returns a file's content, unless it has more than limit bytes.
func (r *Reader) Small(id string, limit int64) (content []byte, fits bool, err error) {
	if size, err := r.Size(id); err != nil || size > limit {
		return nil, false, err
	}
	var buffer bytes.Buffer
	err = r.Copy(&buffer, id)
	return buffer.Bytes(), true, err
}

// streaming makes git keep only a little of a pack in memory.
func streaming(g git.Git) git.Git {
	return g.Config("core.packedGitWindowSize=4m", "core.packedGitLimit=16m", "core.deltaBaseCacheLimit=16m")
}
