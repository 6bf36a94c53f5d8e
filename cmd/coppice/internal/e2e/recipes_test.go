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

// scripted makes a back end that gives these answers in turn, and keeps its prompts.
func (w *world) scripted(answers ...string) (prompts func() []string) {
	w.sh("rm -rf ../script; mkdir ../script")
	for i, answer := range answers {
		w.write(fmt.Sprint("../script/answer-", i), answer)
	}
	w.configure("", `[backends.scripted]
		type = "command"
		confine_writable = ["~/script"]
		argv = ["sh", "-c", "cd ~/script; n=$(ls | grep -c prompt); cat >prompt-$n; cat answer-$n 2>/dev/null || cat answer-0"]`)
	return func() (all []string) {
		for i := 0; w.has(fmt.Sprint("../script/prompt-", i)); i++ {
			all = append(all, w.read(fmt.Sprint("../script/prompt-", i)))
		}
		return all
	}
}

var byScript = args{"backend": "scripted"}

func planOf(tasks ...args) string {
	return asJSON(args{"summary": "The summary.", "tasks": tasks, "risks": []string{"A risk."}, "open_questions": []string{}})
}

func verdictOf(verdict string, findings ...args) string {
	return asJSON(args{"summary": "Looked.", "verdict": verdict, "findings": append([]args{}, findings...)})
}

func finding(file string, line int, severity string) args {
	return args{"file": file, "line": line, "severity": severity, "problem": "Wrong.", "fix": "Mend it."}
}

func TestPlanBatchReviewAndMergeNeedNoEditingInBetween(t *testing.T) {
	takesLong(t)
	w, m := newWorld(t), newModel(t)
	c := w.with("COPPICE_BACKEND=agy", "GEMINI_API_KEY=dummy", "GOOGLE_GEMINI_BASE_URL="+m.url).serve()
	planned := c.result(c.begin("plan_task", args{"goal": "Add two files.\n@say " + planOf(
		args{"name": "one", "prompt": "@write src/one 1", "edit_scope": []string{"src"}},
		args{"name": "two", "prompt": "@write src/two 2", "edit_scope": []string{"src"}, "depends_on": []string{"one"}, "acceptance": []string{"It is there."}},
	)}))
	batch := call[task.Waited](c, "batch_tasks", args{"tasks": planned.fields["plan"].(args)["tasks"]})
	same(t, "the batch", endings(batch), "one completed; two completed; ")
	for _, id := range batch.MergeOrder {
		r := call[task.Result](c, "review_changes", args{"task_id": id, "backend": "gemini-api", "focus": "All.\n@say " + verdictOf("ship")})
		same(t, "the verdict", r.Verdict+r.Backend, "shipgemini-api")
		c.land(id, args{"revision": r.ReviewedRevision})
	}
	contains(t, "the last review's request", m.lastRequest(), "+++ b/src/two", "responseJsonSchema")
	lacks(t, "the last review's request", m.lastRequest(), "b/src/one")
	same(t, "what landed", w.sh("git show HEAD:src/one HEAD:src/two"), "1\n2")
}

func TestAPlanThatABatchWouldRefuseGetsOneRepairTurn(t *testing.T) {
	w := newWorld(t)
	scoped := func(name, scope string) args {
		return args{"name": name, "prompt": "touch " + scope, "edit_scope": []string{scope}}
	}
	prompts := w.scripted(planOf(scoped("a", "src"), scoped("b", "src/b.txt")), "Here:\n```json\n"+planOf(scoped("a", "a"), scoped("b", "b"))+"\n```")
	out := w.coppice("plan", "Do it.", "--backend", "scripted", "--constraints", "No new tools.")
	contains(t, "the repair turn", prompts()[1], "No new tools.", "cannot be used", "a (src) and b (src/b.txt)")
	w.write("../plan.json", out.stdout)
	same(t, "the plan, run", w.coppice("batch", "../plan.json").code, 0)

	prompts = w.scripted("I would rather chat.", planOf(scoped("a", "a")))
	r := call[task.Result](w.serve(), "plan_task", byScript, args{"goal": "Again."})
	ended(t, r, task.Error, task.InvalidOutput)
	contains(t, "the result", r.Error+r.Response, "after a repair turn", `"a" is in use`, "I would rather chat.", "The summary.")
	same(t, "turns, and the plan", fmt.Sprint(len(prompts()), r.Plan), "2 <nil>")

	w.scripted(planOf(scoped("c", "c")))
	c := w.serve()
	r = c.wait(call[task.Handle](c, "plan_task", byScript, args{"goal": "Later.", "format": "markdown", "background": true}).TaskID)
	contains(t, "a plan in the background", r.Prompt+r.Response+r.Plan.Tasks[0].Name, "Plan: Later.", "## 1. c", "## Risks\n\n- A risk.c")
}

func TestAReviewMarksStrayFindingsAndStaysWithItsRevision(t *testing.T) {
	w := newWorld(t)
	w.scripted(verdictOf("ship_with_fixes", finding("b/src/a.txt", 2, "nit"), finding("src/a.txt", 20, "major"), finding("docs/guide.md", 1, "critical"), finding("src/b.txt", 1, "minor")))
	c := w.serve()
	work := c.work("sed -i 1s/1/one/ src/a.txt; rm src/b.txt")
	r := call[task.Result](c, "review_changes", byScript, args{"task_id": work.TaskID})
	places := ""
	for _, f := range r.Findings {
		places += fmt.Sprintln(f.File, f.Line, f.InChange)
	}
	same(t, "the findings", places, "docs/guide.md 1 false\nsrc/a.txt 20 false\nsrc/b.txt 1 true\nsrc/a.txt 2 true\n")
	same(t, "where it ran, and on what", r.Cwd+r.ReviewedRevision, work.Cwd+work.Revision)
	kept := c.diff(work.TaskID).Reviews[0]
	same(t, "the diff's review", fmt.Sprint(kept.ReviewTaskID, kept.Verdict, kept.Stale, len(kept.Findings)), r.TaskID+"ship_with_fixesfalse 4")
	contains(t, "coppice diff", w.coppice("diff", work.TaskID).stderr, "ship_with_fixes")
	c.work("touch more", args{"continue_task": work.TaskID})
	same(t, "after another turn", c.diff(work.TaskID).Reviews[0].Stale, true)
	c.land(work.TaskID)
	same(t, "tasks", len(c.list()), 2)
}

func TestAReviewTakesACommitABaseOrTheWorkingTree(t *testing.T) {
	w := newWorld(t)
	prompts := w.scripted(verdictOf("ship"))
	c := w.serve()
	contains(t, "a clean checkout", c.refusal("review_changes", byScript), "nothing to review")
	contains(t, "two changes", c.refusal("review_changes", byScript, args{"commit": "HEAD", "base": "main"}), "at most one")
	contains(t, "a bad commit", c.refusal("review_changes", byScript, args{"commit": "nowhere"}), "commit: ")
	w.sh("git checkout -qb side; for f in one two; do echo $f >$f; git add $f; git commit -qm $f; done; echo loose >loose; rm src/b.txt; ln -s a.txt src/b.txt")
	w.sh("git update-ref refs/heads/main $(git commit-tree -p main -m moved $(git mktree </dev/null))")
	for i, change := range []args{{}, {"commit": "HEAD~1"}, {"commit": "HEAD~2"}, {"base": "main"}} {
		ended(t, call[task.Result](c, "review_changes", byScript, change), task.Success, task.Completed)
		same(t, fmt.Sprint(change), strings.Join(regexp.MustCompile(`\+\+\+ b/\S+`).FindAllString(prompts()[i], -1), ""), []string{
			"+++ b/loose+++ b/src/b.txt", "+++ b/one", "+++ b/.gitignore+++ b/docs/guide.md+++ b/src/a.txt+++ b/src/b.txt", "+++ b/one+++ b/two",
		}[i])
	}
}

func TestWhatDoesNotFitOnePromptGoesInParts(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	w.sh("seq 70000 >big; echo small >small")
	prompts := w.scripted(verdictOf("ship", finding("big", 1, "nit")), verdictOf("block", finding("small", 1, "major")))
	r := call[task.Result](w.serve(), "review_changes", byScript)
	same(t, "the review", fmt.Sprint(r.Parts, r.Verdict, len(r.Findings)), "2block2")
	same(t, "the lines that were shown", len(regexp.MustCompile(`(?m)^\+(\d+|small)$`).FindAllString(lines(prompts()), -1)), 70001)

	r = call[task.Result](w.serve(), "digest_files", onAgy, args{"question": "Count.\n@say Noted.", "paths": []string{"big"}, "max_bytes_per_file": 500_000})
	same(t, "the digest", fmt.Sprint(r.Status, r.Parts, r.Ingested), "success4 [{big 408894 false}]")
	same(t, "notes in the last prompt", strings.Count(w.lastAgyCall().Prompt, "\nNoted.\n"), 4)
}

func TestADigestReportsWhatItTookCutAndLeft(t *testing.T) {
	t.Parallel()
	for _, inGit := range []bool{true, false} {
		t.Run(fmt.Sprint("in git: ", inGit), func(t *testing.T) {
			w := newWorld(t)
			w.sh(`echo hidden >src/x.log; echo far >../outside.txt; ln -s ../../outside.txt src/link.txt; printf 'a\0b' >src/binary.txt
				printf '\377\376w\0i\0d\0e\0' >src/utf16.TXT; echo test >src/a_test.txt; echo other >src/other.md; echo last >src/z.txt`)
			if !inGit {
				w.sh("rm -rf .git")
			}
			prompts := w.scripted("The answer.")
			c := w.serve()
			r := call[task.Result](c, "digest_files", byScript, args{
				"question": "What?", "paths": []string{w.path("docs/*.md"), "src", "gone"}, "extensions": []string{".txt", "log", "md"}, "exclude": []string{"*_test.txt", "src/other.md"},
				"max_bytes_per_file": 10, "max_total_bytes": 22,
			})
			same(t, "ingested", fmt.Sprint(r.Response, r.Ingested), "The answer.[{src/a.txt 10 true} {docs/guide.md 6 false} {src/b.txt 2 false} {src/utf16.TXT 4 false}]")
			contains(t, "skipped", fmt.Sprint(r.Skipped, r.Warnings), "{gone it matches no file", "{src/binary.txt it is binary", "{src/link.txt it is a symlink", "{src/z.txt max_total_bytes", "cut 1 and left out 1")
			contains(t, "the prompt", prompts()[0], "\nwide\n", "(only the start of it)")
			lacks(t, "the prompt", prompts()[0], "hidden", "far\n")
			contains(t, "only an ignored file", c.refusal("digest_files", byScript, args{"question": "What?", "paths": []string{"src/x.log"}}), "no file is left", "ignored")
		})
	}
}

func TestPlantedSecretsReachNoPromptTranscriptOrRequest(t *testing.T) {
	w, m := newWorld(t), newModel(t)
	const password = "aubergine"
	body := strings.Repeat("QUJD", 16) + "\n"
	w.write("notes.txt", "-----BEGIN RSA PRIVATE KEY-----\n"+strings.Repeat(body, 20)+"-----END RSA PRIVATE KEY-----\n")
	w.sh(": >.gitignore; echo KEY=" + password + " >.env; echo " + password + " >prod.env; git add -A; git commit -qm oops")
	w.sh("sed -i 10s/QUJD/RUZH/ notes.txt; echo more >>.env; git mv prod.env harmless; echo fine >fine; ln -s .env alias; git add alias")
	c := w.with("COPPICE_BACKEND=gemini-api", "GEMINI_API_KEY=the-api-key", "GOOGLE_GEMINI_BASE_URL="+m.url).serve()
	withheld := func(tool string, a args) (names []task.Path) {
		r := call[task.Result](c, tool, a)
		ended(t, r, task.Success, task.Completed)
		for _, file := range r.Withheld {
			names = append(names, file.Path)
		}
		return names
	}
	same(t, "a review", withheld("review_changes", args{"focus": "All.\n@say " + verdictOf("ship")}), paths(".env", "harmless", "notes.txt"))
	same(t, "a digest", withheld("digest_files", args{"question": "What?", "paths": []string{"."}, "exclude": []string{"harmless"}, "max_bytes_per_file": 50}), paths(".env", "notes.txt"))
	same(t, "context", withheld("explore_task", args{"prompt": "What?", "context_files": []string{"alias", "notes.txt", "fine"}}), paths("alias", "notes.txt"))
	same(t, "requests", len(m.requests), 3)
	lacks(t, "the requests", lines(m.requests), password, "QUJD", "the-api-key")
	same(t, "state files that hold one", w.sh("grep -rl -e "+password+" -e QUJD -e the-api-key ../state || true"), "")
}

func TestBrainstormGivesScoredIdeas(t *testing.T) {
	w := newWorld(t)
	prompts := w.scripted(asJSON(args{"ideas": []args{{"title": "Cache it", "description": "Keep it.", "feasibility": 5, "impact": 3, "novelty": 1}}}))
	out := w.coppice("brainstorm", "Faster tests", "--backend", "scripted", "--methodology", "scamper", "--idea-count", "2", "--domain", "Go")
	contains(t, "the prompt", prompts()[0], "Give 2 ideas", "substitute", "Faster tests", "Its field:\nGo")
	contains(t, "the output", out.stdout+out.stderr, "1. Cache it (feasibility 5, impact 3, novelty 1)", "gave 1 ideas, not 2")
}

func TestARecipeThatIsNotInTheBackgroundExitsThreeWhileItGoesOn(t *testing.T) {
	w := newWorld(t)
	w.scripted(asJSON(args{"ideas": []args{}}))
	out := w.sh("coppice brainstorm x --backend scripted --background=false --wait-ms 0 || echo status $?; coppice wait || true")
	contains(t, "the output", out, "status 3")
}

func TestAPartThatFailsKeepsWhatWasFoundAndGivesNoVerdict(t *testing.T) {
	w := newWorld(t)
	w.sh("seq 70000 >big")
	prompts := w.scripted(verdictOf("ship", slices.Repeat([]args{finding("big", 1, "critical")}, 300)...), " ")
	c := w.serve()
	reply := c.result(c.begin("review_changes", byScript))
	r := c.wait(reply.fields["task_id"].(string))
	ended(t, r, task.Error, task.EmptyAnswer)
	same(t, "the review", fmt.Sprint(r.Verdict, r.FindingsCount, len(reply.text) < 20_000, strings.Count(w.read(r.FindingsFile), "critical")), "300 true 300")
	contains(t, "what to do", r.Error+r.ResumeHint, "in part 2 of 2", "same call again")
	resumed := regexp.MustCompile(`new line (\d+) @@\n\+(\d+)\n`).FindStringSubmatch(prompts()[1])
	same(t, "the number of the second part's first line", resumed[1], resumed[2])

	w.scripted("Noted.", " ")
	r = call[task.Result](w.serve(), "digest_files", byScript, args{"question": "What?", "paths": []string{"big"}, "max_bytes_per_file": 500_000})
	ended(t, r, task.Error, task.EmptyAnswer)
	contains(t, "a digest", r.Response, "Noted.")
}

func TestAReviewHidesNothingThatItDoesNotOwnUpTo(t *testing.T) {
	w := newWorld(t)
	prompts := w.scripted(verdictOf("ship", finding("evil.sh", 1, "critical")))
	w.sh(`echo PASSWORD=aubergine >prod.env; git add -A; git commit -qm oops; git clone -q --depth 1 file://$PWD ../shallow
		git submodule -q add ../shallow lib; git commit -qm lib; echo edit >>lib/src/a.txt
		mv prod.env conf.txt; seq 50 >>conf.txt; echo 'evil.sh binary' >.gitattributes; echo plain >evil.sh; printf 'caf\351\n' >src/latin.py`)
	c := w.serve()
	r := call[task.Result](c, "review_changes", byScript)
	same(t, "the review", fmt.Sprint(r.Verdict, " ", r.Withheld[0].Path, " ", r.Skipped[0].Path), "ship_with_fixes conf.txt lib")
	contains(t, "the prompt", prompts()[0], "+plain", "+caf")
	lacks(t, "the prompt", prompts()[0], "aubergine")
	contains(t, "a shallow clone", c.refusal("review_changes", byScript, args{"cwd": w.dir + "/shallow", "commit": "HEAD"}), "--deepen")

	r = call[task.Result](w.with("AGY_MCP_ROOT="+w.path("src")).in("src").serve(), "review_changes", byScript)
	contains(t, "in a jail", prompts()[1]+lines(r.Warnings), "+caf", "AGY_MCP_ROOT")
	lacks(t, "in a jail", prompts()[1], "evil.sh")

	work := c.work("@write new x\n"+strings.Repeat(".", 300), onAgy, args{"acceptance": []string{"It is thorough."}})
	call[task.Result](c, "review_changes", byScript, args{"task_id": work.TaskID})
	contains(t, "a task's brief", prompts()[2], "It is thorough.")
}

func TestABlindPlannerGetsTheFileNamesAndNoHistoryOutlivesItsTask(t *testing.T) {
	w, m := newWorld(t), newModel(t)
	c := w.with("COPPICE_BACKEND=gemini-api", "GEMINI_API_KEY=dummy", "GOOGLE_GEMINI_BASE_URL="+m.url).serve()
	call[task.Result](c, "plan_task", args{"goal": "Go.\n@say " + planOf(args{"name": "a", "prompt": "x", "edit_scope": []string{"src"}})})
	contains(t, "the request", m.lastRequest(), "docs/guide.md")
	w.sh("seq 200000 >big")
	same(t, "parts", call[task.Result](c, "review_changes", args{"focus": "All.\n@say " + verdictOf("ship")}).Parts, 2)
	w.awaitRest()
	w.sh("find ../state -type f -exec touch -d 2001-01-01 {} +; coppice gc")
	same(t, "what is left", fmt.Sprint(len(c.list()), w.sh("ls ../state/conversations")), "0")
}
