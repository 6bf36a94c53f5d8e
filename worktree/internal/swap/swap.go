// Package swap changes many files of a folder by renames alone, so that the change can be taken back on a full
// disk, and finished or taken back after a kill. It imports only disk and pathset.
//
// The new files wait in a stage folder, below new/. What they replace is kept below old/. Where each file is
// therefore shows how far the swap came, and nothing has to be written to record it.
package swap

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/coppice/coppice/worktree/internal/disk"
	"github.com/coppice/coppice/worktree/internal/pathset"
	"github.com/coppice/coppice/worktree/mkdir"
)

// ErrChanged says that a file is not as it was when the swap was planned.
var ErrChanged = errors.New("changed meanwhile")

// A Swap is a change to the files below Root. Its JSON is stored until the change is settled.
type Swap struct {
	Root  string `json:"-"`
	Stage string `json:"-"`
	// Steps has the removals first, since they make room for the rest.
	Steps []Step `json:"steps"`
	// NewFolders are those that the steps need and Root lacked.
	NewFolders []Path `json:"new_folders"`
}

// A Path is slash-separated. As bytes, it survives JSON even if it is not UTF-8.
type Path []byte

// A Step adds, replaces or removes one file or link.
type Step struct {
	Path Path `json:"path"`
	// Old and New are digests, and "" where there is no file.
	Old string `json:"old"`
	New string `json:"new"`

	// seen is the old file, in the process that planned the step.
	seen fs.FileInfo
}

// NewDir is where the caller puts the new files before Prepare.
func (s *Swap) NewDir() string { return filepath.Join(s.Stage, "new") }

func (s *Swap) live(step Step) string    { return filepath.Join(s.Root, string(step.Path)) }
func (s *Swap) newFile(step Step) string { return filepath.Join(s.NewDir(), string(step.Path)) }
func (s *Swap) oldFile(step Step) string { return filepath.Join(s.Stage, "old", string(step.Path)) }

// Add plans to put a file where there is none.
func (s *Swap) Add(path string) { s.Steps = append(s.Steps, Step{Path: Path(path), New: unread}) }

// Replace plans to put a file in place of the one that is there now, if any.
func (s *Swap) Replace(path string) {
	s.Steps = append(s.Steps, Step{Path: Path(path), New: unread, seen: s.fileAt(path)})
}

// Remove plans to remove the file that is there now, if any.
func (s *Swap) Remove(path string) {
	if seen := s.fileAt(path); seen != nil {
		s.Steps = append(s.Steps, Step{Path: Path(path), seen: seen})
	}
}

// unread stands for a digest until Prepare.
const unread = "?"

// Prepare does all that needs disk space, and changes nothing below Root.
func (s *Swap) Prepare() error {
	slices.SortStableFunc(s.Steps, func(a, b Step) int { return cmp.Compare(a.New, b.New) })
	// Side by side, many files share one flush of the disk.
	var group errgroup.Group
	group.SetLimit(16)
	for i := range s.Steps {
		group.Go(func() error { return s.prepare(&s.Steps[i]) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	seen := pathset.Set{}
	for _, step := range s.Steps {
		for parent := range pathset.Ancestors(string(step.Path)) {
			if !seen[parent] && !isFolder(filepath.Join(s.Root, parent)) {
				s.NewFolders = append(s.NewFolders, Path(parent))
			}
			seen[parent] = true
		}
	}
	return nil
}

func (s *Swap) prepare(step *Step) (err error) {
	if step.New != "" {
		if step.New, err = digest(s.newFile(*step)); err != nil {
			return err
		}
		if err := flush(s.newFile(*step)); err != nil {
			return err
		}
	}
	if step.seen == nil {
		return nil
	}
	if step.Old, err = digest(s.live(*step)); err != nil {
		return err
	}
	if err := mkdir.All(filepath.Dir(s.oldFile(*step)), 0o700); err != nil {
		return err
	}
	// With a second name for the old file, one rename replaces it, and its path is never empty.
	if step.New == "" || step.seen.Mode().IsRegular() && os.Link(s.live(*step), s.oldFile(*step)) == nil {
		return nil
	}
	return disk.CopyEntry(s.live(*step), s.oldFile(*step))
}

// done reports whether a step was carried out, and has not been taken back.
func (s *Swap) done(step Step) bool {
	arrived := step.New == "" || !disk.Exists(s.newFile(step))
	return arrived && (step.Old == "" || disk.Exists(s.oldFile(step)))
}

// Forward carries out the steps that are not done. It stops at the first that fails.
func (s *Swap) Forward() error {
	for _, step := range s.Steps {
		if s.done(step) {
			continue
		}
		if !s.asPlanned(step) {
			return fmt.Errorf("%s: %w", step.Path, ErrChanged)
		}
		var err error
		if step.New == "" {
			err = move(s.live(step), s.oldFile(step))
		} else {
			err = s.put(s.newFile(step), step)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Swap) asPlanned(step Step) bool {
	was := step.seen
	if was == nil {
		return s.holds(step, step.Old)
	}
	now := s.fileAt(string(step.Path))
	return now != nil && now.ModTime().Equal(was.ModTime()) && now.Size() == was.Size() && now.Mode() == was.Mode()
}

// Back takes back the steps that are done, but for the paths to leave. It returns those that it left, and those
// where somebody has changed what the step wrote.
func (s *Swap) Back(leave pathset.Set) (left []string, err error) {
	for _, step := range slices.Backward(s.Steps) {
		var failed error
		switch path := string(step.Path); {
		case !s.done(step):
		case leave[path], !s.holds(step, step.New):
			left = append(left, path)
		case step.Old == "":
			failed = move(s.live(step), s.newFile(step))
		default:
			failed = s.put(s.oldFile(step), step)
		}
		if errors.Is(failed, ErrChanged) {
			left = append(left, string(step.Path))
		} else {
			err = errors.Join(err, failed)
		}
	}
	for _, folder := range slices.Backward(s.NewFolders) {
		s.RemoveIfEmpty(string(folder))
	}
	return pathset.Union(left), err
}

// Progress is how far a swap came, and what others have done to its files since.
type Progress struct {
	// Done has the paths of the steps that were carried out, and Edited those of them that have changed since.
	Done, Edited []string
	// Reverted says that one of those is as it was before the swap.
	Reverted bool
	// Whole says that all steps are done, and Blocked that one of the rest cannot be.
	Whole, Blocked bool
}

// Progress looks at the files.
func (s *Swap) Progress() (p Progress) {
	for _, step := range s.Steps {
		if !s.done(step) {
			p.Blocked = p.Blocked || !s.holds(step, step.Old) || step.New != "" && !disk.Exists(s.newFile(step))
			continue
		}
		if p.Done = append(p.Done, string(step.Path)); !s.holds(step, step.New) {
			p.Edited, p.Reverted = append(p.Edited, string(step.Path)), p.Reverted || s.holds(step, step.Old)
		}
	}
	p.Whole = len(p.Done) == len(s.Steps)
	return p
}
