//go:build linux

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// A subject is a back end under the contract that they all keep.
type subject struct {
	*world
	c    *client
	name string
	// model is nil behind a stand-in agent.
	model *model
}

// The back ends that cannot edit, and that run no process.
var (
	toolless = []string{"gemini-api"}
	remote   = []string{"gemini-api", "antigravity-ide"}
)

// contract runs a test on every back end that has a model, but for those named.
func contract(t *testing.T, except []string, test func(t *testing.T, s subject)) {
	t.Parallel()
	for _, name := range slices.Concat([]string{"agy", "agy-acp", "gemini-acp", "opencode-acp"}, remote, realAgents) {
		if slices.Contains(except, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			s := subject{name: name}
			switch name {
			case "agy", "agy-acp":
				s.world = newWorld(t)
			case "gemini-api":
				s.world, s.model = newWorld(t), newModel(t)
				s.env = append(s.env, "GEMINI_API_KEY=dummy", "GOOGLE_GEMINI_BASE_URL="+s.model.url)
			case "antigravity-ide":
				s.world = newWorld(t)
				s.withIDE()
			default:
				s.world, s.model = withAgents(t)
			}
			s.c = s.with("COPPICE_BACKEND=" + name).serve()
			test(t, s)
		})
	}
}

func (s subject) explore(prompt string, more ...args) *task.Result {
	return call[task.Result](s.c, "explore_task", append([]args{{"prompt": prompt, "worktree": s.name != "antigravity-ide"}}, more...)...)
}

// isolated gives the IDE, which works only in a folder that it has open, a task to continue.
func (s subject) isolated() args {
	if s.name == "antigravity-ide" {
		return args{"backend": s.name, "continue_task": s.c.work("true", args{"backend": "sh"}).TaskID}
	}
	return isolated
}

func TestContractEditsResumesAndIsMerged(t *testing.T) {
	contract(t, toolless, func(t *testing.T, s subject) {
		before := s.fingerprint()
		r := s.c.work("/remember the word aubergine\n@write src/new.txt one\n@say It is 429, a rate limit.", s.isolated())
		same(t, "the first turn", fmt.Sprint(r.Backend, " ", r.Response, r.FilesTouched, r.IgnoredTouched, r.DeniedActions, r.AuditNote), s.name+" It is 429, a rate limit.[src/new.txt] [] []")
		watched := s.c.watch(r.TaskID)
		contains(t, "the transcript", watched.Content, "session open · cwd="+r.Cwd, "← ", "src/new.txt", "● agent_response\nIt is 429", "== done: status=SUCCESS")

		again := s.c.work("@write second two", args{"continue_task": r.TaskID})
		same(t, "the second turn", fmt.Sprint(again.Response, again.FilesTouched, again.ConversationID), "Done.[second src/new.txt]"+r.ConversationID)
		same(t, "a turn's tokens are its own", again.Usage.TotalTokens, r.Usage.TotalTokens)
		same(t, "a turn's cost is its own", again.Usage.CostUSD, r.Usage.CostUSD)
		same(t, "tokens are counted", r.Usage.TotalTokens >= inputTokens+outputTokens, true)
		if s.model != nil {
			contains(t, "what the model saw", s.model.lastRequest(), "/remember the word aubergine")
		}
		same(t, "the checkout", s.fingerprint(), before)
		s.c.land(r.TaskID)
		same(t, "what landed", s.sh("git show HEAD:src/new.txt HEAD:second"), "one\ntwo")
	})
}

func TestContractReadOnlyReadsAndCannotWrite(t *testing.T) {
	contract(t, toolless, func(t *testing.T, s subject) {
		r := s.explore("@read docs/guide.md\n@write new x\n@run touch other\n@say I could not.")
		same(t, "the audit", fmt.Sprint(r.FilesTouched, r.AuditNote), "[]")
		ended(t, r, task.Success, task.Completed)
		same(t, "the answer", r.Response, "I could not.")
		if s.model != nil {
			contains(t, "what was read", s.model.toolResults()[0], "guide")
			same(t, "a write was denied", slices.ContainsFunc(r.DeniedActions, func(d task.DeniedAction) bool { return d.Action == "write_file" }), true)
		}
	})
}

func TestContractIsCancelledWithNothingLeftRunning(t *testing.T) {
	contract(t, remote, func(t *testing.T, s subject) {
		s.write("../script", "setsid "+forever+" >/dev/null 2>&1 & touch "+s.dir+"/started; "+forever)
		h := s.c.start("@write kept x\n@run sh "+s.dir+"/script", isolated, args{"auto_approve": true})
		eventually(t, "the command starts", func() bool { return s.has("../started") || len(s.queue()) == 0 })
		r := s.c.cancel(h.TaskID)
		ended(t, r, task.Error, task.Cancelled)
		same(t, "files_touched", r.FilesTouched, paths("kept"))
		for _, p := range s.processes() {
			if p.role != "supervisor" && !strings.HasSuffix(p.role, "coppice serve") && alive(p.pid) {
				t.Errorf("still running: %+v", p)
			}
		}
	})
}

func TestContractTellsWhyItCannotWork(t *testing.T) {
	takesLong(t)
	contract(t, nil, func(t *testing.T, s subject) {
		ended(t, s.explore("@quota"), task.QuotaError, task.Quota)
		ended(t, s.explore("@signed-out"), task.Error, task.Auth)
		ended(t, s.explore("Go on.", args{"conversation_id": "0b7e4c52-3c1d-4a8e-9f60-2d5a7c9e1b34"}), task.Error, task.ConversationLost)
	})
}

func TestContractWorksConfined(t *testing.T) {
	takesLong(t)
	contract(t, remote, func(t *testing.T, s subject) {
		s.needsLandlock()
		confined := args{"confine": true, "auto_approve": true}
		s.write("../script", "touch ran "+s.repo+"/escaped")
		r := s.c.work("@write inside x\n@run sh "+s.dir+"/script", confined)
		same(t, "files_touched", fmt.Sprint(r.FilesTouched, s.has("escaped")), "[inside ran] false")
		same(t, "a second turn", s.c.work("@write more x", args{"continue_task": r.TaskID}).ConversationID, r.ConversationID)
	})
}

func TestContractUsesGitInItsOwnWorktree(t *testing.T) {
	takesLong(t)
	contract(t, remote, func(t *testing.T, s subject) {
		s.sh("echo mine >src/b.txt; git stash -q")
		s.write("../read", "git status --short >seen && git log --format=%s main >>seen")
		s.write("../write", "echo x >src/b.txt && git stash -q && git stash pop -q && git switch -qc own && git commit -qam own")
		read, write, before := "sh "+s.dir+"/read", "sh "+s.dir+"/write", s.fingerprint()
		r := s.c.work("@run "+read, args{"allow_commands": []string{read}})
		same(t, "what git showed, in any sandbox", s.in(r.Cwd).read("seen"), "?? seen\nfirst\n")
		r = s.c.work(s.askToRun(write), args{"allow_commands": []string{write}})
		same(t, "its branches", r.Worktree.Branches, []string{"own"})
		s.needsLandlock()
		r = s.c.work("@run "+write, args{"confine": true, "auto_approve": true})
		same(t, "its branches when confined", r.Worktree.Branches, []string{"own"})
		same(t, "the user's repository", s.fingerprint(), before)
	})
}

func TestContractListsModelsAndTakesALabelAndAnEffort(t *testing.T) {
	contract(t, nil, func(t *testing.T, s subject) {
		families := call[task.Models](s.c, "list_models").Families
		i := slices.IndexFunc(families, func(f task.Family) bool {
			return f.Label != "" && !regexp.MustCompile(`auto|default|swift|preview`).MatchString(f.Family) && (len(f.Efforts) > 0 || !slices.Contains([]string{"claude", "codex"}, s.name))
		})
		if i < 0 {
			t.Fatalf("families: %+v", families)
		}
		choice := args{"model": families[i].Label}
		if slices.Contains(families[i].Efforts, "high") {
			choice["effort"] = "high"
		}
		r := s.explore("Mind the aubergine.", choice)
		same(t, "the turn", r.Response+r.Model, "Done."+families[i].ModelIDs[0])
		if s.model != nil && choice["effort"] != nil {
			contains(t, "the request", s.model.lastRequest(), `ffort":"high"`)
		}
		if s.name == "gemini-api" { // the others' further turns are tested with their edits
			again := s.explore("@say More.", args{"continue_task": r.TaskID})
			same(t, "a further turn", fmt.Sprint(again.Response, again.Usage.TotalTokens, len(families)), "More.100 2")
			contains(t, "the request", s.model.lastRequest(), "aubergine", `"role":"model"`)
		}
	})
}
