package worktree

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/objects"
)

// refFiles reads refs from git's own files, to save starting git. Each method also reports whether it is sure of its
// answer. It is not with reftable, replaced objects, very many refs, or anything odd; the caller then asks git.
type refFiles struct{ gitDir, commonDir string }

// refFiles sees the refs that Direct's git would.
func (r Repo) refFiles() refFiles {
	f := refFiles{gitDir: r.gitDirInUse()}
	f.commonDir = f.gitDir
	if link, err := os.ReadFile(filepath.Join(f.gitDir, "commondir")); err == nil {
		if f.commonDir = strings.TrimSuffix(string(link), "\n"); !filepath.IsAbs(f.commonDir) {
			f.commonDir = filepath.Join(f.gitDir, f.commonDir)
		}
	}
	return f
}

// readRefFile returns an id, or symbolicPrefix and a ref.
func readRefFile(file string) (value string, sure bool) {
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() {
		return "", false
	}
	content, _ := os.ReadFile(file)
	value = strings.TrimSuffix(string(content), "\n")
	target, isSymbolic := strings.CutPrefix(value, symbolicPrefix)
	return value, objects.IsID(value) || isSymbolic && isRefName(target)
}

func isRefName(name string) bool {
	return strings.HasPrefix(name, "refs/") && plumbing.ReferenceName(name).Validate() == nil
}

// list returns the ref of this name, or all those in a folder of this name. Below "refs" it leaves out Coppice's
// own, which are as many as the tasks.
func (f refFiles) list(name string) (refs map[string]string, sure bool) {
	for _, odd := range []string{"reftable", "refs/replace"} {
		if disk.Exists(filepath.Join(f.commonDir, odd)) {
			return nil, false
		}
	}
	refs = map[string]string{}
	if f.gitDir != f.commonDir && (!f.addLoose(refs, f.gitDir, "refs") || len(refs) > 0) {
		return nil, false // the worktree has refs of its own, as during a bisect
	}
	// git pack-refs writes the packed ref before it deletes the loose one, so this order misses none.
	if !f.addLoose(refs, f.commonDir, name) || !f.addPacked(refs, name) {
		return nil, false
	}
	return refs, true
}

func (f refFiles) addLoose(refs map[string]string, dir, top string) (sure bool) {
	return nil == filepath.WalkDir(filepath.Join(dir, top), func(file string, entry fs.DirEntry, err error) error {
		name := filepath.ToSlash(file[len(dir)+1:])
		switch {
		case disk.IsGone(err), strings.HasSuffix(name, ".lock"):
			return nil
		case err == nil && entry.IsDir() && name == coppiceRefs && top == "refs":
			return fs.SkipDir
		case err != nil || entry.IsDir():
			return err
		}
		ofMainCheckout := f.gitDir != f.commonDir && checkoutsOwnRefs.Covers(name)
		if refs[name], sure = readRefFile(file); !sure || !isRefName(name) || ofMainCheckout {
			return fs.ErrInvalid
		}
		return nil
	})
}

func (f refFiles) addPacked(refs map[string]string, top string) (sure bool) {
	const quickerThanGit = 256 << 10
	file := filepath.Join(f.commonDir, "packed-refs")
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Size() > quickerThanGit {
		return errors.Is(err, fs.ErrNotExist)
	}
	content, err := os.ReadFile(file)
	if err != nil || bytes.Contains(content, []byte(" refs/replace/")) {
		return false
	}
	for line := range strings.Lines(string(content)) {
		id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		switch below, isListed := strings.CutPrefix(name, top); {
		case line[0] == '#' || line[0] == '^':
		case !objects.IsID(id):
			return false
		case top == "refs" && strings.HasPrefix(name, coppiceRefs+"/"):
		case isListed && (below == "" || below[0] == '/') && refs[name] == "":
			refs[name] = id
		}
	}
	return true
}

// head returns the ref that is checked out, if any, and what HEAD leads to: "" on a branch that has no commit yet.
func (f refFiles) head() (ref, id string, sure bool) {
	value, sure := readRefFile(filepath.Join(f.gitDir, "HEAD"))
	ref, isSymbolic := strings.CutPrefix(value, symbolicPrefix)
	if !isSymbolic {
		return "", value, sure && f.isPlain()
	}
	if !sure {
		return "", "", false
	}
	refs, sure := f.list(ref)
	return ref, refs[ref], sure && !strings.HasPrefix(refs[ref], symbolicPrefix)
}

// isPlain reports whether an id is sure to mean the object that has it.
func (f refFiles) isPlain() bool {
	_, sure := f.list("refs/replace")
	return sure
}

// resolve returns the id that HEAD, an id, or the full name of a ref that exists stands for.
func (f refFiles) resolve(revision string) (id string, sure bool) {
	switch {
	case revision == "HEAD":
		_, id, sure = f.head()
		return id, sure
	case objects.IsID(revision):
		return revision, f.isPlain()
	case isRefName(revision):
		refs, sure := f.list(revision)
		return refs[revision], sure && objects.IsID(refs[revision])
	}
	return "", false
}

// all is listRefs.
func (f refFiles) all() (refs map[string]string, current string, sure bool) {
	current, id, sure := f.head()
	if !sure || id == "" {
		return nil, "", false
	}
	refs, sure = f.list("refs")
	for _, value := range refs {
		if target, isSymbolic := strings.CutPrefix(value, symbolicPrefix); isSymbolic && !objects.IsID(refs[target]) {
			return nil, "", false
		}
	}
	return refs, current, sure
}
