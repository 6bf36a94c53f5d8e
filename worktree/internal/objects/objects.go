// Package objects reads and writes one folder of git objects with go-git's codecs, since starting git for a few
// small objects costs more than all else that is done with them. It knows nothing of alternates or partial clones,
// so the caller asks git for what is not found here. It imports only mkdir of Coppice.
package objects

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"
	"github.com/moby/sys/atomicwriter"

	"github.com/coppice/coppice/worktree/mkdir"
)

// maxSize is the size in bytes of the largest object that is read here.
const maxSize = 2 << 20

// The lengths of an id.
const (
	SHA1Digits   = 40
	SHA256Digits = 64
)

// IsID reports whether text is an object's full id.
func IsID(text string) bool {
	return (len(text) == SHA1Digits || len(text) == SHA256Digits) && strings.Trim(text, "0123456789abcdef") == ""
}

// An Object is a commit, a tree, a tag or a file's content.
type Object struct {
	Kind    plumbing.ObjectType
	Content []byte
}

// ID returns the object's id, in a repository whose ids have that many digits.
func (o Object) ID(digits int) string {
	hash := sha1.New()
	if digits == SHA256Digits {
		hash = sha256.New()
	}
	_, _ = fmt.Fprintf(hash, "%s %d\x00", o.Kind, len(o.Content))
	hash.Write(o.Content)
	return hex.EncodeToString(hash.Sum(nil))
}

// A Folder is a folder such as .git/objects. It is for one goroutine, and must be closed.
type Folder struct {
	Dir string
	// packs are opened when an object is first not found loose.
	packs  []*pack
	listed bool
}

// Close closes the packs.
func (f *Folder) Close() {
	for _, p := range f.packs {
		p.close()
	}
	f.packs, f.listed = nil, false
}

// LooseFile is where an object is if it is in no pack.
func (f *Folder) LooseFile(id string) string { return filepath.Join(f.Dir, id[:2], id[2:]) }

// IsLoose reports whether an object has a file of its own.
func (f *Folder) IsLoose(id string) bool {
	info, err := os.Stat(f.LooseFile(id))
	return err == nil && info.Mode().IsRegular() && info.Size() > 0 // a power cut can leave an empty one
}

// Has reports whether the folder has an object.
func (f *Folder) Has(id string) bool {
	if !IsID(id) {
		return false
	}
	if f.IsLoose(id) {
		return true
	}
	holder, _ := f.findPacked(id)
	return holder != nil
}

// A Condition is what one look at an object found. Another process may write the object before a second look.
type Condition int

// The conditions of an object.
const (
	Absent Condition = iota
	Present
	Damaged
)

// Find is Has as a Condition. It reads nothing, so it finds no damage.
func (f *Folder) Find(id string) Condition {
	if f.Has(id) {
		return Present
	}
	return Absent
}

// Verify is Find, and also reads the object unless it is large.
func (f *Folder) Verify(id string) Condition {
	switch _, err := f.read(id); {
	case err == nil, errors.Is(err, errTooLarge):
		return Present
	case errors.Is(err, fs.ErrNotExist):
		return Absent
	default:
		return Damaged
	}
}

// Read returns an object, unless it is absent, large or damaged.
func (f *Folder) Read(id string) (o Object, found bool) {
	o, err := f.read(id)
	return o, err == nil
}

func (f *Folder) read(id string) (o Object, err error) {
	if !IsID(id) {
		return o, fs.ErrNotExist
	}
	if f.IsLoose(id) {
		o, err = readLoose(f.LooseFile(id))
	} else if holder, offset := f.findPacked(id); holder != nil {
		o, err = holder.read(offset)
	} else {
		return o, fs.ErrNotExist
	}
	if err == nil && o.ID(len(id)) != id {
		err = errors.New("the object is damaged")
	}
	return o, err
}

var errTooLarge = errors.New("the object is too large")

func readLoose(name string) (o Object, err error) {
	file, err := os.Open(name)
	if err != nil {
		return o, err
	}
	defer file.Close()
	decoder, err := objfile.NewReader(file)
	if err != nil {
		return o, err
	}
	defer func() { _ = decoder.Close() }()
	kind, size, err := decoder.Header()
	if err != nil || size < 0 || size > maxSize {
		return o, cmp.Or(err, errTooLarge)
	}
	o = Object{Kind: kind, Content: make([]byte, size)}
	_, err = io.ReadFull(decoder, o.Content)
	return o, err
}

// Write stores an object so that it survives a power cut, and returns its id.
func (f *Folder) Write(o Object, digits int) (id string, err error) {
	id = o.ID(digits)
	file := f.LooseFile(id)
	// Its time says that it is in use, to whoever prunes.
	if now := time.Now(); f.IsLoose(id) && f.Verify(id) == Present && os.Chtimes(file, now, now) == nil {
		return id, nil
	}
	var encoded bytes.Buffer
	encoder := objfile.NewWriter(&encoded)
	if err := encoder.WriteHeader(o.Kind, int64(len(o.Content))); err != nil {
		return "", err
	}
	_, err = encoder.Write(o.Content)
	if err := errors.Join(err, encoder.Close(), mkdir.All(filepath.Dir(file), 0o777)); err != nil {
		return "", err
	}
	return id, atomicwriter.WriteFile(file, encoded.Bytes(), 0o444)
}

// CopyFew writes objects into another folder as loose files, and reports whether it could. It cannot if they are many,
// or one is large. An object must be listed before those that it names, and is written after them.
func (f *Folder) CopyFew(ids []string, to *Folder) bool {
	const few = 30
	if len(ids) > few {
		return false
	}
	for _, id := range slices.Backward(ids) {
		object, found := f.Read(id)
		if !found {
			return false
		}
		if _, err := to.Write(object, len(id)); err != nil {
			return false
		}
	}
	return true
}
