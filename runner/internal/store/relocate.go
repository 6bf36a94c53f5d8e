package store

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/worktree"
)

// A record holds absolute paths, and the state folder may have been moved or copied since they were stored.
// So each path in it is read as the same one where the folder is now.

// relocate points all of a task's paths into this state folder.
func (s *Store) relocate(t *state.Task) {
	t.StreamFile, t.TranscriptFile = s.transcriptHere(t.StreamFile), s.transcriptHere(t.TranscriptFile)
	s.relocatePaths(&t.Cwd)
	if t.Repo != nil {
		s.relocateRepo(t.Repo)
	}
	if w := t.Worktree; w != nil {
		s.relocatePaths(&w.Path)
		for i := range w.Landings {
			s.relocateRepo(&w.Landings[i].Checkout)
		}
	}
	for _, turn := range t.Turns {
		s.relocateLists(turn.Writable, turn.Settings.AddDirs)
		if result := turn.Result; result != nil {
			result.StreamFile, result.TranscriptFile = t.StreamFile, t.TranscriptFile
			s.relocateResult(result)
		}
	}
}

func (s *Store) relocateResult(r *task.Result) {
	s.relocatePaths(&r.Cwd, &r.FindingsFile)
	if r.Worktree != nil {
		s.relocatePaths(&r.Worktree.Path)
	}
	if r.Resume != nil {
		s.relocateLists(r.Resume.Call.AddDirs)
	}
	for _, denied := range r.DeniedActions {
		s.relocateLists(denied.AddDirs)
	}
}

// relocateRepo also gives the repository its state folder, which is never stored.
func (s *Store) relocateRepo(repo *worktree.Repo) {
	s.relocatePaths(&repo.Root, &repo.GitDir, &repo.CommonDir)
	if repo.StateDir = s.Config.Home; s.IsWorktree(repo.Root) {
		*repo = repo.Linked(repo.Root)
	}
}

func (s *Store) relocateLists(lists ...[]string) {
	for _, list := range lists {
		for i := range list {
			s.relocatePaths(&list[i])
		}
	}
}

func (s *Store) relocatePaths(paths ...*string) {
	for _, path := range paths {
		*path = s.pathHere(*path)
	}
}

// taskFolder matches a task's folders, from the state folder down.
var taskFolder = text.Pattern(`/(?:worktrees/[0-9a-f]{8}|records)/(task_[0-9a-f]{8})\b`)

// pathHere returns where a path in some task's folder is now. The task's id tells such a path from
// one in another state folder, which stays as it is.
func (s *Store) pathHere(path string) string {
	if !strings.Contains(path, "/task_") {
		return path
	}
	for _, match := range slices.Backward(taskFolder().FindAllStringSubmatchIndex(filepath.ToSlash(path), -1)) {
		home, id := path[:match[0]], path[match[2]:match[3]]
		if home == s.Config.Home || !missing(s.Dir(id)) {
			return s.path(path[len(home):])
		}
	}
	return path
}

// transcriptHere returns where a transcript is now. One that was kept outside the state folder stays there.
func (s *Store) transcriptHere(path string) string {
	dir, name := filepath.Dir(path), filepath.Base(path)
	id, isTranscript := TranscriptID(name)
	if !isTranscript || dir == s.Config.Transcripts {
		return path
	}
	usual := s.path("tasks", name)
	for _, here := range []string{usual, filepath.Join(s.Config.Transcripts, name)} {
		if !missing(here) {
			return here
		}
	}
	// It has been deleted here, and must not be made again in the state folder that this one came from.
	if filepath.Base(dir) == "tasks" && (missing(dir) || !missing(filepath.Join(dir, "..", "records", id))) {
		return usual
	}
	return path
}
