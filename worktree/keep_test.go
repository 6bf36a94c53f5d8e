//go:build unix

package worktree_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/coppice/coppice/worktree"
	wt "github.com/coppice/coppice/worktree/worktreetest"
)

func TestKeepingSmallCommitsAddsNoPacks(t *testing.T) {
	t.Parallel()
	r := wt.New(t, "git init -q; for i in $(seq 40); do echo $i >$i; done; "+wt.Commit)
	for i, script := range []string{
		"true",
		"echo loose >1; git commit -qam loose",
		"echo packed >2; git commit -qam packed; git gc -q",
		"git checkout -q --orphan unrelated; echo unrelated >3; git commit -qam unrelated",
	} {
		head := wt.Sh(t, r.Root, script+"; git rev-parse HEAD")
		request := worktree.KeepRequest{Owner: fmt.Sprint("task", i), Commits: []worktree.CommitID{worktree.CommitID(head)}}
		wt.Same(t, script, r.Keep(t.Context(), request), nil)

		archive := string(worktree.Archives(r.StateDir)[0])
		wt.Same(t, script+": the packs", wt.Sh(t, archive, "ls objects/pack/*.pack | wc -l"), "1")
		files := "git archive " + head + " | tar -xO"
		wt.Same(t, script+": the files", wt.Sh(t, archive, files), wt.Sh(t, r.Root, files))
	}
}

func TestALostLooseObjectIsCopiedAgain(t *testing.T) {
	t.Parallel()
	for _, damage := range []string{"rm -f $file", "rm -f $file; : >$file"} {
		for _, noticedBy := range []string{"Keep", "ConfirmKept"} {
			r := wt.New(t, "git init -q; for i in $(seq 40); do echo $i >$i; done; "+wt.Commit)
			keep := func(script string) worktree.CommitID {
				head := worktree.CommitID(wt.Sh(t, r.Root, script+"; git rev-parse HEAD"))
				wt.Same(t, script, r.Keep(t.Context(), worktree.KeepRequest{Owner: "task", Commits: []worktree.CommitID{head}}), nil)
				return head
			}
			keep("true")
			keep("echo lost >1; git commit -qam first")
			origin := keep("echo other >2; git commit -qam second")
			work := keep("echo work >3; git commit -qam third")

			archive, id := string(worktree.Archives(r.StateDir)[0]), wt.Sh(t, r.Root, "git rev-parse HEAD:1")
			wt.Sh(t, archive, fmt.Sprintf("file=objects/%s/%s; ls $file; %s", id[:2], id[2:], damage))
			if noticedBy == "Keep" {
				keep("echo later >4; git commit -qam fourth")
			} else {
				wt.Same(t, "confirming", r.ConfirmKept(t.Context(), origin, work), nil)
			}
			wt.Same(t, damage+", then "+noticedBy, wt.Sh(t, archive, "git cat-file blob "+id), "lost")
		}
	}
}

func TestDamagedWorkIsFoundWithoutTheNoteOfItsOrigin(t *testing.T) {
	t.Parallel()
	r := wt.New(t, wt.Simple)
	origin := worktree.CommitID(wt.Sh(t, r.Root, "git rev-parse HEAD"))
	work := worktree.CommitID(wt.Sh(t, r.Root, "echo work >new; git add new; git commit -qm work; git rev-parse HEAD"))
	wt.Same(t, "keeping", r.Keep(t.Context(), worktree.KeepRequest{Owner: "task", Commits: []worktree.CommitID{origin, work}}), nil)

	id := wt.Sh(t, r.Root, "git rev-parse HEAD:new")
	wt.Sh(t, string(worktree.Archives(r.StateDir)[0]), fmt.Sprintf(
		"rm -r whole; file=objects/%s/%s; ls $file; rm -f $file; echo other | git hash-object -w --stdin >id; "+
			`cp objects/$(sed 's,..,&/,' id) $file`, id[:2], id[2:]))
	wt.Same(t, "confirming", r.ConfirmKept(t.Context(), origin, work), "the archive's copy of the object "+id+" is damaged")
}

func TestTasksKeepTheSameCommitAtOnce(t *testing.T) {
	t.Parallel()
	r := wt.New(t, wt.Simple)
	var origin worktree.CommitID
	for round := range 12 {
		script := fmt.Sprintf("for i in $(seq 25); do echo %d $i >$i; done; git add -A; git commit -qm more", round)
		head := worktree.CommitID(wt.Sh(t, r.Root, script+"; git rev-parse HEAD"))
		var tasks sync.WaitGroup
		for i := range 16 {
			tasks.Go(func() {
				err := r.Keep(t.Context(), worktree.KeepRequest{Owner: fmt.Sprint("task", i), Commits: []worktree.CommitID{head}})
				if err = errors.Join(err, r.ConfirmKept(t.Context(), origin, head)); err != nil {
					t.Error(err)
				}
			})
		}
		tasks.Wait()
		origin = head
	}
}

func TestPruneSparesAnObjectThatIsWrittenAgainMeanwhile(t *testing.T) {
	t.Parallel()
	r := wt.New(t, wt.Simple)
	head := worktree.CommitID(wt.Sh(t, r.Root, "git rev-parse HEAD"))
	wt.Same(t, "keeping", r.Keep(t.Context(), worktree.KeepRequest{Owner: "task", Commits: []worktree.CommitID{head}}), nil)
	archive := worktree.Archives(r.StateDir)[0]
	unused := wt.Sh(t, string(archive), "echo unused | git hash-object -w --stdin")
	again := wt.Sh(t, string(archive), "echo again | git hash-object -w --stdin")
	wt.Sh(t, string(archive), "touch -t 200001010000 objects/??/*; mkdir -p objects/info; mkfifo objects/info/alternates")

	// The pipe holds up the git that lists the live objects, which starts after Prune has listed the old ones.
	pruned := make(chan error)
	go func() { pruned <- archive.Prune(t.Context(), func(string) bool { return true }) }()
	wt.Sh(t, string(archive), "exec 3>objects/info/alternates; rm objects/info/alternates; echo again | git hash-object -w --stdin")
	wt.Same(t, "pruning", <-pruned, nil)
	wt.Same(t, "what is left", wt.Sh(t, string(archive), fmt.Sprintf(`printf '%s\n%s\n' | git cat-file --batch-check`, unused, again)),
		unused+" missing "+again+" blob 6")
}

func TestPruneTakesAPacksOtherFilesWithIt(t *testing.T) {
	t.Parallel()
	r := wt.New(t, wt.Simple)
	head := worktree.CommitID(wt.Sh(t, r.Root, "git rev-parse HEAD"))
	wt.Same(t, "keeping", r.Keep(t.Context(), worktree.KeepRequest{Owner: "task", Commits: []worktree.CommitID{head}}), nil)
	archive := worktree.Archives(r.StateDir)[0]
	wt.Sh(t, string(archive), `mkdir -p objects/pack; cd objects/pack
		touch -t 200001010000 old.idx old.pack old.rev used.idx used.rev without-pack.idx; touch used.pack young.idx`)

	wt.Same(t, "pruning", archive.Prune(t.Context(), func(string) bool { return false }), nil)
	wt.Same(t, "what is left", wt.Sh(t, string(archive), "ls objects/pack"), "used.idx used.pack used.rev young.idx")
}
