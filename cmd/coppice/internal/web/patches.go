package web

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"

	"github.com/coppice/coppice/runner/task"
)

// A filePatch is the patch of one file between two trees.
type filePatch struct {
	ends
	task.Change
	content *io.SectionReader
}

// recentPatches keeps the last few, so that a long one is not made again for each of its pages.
type recentPatches struct {
	mu      sync.Mutex
	patches []filePatch
}

func (p *recentPatches) find(e ends, file task.Path) (filePatch, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.IndexFunc(p.patches, func(kept filePatch) bool { return kept.ends == e && kept.Path == file }); i >= 0 {
		return p.patches[i], true
	}
	return filePatch{}, false
}

func (p *recentPatches) keep(made filePatch) {
	const most = 8
	p.mu.Lock()
	defer p.mu.Unlock()
	p.patches = append([]filePatch{made}, p.patches[:min(len(p.patches), most-1)]...)
}

// patchOf takes the earlier path too for a file that was renamed.
func (s *Server) patchOf(ctx context.Context, e ends, file, earlier task.Path) (filePatch, error) {
	if kept, found := s.patches.find(e, file); found {
		return kept, nil
	}
	paths := []string{quoted(file), quoted(cmp.Or(earlier, file))}
	diff, err := s.runner.Diff(ctx, task.DiffRequest{TaskID: e.taskID, From: e.from, To: e.to, Paths: paths, AsText: true})
	if err != nil {
		return filePatch{}, err
	}
	i := slices.IndexFunc(diff.Changes, func(c task.Change) bool { return c.Path == file })
	if i < 0 {
		return filePatch{}, task.Refuse(task.RefusedNotFound, "%s is not in this diff", file)
	}
	made := filePatch{e, diff.Changes[i], diff.Patches()[i]}
	s.patches.keep(made)
	return made, nil
}
