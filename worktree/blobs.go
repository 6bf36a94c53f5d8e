package worktree

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"strings"

	"github.com/coppice/coppice/worktree/internal/git"
)

// largeFile is the size in bytes above which git is not to hold a file in memory.
const largeFile = 2 << 20

// streaming makes git read a large packed file piece by piece, and not compare its lines.
func streaming(g git.Git) git.Git {
	return g.Config(fmt.Sprint("core.bigFileThreshold=", largeFile),
		"core.packedGitWindowSize=4m", "core.packedGitLimit=16m", "core.deltaBaseCacheLimit=16m")
}

// A Reader reads files and folders by their ids, through one git process that starts when it is first needed. It is
// for one goroutine.
type Reader struct {
	start   func() (_ *git.Session, stop func(), err error)
	catFile *git.Session
	stop    func()
	// unread counts the bytes that git has yet to send of the last file.
	unread int64
	buffer []byte
}

// Reader returns a Reader, which must be closed.
func (r Repo) Reader(ctx context.Context) *Reader {
	return &Reader{start: func() (*git.Session, func(), error) {
		running, stop := context.WithCancel(ctx)
		catFile, err := streaming(r.Git()).Env("GIT_NO_REPLACE_OBJECTS=1").Start(running, "cat-file", "--batch-command")
		return catFile, stop, err
	}}
}

// Close ends the git process.
func (r *Reader) Close() {
	if r.catFile == nil {
		return
	}
	if r.unread > largeFile {
		r.stop()
	}
	_ = r.catFile.Close()
	r.stop()
	r.catFile, r.unread = nil, 0
}

func (r *Reader) ask(command, id string) (size int64, err error) {
	if r.unread > largeFile {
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
	return r.ask("info", id)
}

// open returns a file's content, which can be read until the Reader's next use.
func (r *Reader) open(id string) io.Reader { return &content{reader: r, id: id} }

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
	_, err := io.CopyBuffer(w, r.open(id), r.buffer)
	return err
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

// Names returns what lies directly in a tree: each folder with its tree, and each other name with "".
func (r *Reader) Names(tree TreeID) (map[string]TreeID, error) {
	var buffer strings.Builder
	if err := r.Copy(&buffer, string(tree)); err != nil {
		return nil, err
	}
	names, idBytes := map[string]TreeID{}, len(tree)/2
	for rest := buffer.String(); rest != ""; rest = rest[idBytes:] {
		var entry string
		if entry, rest, _ = strings.Cut(rest, "\x00"); len(rest) < idBytes {
			return nil, fmt.Errorf("the tree %s is cut short", tree)
		}
		mode, name, _ := strings.Cut(entry, " ")
		if names[name] = ""; strings.TrimPrefix(mode, "0") == "40000" {
			names[name] = TreeID(hex.EncodeToString([]byte(rest[:idBytes])))
		}
	}
	return names, nil
}

// FileIDs returns the id of every file in a tree.
func (r Repo) FileIDs(ctx context.Context, tree TreeID) (map[string]bool, error) {
	listed, err := r.Git().Fields(ctx, "ls-tree", "-r", "-z", "--object-only", "--full-tree", string(tree))
	ids := make(map[string]bool, len(listed))
	for _, id := range listed {
		ids[id] = true
	}
	return ids, err
}

// Link reports whether the change leaves a symbolic link.
func (c Change) Link() bool { return c.NewMode == "120000" }

// WritesFile reports whether the change gives a plain file new content, or a new name.
func (c Change) WritesFile() bool {
	return strings.HasPrefix(c.NewMode, "100") && (c.NewID != c.OldID || c.Status != 'M')
}

// WasFile reports whether there was a plain file before the change.
func (c Change) WasFile() bool { return strings.HasPrefix(c.OldMode, "100") }
