//go:build linux

package e2e

import (
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestAnIncludedSecretIsFoundWhereverItStands(t *testing.T) {
	w := newWorld(t)
	w.sh(`echo .env >.worktreeinclude; echo SHARED_TOKEN=5be1c07d93aa41f68e27 >.env.example; cp .env.example .env
		echo DATABASE_URL=postgres://app:Sup3rS3cretPassw0rd@db/app >>.env; echo STRIPE_SECRET_KEY=sk_live_4eC39HqLyjWDarjt >>.env
		echo MAIL_PASSWORD=changeme123 >>.env; echo save-exact=true >.npmrc; git add -A; git commit -qm settings`)
	c := w.serve()
	id := c.work(`grep DATABASE .env >>docs/guide.md; echo "ENV $(grep STRIPE .env)" >Dockerfile
		echo "  - $(grep STRIPE .env)" >compose.yml; { seq 99999; grep STRIPE .env; } >bundle.js
		grep -e SHARED -e MAIL .env >>src/b.txt; echo _authToken=abc >>.npmrc`).TaskID
	const why = ": it holds a secret of the included file .env\n"
	same(t, "unsafe files", reasons(c.diff(id).UnsafeFiles), ".npmrc: its name is that of a credential file\n"+
		"Dockerfile"+why+"bundle.js"+why+"compose.yml"+why+"docs/guide.md"+why)
	w.refusesMerge(c, id, args{}, task.RefusedUnsafeFile, paths(".npmrc", "Dockerfile", "bundle.js", "compose.yml", "docs/guide.md")...)
	lacks(t, "the task's ref", w.sh("git log -p --all"), "Sup3r", "sk_live")
}

func TestMergesAndPromptsClearTheSameNames(t *testing.T) {
	w, m := newWorld(t), newModel(t)
	const write = `mkdir web real; for f in example.env .env.example.local src/.env.d.ts docs/.env.md; do echo PORT=1 >$f; done
		echo 'use flake' >.envrc; echo save-exact=true >web/.npmrc; echo '-----BEGIN CERTIFICATE-----' >ca.pem
		echo A=aubergine >real/.env; echo _authToken=aubergine >real/.npmrc; echo export TOKEN=aubergine >real/.envrc`
	credentials := paths("real/.env", "real/.envrc", "real/.npmrc")
	w.sh(": >.gitignore; git commit -qam 'ignore nothing'")
	c := w.serve()
	w.refusesMerge(c, c.work(write).TaskID, args{}, task.RefusedUnsafeFile, credentials...)

	w.sh(write)
	c = w.with("COPPICE_BACKEND=gemini-api", "GEMINI_API_KEY=dummy", "GOOGLE_GEMINI_BASE_URL="+m.url).serve()
	for tool, a := range map[string]args{
		"review_changes": {"focus": "All.\n@say " + verdictOf("ship")},
		"digest_files":   {"question": "What?", "paths": []string{"."}},
		"explore_task": {"prompt": "What?", "context_files": []string{
			".envrc", "web/.npmrc", "ca.pem", "example.env", "real/.env", "real/.envrc", "real/.npmrc",
		}},
	} {
		var withheld []task.Path
		for _, file := range call[task.Result](c, tool, a).Withheld {
			withheld = append(withheld, file.Path)
		}
		same(t, tool, withheld, credentials)
	}
	contains(t, "the requests", lines(m.requests), "use flake", "save-exact")
	lacks(t, "the requests", lines(m.requests), "aubergine")
}

func TestAFileThatCameAndWentIsNamed(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	id := c.work(`echo one >one.txt; echo draft >draft.txt; echo moved >before.txt; git add -A; git commit -qm first`,
		args{"branch": "feat"}).TaskID
	c.run(`save() { git add -A; git commit -qm "$1"; }
		rm draft.txt; echo two >>one.txt; mv before.txt after.txt; echo later >later.txt; save second`,
		args{"continue_task": id})
	contains(t, "a rewrite's warnings", lines(c.merge(id, args{"strategy": "branch", "dry_run": true}).Warnings),
		"feat is rewritten, and no longer has its commit "+w.sh("git rev-parse --short=12 feat"))
	c.run(printKey+` >key.txt; echo hunter2 >token.txt; git add -A; git commit -qm third; git rm -q key.txt token.txt
		echo last >last.txt; git add -A; git commit -qm fourth`, args{"continue_task": id})
	same(t, "the branch before the merge", w.sh("git log -1 --format=%s feat"), "fourth")
	lacks(t, "what can be pushed before the merge", w.sh("git log -p --all"), "PRIVATE KEY", "hunter2")

	for _, how := range []args{
		{"strategy": "merge", "dry_run": true, "paths": []string{"one.txt"}}, {"strategy": "branch", "dry_run": true}, publish,
	} {
		warnings := lines(c.merge(id, how).Warnings)
		contains(t, "the warnings", warnings, "left out of history: key.txt (it holds a private key), draft.txt, token.txt")
		lacks(t, "the warnings", warnings, "before.txt", "later.txt")
	}
	lacks(t, "the branch", w.sh("git log -p feat"), "PRIVATE KEY", "draft")

	c.run("echo oops >>after.txt; git commit -qam oops; git revert --no-edit HEAD; echo more >more.txt",
		args{"continue_task": id})
	warnings := lines(c.land(id, publish).Warnings)
	contains(t, "a second landing's warnings", warnings, "after.txt")
	lacks(t, "a second landing's warnings", warnings, "rewritten", "one.txt")
}
