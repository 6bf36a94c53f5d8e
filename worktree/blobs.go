package worktree

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"strings"

	"github.com/coppice/coppice/worktree/internal/git"
)

// A Reader reads files and folders by their ids, through one git process that starts when it is first needed. It is
// for one goroutine.
type Reader struct {
	start   func() (*git.Session, error)
	catFile *git.Session
}

// Reader returns a Reader, which must be closed.
func (r Repo) Reader(ctx context.Context) *Reader {
	return &Reader{start: func() (*git.Session, error) {
		// git holds a packed file in memory unless it is over this threshold.
		return r.Git().Env("GIT_NO_REPLACE_OBJECTS=1").Config("core.bigFileThreshold=1m").
			Start(ctx, "cat-file", "--batch-command")
	}}
}

// Close ends the git process.
func (r *Reader) Close() {
	if r.catFile != nil {
		_ = r.catFile.Close()
	}
}

func (r *Reader) ask(command, id string) (size int64, err error) {
	if r.catFile == nil {
		if r.catFile, err = r.start(); err != nil {
			return 0, err
		}
	}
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

// Size returns the size of a file as git stores it.
func (r *Reader) Size(id string) (int64, error) { return r.ask("info", id) }

// Copy writes a file's content to w, piece by piece.
func (r *Reader) Copy(w io.Writer, id string) error {
	size, err := r.ask("contents", id)
	if err != nil {
		return err
	}
	if _, err := io.CopyN(w, r.catFile, size); err != nil {
		return err
	}
	_, err = r.catFile.Discard(len("\n"))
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
