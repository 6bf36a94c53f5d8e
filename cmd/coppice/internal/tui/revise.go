package tui

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner/task"
)

// revise makes the call for a key of the review, and reports how it ended.
func (m *model) revise(name string, req task.ReviseRequest) {
	earlier := m.readings[req.TaskID].earlier
	m.act(name, func() (outcome, error) {
		reply, err := m.runner.Revise(m.ctx, req, nil)
		if err != nil {
			return outcome{details: m.keepComment(req)}, err
		}
		if handle, sent := reply.(*task.Handle); sent {
			m.send(func() {
				m.readings[req.TaskID] = reading{latest: req.Revision, earlier: req.Revision}
				m.showStarted(handle.TaskID)
			})
			return outcome{"sent; when the turn ends, L shows what it changed", strings.Join(handle.Warnings, "\n")}, nil
		}
		revised := reply.(*task.Revised)
		if revised.Failed() {
			details := describeError(revised.Problem) + "\n\n" + m.keepComment(req)
			return outcome{"Refused: " + string(revised.Refused), details}, nil
		}
		if revised.DropTurn+revised.SyncTurn > 0 {
			m.send(func() { m.readings[req.TaskID] = reading{latest: revised.Revision, earlier: earlier} })
		}
		return outcome{describeRevised(req, revised), strings.Join(revised.Warnings, "\n")}, nil
	})
}

// keepComment saves the text of a comment that failed for the next prompt, and returns words that say so.
func (m *model) keepComment(req task.ReviseRequest) string {
	if len(req.Comments) == 0 {
		return ""
	}
	text := req.Comments[0].Text
	m.send(func() { m.draft = text })
	return "Press i to have your comment back:\n\n" + text
}

func describeRevised(req task.ReviseRequest, r *task.Revised) string {
	switch target := cmp.Or(r.Target, "its target"); {
	case r.DropTurn > 0:
		return fmt.Sprintf("dropped; to undo: coppice rewind %s --from-turn %d", r.TaskID, r.DropTurn-1)
	case r.SyncTurn > 0:
		return "synced with " + target
	case req.Sync:
		return "it has all of " + target + " already"
	case len(req.RemoveComments) > 0:
		return "removed " + req.RemoveComments[0]
	}
	return fmt.Sprintf("added %s; S sends %d", words.Plural(len(r.Added), "draft"), r.CommentsCount)
}
