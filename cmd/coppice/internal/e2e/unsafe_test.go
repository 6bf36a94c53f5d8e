//go:build linux

package e2e

import (
	"strings"
	"testing"

	"github.com/coppice/coppice/runner/task"
)

// printKey is a command that prints what passes for a private key.
const printKey = `printf -- '-----BEGIN %s KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7\n' PRIVATE`

// withIncludes has an included .env, a settings file, an empty one, and packages.
func withIncludes(t *testing.T) *world {
	w := newWorld(t)
	w.sh(`printf 'node_modules/\nlocal.ini\nblank.json\n' >>.gitignore
		printf '.env\nlocal.ini\nblank.json\nweb/node_modules/\n' >.worktreeinclude
		mkdir -p node_modules/a web/node_modules/b testdata; echo a >node_modules/a/index.js; echo web >web/index.js
		echo 'Permission is hereby granted, free of charge, to any person' >web/node_modules/b/LICENSE
		printf 'PORT=3000\nHOST=localhost\nDEBUG=true\nAPI_TOKEN=a81f93bc27d64e05aa19\n' >.env
		printf 'user = someone\nhost = db.internal\npool = 5\n' >local.ini; echo '{}' >blank.json
		for name in edited moved both; do { echo $name; seq 20; ` + printKey + `; } >testdata/$name.pem; done
		echo cart >Cart.test; echo read >readme; git add -A; git commit -qm includes`)
	return w
}

func reasons(files []task.UnsafeFile) (list string) {
	for _, file := range files {
		list += string(file.Path) + ": " + file.Reason + "\n"
	}
	return list
}

func TestUnsafeFilesLandOnlyByName(t *testing.T) {
	w := withIncludes(t)
	c := w.serve()
	id := c.work(`sed -i.bak s/3000/4000/ .env; sed s/5/6/ local.ini >docs/settings.txt; grep TOKEN .env >>src/b.txt
		ln -s ~/repo/node_modules node_modules; ln -s "$PWD/src" here; ln -s ../../x src/out
		echo other >cart.test; mkdir Docs; echo new >Docs/new.md; echo x >id_rsa; ` + printKey + ` >>docs/guide.md
		echo fine >fine.txt`).TaskID
	unsafe := paths(".env.bak", "Docs/new.md", "cart.test", "docs/guide.md", "docs/settings.txt", "here", "id_rsa",
		"node_modules", "src/b.txt", "src/out")
	if w.has("CART.TEST") {
		t.Skip("this disk ignores case")
	}
	contains(t, "the diff", reasons(c.diff(id).UnsafeFiles),
		".env.bak: it copies the included file .env", "Docs/new.md: only case tells it from docs",
		"cart.test: only case tells it from Cart.test", "docs/guide.md: it holds a private key",
		"docs/settings.txt: it copies lines of the included file local.ini", "here: it links into the task's worktree",
		"id_rsa: its name is", "node_modules: it links into your checkout", "src/b.txt: it holds a secret of the included file .env",
		"src/out: it links into the state folder")
	contains(t, "the command", w.coppice("diff", id).stderr, "unsafe to land", "id_rsa")
	lacks(t, "the task's ref", w.sh("git log -p --all"), "a81f93bc27d64e05aa19", "db.internal", "id_rsa")
	same(t, "the rest of the work in its ref", w.sh("git show refs/coppice/"+id+"/work:fine.txt"), "fine")
	for _, strategy := range []string{"squash", "merge", "branch", "apply"} {
		m := w.refusesMerge(c, id, args{"strategy": strategy}, task.RefusedUnsafeFile, unsafe...)
		contains(t, "the refusal", m.Error, "node_modules (it links into your checkout", "allow_files", "paths", "continue_task")
	}
	w.refusesMerge(c, id, args{"paths": []string{"src"}, "allow_files": []string{"src/out"}}, task.RefusedUnsafeFile, "src/b.txt")
	contains(t, "allowing all", c.refusal("merge_task", args{"task_id": id, "allow_files": []string{"."}}), "allow_files")
	c.land(id, args{"paths": []string{"fine.txt"}})
	c.land(id, args{"paths": []string{"id_rsa", "Docs"}, "allow_files": []string{"id_rsa", "Docs"}})
	same(t, "the allowed file", w.sh("git show main:id_rsa"), "x")
	same(t, "an undo", c.undo(id).Undone, true)
}

func TestHarmlessFilesAreNotUnsafe(t *testing.T) {
	w := withIncludes(t)
	c := w.serve()
	id := c.work(`sed 's/TOKEN=.*/TOKEN=/' .env >.env.example; echo '{}' >empty.json; touch nothing
		cp web/node_modules/b/LICENSE LICENSE; ln -s ../src/a.txt docs/link; ln -s /usr/bin/env tool
		echo more >>testdata/edited.pem; git mv testdata/moved.pem testdata/there.pem
		git mv testdata/both.pem testdata/two.pem; echo more >>testdata/two.pem
		git mv readme README; echo 'Set PORT=3000 in .env' >>docs/guide.md`).TaskID
	same(t, "unsafe files", reasons(c.diff(id).UnsafeFiles), "")
	same(t, "files that landed", c.land(id).PathsCount, 14)
}

func TestALargeFileAndANameThatTheTargetGainedAreUnsafeInABatch(t *testing.T) {
	takesLong(t)
	w := newWorld(t)
	c := w.serve()
	batch := c.batch(args{"allow_overlap": true},
		step("large", "dd if=/dev/zero of=big.bin bs=1 count=1 seek=105906175"), step("late", "echo task >notes.txt"))
	w.sh("echo user >Notes.txt; git add -A; git commit -qm notes")
	contains(t, "the diff", reasons(c.diff("late").UnsafeFiles), "notes.txt: only case tells it from Notes.txt")
	m := c.mergeBatch(batch.BatchID)
	same(t, "the batch", m.Refused, task.RefusedUnsafeFile)
	contains(t, "the refusals", asJSON(m.Tasks), "big.bin (it has 101.0 MiB", "notes.txt (only case tells it from Notes.txt)")
	same(t, "main", w.sh("git log -1 --format=%s"), "notes")
	m = c.mergeBatch(batch.BatchID, args{"allow_files": []string{"big.bin"}})
	same(t, "what landed", [2]bool{m.Tasks[0].Merged, m.Tasks[1].Merged}, [2]bool{true, false})
}

func TestTheTasksBranchGetsNoSecret(t *testing.T) {
	w := withIncludes(t)
	c := w.serve()
	id := c.work("echo one >one.txt; git add -A; git commit -qm one", args{"branch": "topic"}).TaskID
	r := c.run("cp .env notes.txt; git add -A; git commit -qm two; echo clean >notes.txt; git commit -qam three",
		args{"continue_task": id})
	contains(t, "the warnings", lines(r.Warnings), "topic does not have", "notes.txt (it copies the included file .env)")
	same(t, "the branch", w.sh("git log -1 --format=%s topic"), "one")
	c.land(id, publish)
	same(t, "the published file", w.sh("git show topic:notes.txt"), "clean")
	lacks(t, "what can be pushed", w.sh("git log -p --all"), "a81f93bc27d64e05aa19")
}

func TestBranchAndMergeNameWhatNoDiffShows(t *testing.T) {
	w := newWorld(t)
	w.sh(`git init -q --bare ../remote; git remote add origin ../remote; git push -q origin main
		echo mine >mine.txt; git add -A; git commit -qm 'Not for others yet'`)
	unpushed := w.sh("git rev-parse --short=12 HEAD")
	c := w.serve()
	id := c.work(`save() { git add -A; git commit -qm "$1"; }
		echo 'password hunter2' >>src/b.txt; echo 1 >grown.txt; save first
		printf 'b\nsafe\n' >src/b.txt; echo 2 >>grown.txt; save second
		` + printKey + ` >>docs/guide.md; save 'add a key'
		echo better >docs/guide.md; save 'remove the key'`).TaskID
	for _, how := range []args{{"strategy": "branch", "dry_run": true}, {"strategy": "merge", "dry_run": true}, publish} {
		m := c.merge(id, how)
		same(t, "the refusal", m.Error, "")
		warnings := lines(m.Warnings)
		contains(t, "the warnings", warnings, "in no diff, in: src/b.txt", "docs/guide.md (it holds a private key)")
		lacks(t, "the warnings", warnings, "grown.txt", "(first)")
		same(t, "the user's commit is named", strings.Contains(warnings, unpushed+" (Not for others yet)"), how["strategy"] != "merge")
	}
	branch := "coppice/" + id
	same(t, "the commits", w.sh("git log --format=%s main.."+branch), "add a key\nsecond\nfirst")
	lacks(t, "the history", w.sh("git log -p "+branch), "PRIVATE KEY")

	c.run("echo more >more.txt", args{"continue_task": id})
	warnings := lines(c.land(id, publish).Warnings)
	contains(t, "a second landing's warnings", warnings, unpushed)
	lacks(t, "a second landing's warnings", warnings, "second")
	c.undo(id)
	w.sh("git push -q origin main")
	lacks(t, "the warnings after a push", lines(c.land(id, publish).Warnings), "no remote")
}

func TestWhatTheUserRemovedFromHistoryDoesNotComeBack(t *testing.T) {
	w := newWorld(t)
	w.sh("echo regretted >oops.txt; echo regretted >>src/a.txt; git add -A; git commit -qm oops")
	c := w.serve()
	script := "sed -i.old 1s/1/one/ src/a.txt; rm src/a.txt.old; git commit -qam agent; echo rest >rest.txt"
	onBranch, merged := c.work(script).TaskID, c.work(script).TaskID
	w.sh("git reset -q --hard HEAD^; echo kept >kept.txt; git add -A; git commit -qm kept")
	for _, m := range []*task.Merge{c.land(onBranch, publish), c.land(merged, args{"strategy": "merge", "target": "main"})} {
		history := w.sh("git log -p -m " + m.Commit)
		lacks(t, "the history", history, "regretted", "oops")
		contains(t, "the history", history, "agent", "+one", "+rest", "+kept")
	}
}
