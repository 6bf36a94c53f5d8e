//go:build linux

package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/coppice/coppice/runner/task"
)

var freeze = flag.String("freeze", "", "write a state folder of the present format to this new file in testdata")

// A frozenState is a state folder and its repository, with placeholders for all that
// depends on where they were. One that a release wrote must never be edited.
type frozenState struct {
	// Repository is a git fast-import stream.
	Repository string
	Text       map[string]string
	Binary     map[string][]byte
	// Worktree is the folder of the task named pending, and Head its commit.
	Worktree, Head string
}

const frozenConversation, frozenToken = "conversation-1", "a-token-from-an-earlier-release"

func (w *world) withGemini(m *model) *world {
	return w.with("GEMINI_API_KEY=dummy", "GOOGLE_GEMINI_BASE_URL="+m.url)
}

// placeholders pairs each with its value here. The digests are part of the format.
func (w *world) placeholders() [][2]string {
	digest := func(key string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(key))) }
	project := w.path(".git")
	pairs := [][2]string{
		{"@project@", digest(project)}, {"@worktrees@", "worktrees/" + digest(project)[:8]},
		{"@archive@", "archive/" + digest(project)[:16]}, {"@home@", w.dir},
	}
	for _, name := range []string{"asked", "pending", "merged", "discarded", "lost", "undone", "first", "second"} {
		pairs = append(pairs, [2]string{"@name " + name + "@", digest("name\x00" + project + "\x00" + name)})
	}
	return pairs
}

func TestFreezeTheStateFolder(t *testing.T) {
	if *freeze == "" {
		t.Skip("run with -freeze FILE when a format version is added")
	}
	w := newWorld(t)
	w.sh(`echo 'verify = "touch ~/checked"' >.coppice.toml; git add -A; git commit -qm settings; coppice trust`)
	w.write(w.state+"/http-token", frozenToken+"\n")
	c := w.withGemini(newModel(t)).serve()
	w.write("../events", `{"event":"result","result":{"conversation_id":"`+frozenConversation+`","status":"SUCCESS","response":"An answer."}}`)
	call[task.Result](c, "explore_task", onAgy, args{"name": "asked", "prompt": "@replay 0 " + w.dir + "/events"})
	c.land(c.work("echo merged >merged", args{"name": "merged"}).TaskID)
	c.discard(c.work("echo discarded >discarded; echo kept >run.log", args{"name": "discarded"}).TaskID)
	pending := c.work("echo pending >src/pending", args{"name": "pending", "edit_scope": []string{"src"}})
	call[task.Result](c, "review_changes", args{"task_id": "pending", "backend": "gemini-api", "focus": "Aubergines.\n@say " + verdictOf("ship")})
	undone := c.work("echo undone >undone", args{"name": "undone"}).TaskID
	c.land(undone, args{"keep_worktree": true})
	c.undo(undone)
	w.sh("touch later; git add later; git commit -qm later")
	c.work("true", args{"continue_task": undone, "sync": true})
	call[task.Waited](c, "batch_tasks", args{"tasks": []args{step("first", "echo first >first"), step("second", "cp first second", "first")}})
	c.discard(undone)
	for _, name := range []string{"first", "second"} {
		w.sh("rm -r $(coppice path " + name + ")") // only one worktree is thawed
	}
	c.hold(notePIDs, "exec "+forever, args{"name": "lost"})
	w.kill("supervisor")
	w.kill("agent")

	var pairs []string
	for _, pair := range w.placeholders() {
		pairs = append(pairs, pair[1], pair[0])
	}
	hide, birth := strings.NewReplacer(pairs...).Replace, regexp.MustCompile(`"birth":"[^"]*"`)
	frozen := frozenState{w.sh("git fast-export '--glob=refs/*'") + "\n", map[string]string{}, map[string][]byte{}, hide(pending.Worktree.Path), pending.Worktree.BaseCommit}
	must(t, filepath.WalkDir(w.state, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || entry.Name() == ".git" || regexp.MustCompile(`/(cache|tmp/\d+|locks)/|/reserve$`).MatchString(path[len(w.state):]) {
			return err
		}
		if content := w.read(path); utf8.ValidString(content) {
			frozen.Text[hide(path)] = birth.ReplaceAllString(strings.ReplaceAll(hide(content), bin, "/bin"), `"birth":"another boot"`)
		} else {
			frozen.Binary[hide(path)] = []byte(content)
		}
		return nil
	}))
	data, err := json.MarshalIndent(frozen, "", " ")
	must(t, err)
	file, err := os.OpenFile(filepath.Join("testdata", *freeze), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	must(t, err)
	_, err = file.Write(append(data, '\n'))
	must(t, errors.Join(err, file.Close()))
}

func (w *world) thaw(file string) {
	data, err := os.ReadFile(file)
	must(w.t, err)
	var frozen frozenState
	must(w.t, json.Unmarshal(data, &frozen))
	var pairs []string
	for _, pair := range w.placeholders() {
		pairs = append(pairs, pair[:]...)
	}
	fill := strings.NewReplacer(pairs...).Replace
	w.write("../export", frozen.Repository)
	w.sh(fmt.Sprintf("git init -q; git fast-import --quiet <../export; git reset -q --hard; git worktree add -q --detach %s %s", fill(frozen.Worktree), frozen.Head))
	for path, content := range frozen.Text {
		w.write(fill(path), fill(content))
	}
	for path, content := range frozen.Binary {
		w.write(fill(path), string(content))
	}
}

func TestEveryReleasedStateFormatOpensWhole(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"state-v1.json", "state-v2.json"} {
		t.Run(file, func(t *testing.T) {
			w := emptyWorld(t)
			w.thaw(filepath.Join("testdata", file))
			m := newModel(t)
			c := w.withGemini(m).serve()
			var listed []string
			for _, s := range c.list() {
				listed = append(listed, fmt.Sprint(s.Name, " ", s.FinishedReason, " ", s.Review))
			}
			same(t, "the list", listed, []string{
				"lost lost none", "second completed pending", "first completed pending", "undone completed discarded", " completed none",
				"pending completed pending", "discarded completed discarded", "merged completed merged", "asked completed none",
			})
			asked := c.watch("asked")
			same(t, "an old result", asked.Response+" "+asked.ConversationID, "An answer. "+frozenConversation)
			contains(t, "its transcript", asked.Content, "== done: status=SUCCESS")
			same(t, "old steps", c.watch("merged").StepCount, 1)

			review := c.diff("pending").Reviews[0]
			same(t, "a kept review", review.Verdict, "ship")
			ended(t, call[task.Result](c, "explore_task", args{"continue_task": review.ReviewTaskID, "prompt": "@say Still."}),
				task.Success, task.Completed)
			contains(t, "a kept conversation", m.lastRequest(), "Aubergines")
			same(t, "the token", w.serveHTTP().token, frozenToken)

			w.refusesMerge(c, "second", nil, task.RefusedDependency)
			same(t, "a batch", landings(c.mergeBatch("latest")), "first true ; second true ; ")
			same(t, "the trusted check ran", w.has("../checked"), true)
			same(t, "a second undo", c.merge("undone", undo).Refused, task.RefusedEmpty)
			c.discard("undone", args{"restore": true})
			same(t, "what a synced task lands", c.land("undone").Paths, paths("undone"))

			next := c.work("touch stray", args{"continue_task": "pending"})
			same(t, "a further turn", fmt.Sprint(next.FilesTouched, next.ScopeViolations), "[src/pending stray] [stray]")
			c.land("pending", args{"paths": []string{"src"}})
			same(t, "a restore", w.in(c.discard("discarded", args{"restore": true}).Path).sh("cat discarded run.log"), "discarded\nkept")
			c.undo("merged")
			same(t, "the branch", w.sh("git ls-files src/pending merged; git status --short"), "src/pending")
		})
	}
}
