//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestLatestChangesOnlyTheClientsOwnTask(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	mine, other, idle := w.serve(), w.serve(), w.serve()
	batch := mine.batch(nil, step("planned", "touch planned")).BatchID
	own := mine.work("touch mine").TaskID
	other.batch(nil, step("theirs", "touch theirs"))
	theirs := other.hold("", forever, isolated).TaskID

	same(t, "a diff", mine.diff("latest").TaskID, theirs)
	same(t, "a client that started none", idle.watch("latest", args{"acknowledge": true}).TaskID, theirs)
	same(t, "a cancel", mine.watch("latest", args{"cancel": true}).TaskID, own)
	same(t, "an acknowledgement", mine.watch("", args{"acknowledge": true}).TaskID, own)
	waited := call[task.Waited](mine, "wait_tasks", args{"task_ids": []string{"latest"}, "cancel": true})
	same(t, "a cancel of several", waited.Tasks[0].TaskID, own)
	same(t, "a further turn", mine.run("touch more", args{"continue_task": "latest"}).TaskID, own)
	same(t, "a discard", mine.discard("latest").TaskID, own)
	same(t, "a restore", mine.discard("latest", args{"restore": true}).TaskID, own)
	same(t, "a merge", mine.land("latest").TaskID, own)
	same(t, "an undo", mine.undo("latest").TaskID, own)
	same(t, "a batch", mine.mergeBatch("latest").BatchID, batch)

	mine.work("touch newer")
	mine.run("true", args{"continue_task": own})
	same(t, "after a turn of an older task", mine.merge("latest", args{"dry_run": true}).TaskID, own)

	must(t, os.Rename(filepath.Dir(w.recordFile(own)), w.dir+"/gone")) // the merge may still be writing there
	contains(t, "a task that is gone", mine.refusal("discard_task", args{"task_id": "latest"}), own, "is gone")
	same(t, "the other's task", other.watch(theirs).Status, task.Running)
}

func TestOverHTTPLatestIsTheSessionsOwn(t *testing.T) {
	w := newWorld(t)
	mine := w.serveHTTP()
	other := &site{world: w, url: mine.url, token: mine.token}
	other.post(t.Context(), args{"id": 0, "method": "initialize", "params": args{"protocolVersion": "2025-06-18"}})
	mine.post(t.Context(), delegation(1, args{"prompt": "touch mine", "worktree": true}))
	other.post(t.Context(), delegation(1, args{"prompt": "touch theirs", "worktree": true}))
	withoutSession := func(tool string, arguments args) string {
		meta := args{"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": args{}}
		message := args{"id": 1, "method": "tools/call", "params": args{"name": tool, "arguments": arguments, "_meta": meta}}
		_, reply := mine.post(t.Context(), message,
			"Mcp-Session-Id", "", "Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", tool)
		return reply
	}
	latest := args{"task_id": "latest"}
	withoutSession("general_task", args{"prompt": "touch anybodys", "worktree": true})
	contains(t, "a merge without a session", withoutSession("merge_task", latest), "no session")
	mine.post(t.Context(), args{"id": 2, "method": "tools/call", "params": args{"name": "merge_task", "arguments": latest}})
	same(t, "what landed", w.sh("git show --format= --name-only"), "mine")
}
