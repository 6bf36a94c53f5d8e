package snapshot

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"hash/crc32"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/worktree"
	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/objects"
	"github.com/coppice/coppice/worktree/internal/pathset"
	"github.com/coppice/coppice/worktree/internal/stamps"
	"github.com/coppice/coppice/worktree/mkdir"
)

// A manifest has what a scan of a checkout found, and a stamp for each file and folder that it saw. The next scan
// then gives git only the paths whose stamps differ. It is a cache: without one, git scans in full.
type manifest struct {
	// Rules is a digest of git's settings and of the rule files outside the checkout.
	Rules string
	// Tree has the files that count as tracked.
	Tree worktree.TreeID
	// Changed lists the tracked files that may differ from Tree.
	Changed, Untracked, Ignored, Submodules []string
	Root                                    *stamps.Folder

	// For one of the user's checkouts, Tree is Head's with Staged, for as long as its index has this stamp.
	Head   worktree.CommitID
	Index  disk.Stamp
	Staged []worktree.Change

	// For a baseline, NoneForced is a digest of the checkout's own index and of ignored paths that it does not track.
	NoneForced string

	// retracked lists the paths at which Tree has changed since the stamps were compared.
	retracked []string
	// unsaved says that the manifest differs from the one that was read.
	unsaved bool
}

const manifestName = "manifest-1"

// readManifest returns nil if the file is absent or damaged.
func readManifest(file string) *manifest {
	data, _ := os.ReadFile(file)
	end, m := len(data)-crc32.Size, &manifest{}
	if end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) ||
		gob.NewDecoder(bytes.NewReader(data)).Decode(m) != nil || m.Root == nil {
		return nil
	}
	return m
}

// save is a best effort, and does not wait for the disk. If it fails, or m is nil, there is no such file.
func (m *manifest) save(file string) {
	var data bytes.Buffer
	partial := file + "." + rand.Text()
	defer os.RemoveAll(partial)
	_ = os.Remove(file) // ext4 would flush a file that is renamed over another
	if m == nil || gob.NewEncoder(&data).Encode(m) != nil || mkdir.All(filepath.Dir(file), 0o700) != nil {
		return
	}
	if os.WriteFile(partial, binary.BigEndian.AppendUint32(data.Bytes(), crc32.ChecksumIEEE(data.Bytes())), 0o600) == nil {
		m.unsaved = os.Rename(partial, file) != nil
	}
}

// rulesDigest changes with the repository's content settings, and with its rule files outside the checkout.
func rulesDigest(r worktree.Repo, settings map[string]string) string {
	return disk.Digest(fmt.Sprint(settings, disk.DigestOfFiles(r.RuleFiles(settings))))
}

// isRuleFile reports whether a file in a checkout bears on how git sees others.
func isRuleFile(file string) bool {
	name := path.Base(file)
	return strings.EqualFold(name, ".gitignore") || strings.EqualFold(name, ".gitattributes")
}

func isGitEntry(file string) bool { return strings.EqualFold(path.Base(file), ".git") }

// takeManifest stamps the files that a full scan has just seen, and returns the watched ones. There is no manifest
// if anything has changed since that scan began, or if stamps could not stand for what it found.
func (ix *index) takeManifest(found status, began stamps.Time) (files []string) {
	ix.manifest = nil
	if !ix.canUseStamps() || found.unusual || len(found.repos)+len(found.readErrors) > 0 {
		return nil
	}
	m := &manifest{
		Rules: ix.rules, Tree: ix.tree, Root: &stamps.Folder{}, Submodules: ix.submodules, unsaved: true,
		Changed: slices.Clone(found.changed), Untracked: slices.Clone(found.untracked), Ignored: slices.Clone(found.ignored),
	}
	ignored, submodules, seen, holdsRepo := pathset.New(found.ignored), pathset.New(ix.submodules), 0, false
	difference, err := m.Root.Compare(ix.repo.Root, func(entry string) bool {
		switch name := strings.TrimSuffix(entry, "/"); {
		case isGitEntry(name):
			holdsRepo = holdsRepo || name != ".git"
			return false
		case ignored[name]:
			seen++
			return isRuleFile(name) && name == entry // it holds even if it ignores itself
		default:
			return !submodules[name]
		}
	})
	if err == nil && difference.Newest.Before(began) && seen == len(found.ignored) && !holdsRepo {
		ix.manifest = m
	}
	return difference.Paths
}

// canUseStamps leaves to git a sparse checkout, whose rules may be in the index alone, and SHA-256, whose indexes
// go-git cannot write.
func (ix *index) canUseStamps() bool {
	return ix.rules != "" && len(ix.tree) == objects.SHA1Digits && !ix.skipsFiles &&
		ix.settings["core.sparsecheckout"] == "false"
}

// staged returns the manifest as it is once some of its paths have been staged, which gave tree.
func (m *manifest) staged(paths []string, tree worktree.TreeID) *manifest {
	if m == nil || len(pathset.CoveredBy(paths, m.Ignored)) > 0 {
		return nil // an ignored file that becomes tracked has no stamp
	}
	next, done := *m, pathset.New(paths)
	isDone := func(path string) bool { return done[path] }
	next.Changed = slices.DeleteFunc(slices.Clone(m.Changed), isDone)
	next.Untracked = slices.DeleteFunc(slices.Clone(m.Untracked), isDone)
	next.Tree = tree
	next.unsaved = m.unsaved || tree != m.Tree || len(next.Changed)+len(next.Untracked) < len(m.Changed)+len(m.Untracked)
	return &next
}

// followCheckOut brings the manifest up to date after git has turned the files into the index's tree. There is none
// afterwards if anything else has changed.
func (ix *index) followCheckOut(ctx context.Context) {
	m := ix.manifest
	if ix.manifest = nil; m == nil || len(m.Ignored)+len(m.Untracked) > 0 || m.Rules != ix.rules {
		return // the new tree may track or ignore some of those
	}
	changes, err := ix.repo.Changes(ctx, m.Tree, ix.tree)
	if err != nil {
		return
	}
	next, expected := m.staged(worktree.PathsOf(changes), ix.tree), pathset.Set{}
	for _, c := range changes {
		if c.Submodule() || c.WasSubmodule() {
			return
		}
		if expected[c.Path] = true; c.Status != 'D' {
			next.Changed = append(next.Changed, c.Path) // a filter may store it otherwise than it was written
		}
		for folder := range pathset.Ancestors(c.Path) {
			expected[folder+"/"] = true
		}
	}
	onlyExpected := true
	difference, err := m.Root.Compare(ix.repo.Root, func(entry string) bool {
		onlyExpected = onlyExpected && (expected[entry] || entry == ".git")
		return expected[entry]
	})
	if err == nil && onlyExpected && !slices.ContainsFunc(difference.Paths, func(path string) bool { return !expected[path] }) {
		ix.manifest, next.unsaved = next, true
	}
}
