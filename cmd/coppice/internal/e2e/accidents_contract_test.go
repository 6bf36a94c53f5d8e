//go:build linux

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestContractWorksInAStateFolderWithAnOddNameAndAfterItsMove(t *testing.T) {
	contract(t, remote, func(t *testing.T, s subject) {
		w := s.with("COPPICE_BACKEND=" + s.name).at(s.dir + `/Jo's "state" (old)`)
		if strings.HasPrefix(s.name, "gemini") {
			contains(t, "the refusal", w.serve().refusal("general_task", isolated, args{"prompt": "@write one x"}), "double quote")
			w = w.at(s.dir + "/Jo's state (old)")
		}
		r := w.serve().work("Remember the aubergine in " + w.repo + "/src.\n@write src/one x\n@run mkdir made\n@run touch made/two")
		same(t, "the first turn", fmt.Sprint(r.FilesTouched, r.DeniedActions), "[made/two src/one] []")

		must(t, os.Rename(w.state, s.dir+"/new state"))
		c := w.at(s.dir + "/new state").serve()
		again := c.work("@write three x", args{"continue_task": r.TaskID})
		same(t, "the second turn", fmt.Sprint(again.FilesTouched, again.DeniedActions), "[made/two src/one three] []")
		contains(t, "its warnings", lines(again.Warnings), "the state folder has moved")
		if s.model != nil {
			contains(t, "what the model saw", s.model.lastRequest(), "Remember the aubergine in "+again.Worktree.Path+"/src")
			lacks(t, "what the model saw", s.model.lastRequest(), "(old)")
		}
		same(t, "a third turn", c.work("@say Yes.", args{"continue_task": r.TaskID}).ConversationID, again.ConversationID)
		same(t, "the old place is there", w.has(w.state), false)
	})
}
