//go:build linux

package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coppice/coppice/runner/task"
)

var (
	faultTasks = flag.Int("faults.tasks", 10, "how many tasks the fault test runs")
	faultSeed  = flag.Uint64("faults.seed", 1, "the seed of the fault test's choices")
	faultDisks = flag.Bool("faults.disks", false, "fill disks too, which needs a mount namespace: -exec 'unshare -rm'")
)

// The agent notes each file in a ledger once it is written, and says when it is done.
const ledgerAgent = `setsid sleep 3600 >/dev/null 2>&1 &
for file in a b c d e f; do echo $COPPICE_TASK_ID >$file; echo $file >>~/ledger/$COPPICE_TASK_ID; sleep 0.05; done
echo done >>~/ledger/$COPPICE_TASK_ID`

// faultText is how a full disk or a pruned object shows in an error.
var faultText = regexp.MustCompile(`(?i)no space|full disk|I/O error|write error|unable to|couldn.t write|bad object|missing`)

func TestRandomKillsLeaveOnlyTrueStates(t *testing.T) {
	takesLong(t)
	needs(t, "setsid")
	w := newWorld(t)
	w.sh("mkdir ../ledger")
	disks := w.mountDisks()
	before := w.fingerprint()
	random := rand.New(rand.NewPCG(*faultSeed, 0))
	servers := []*client{w.serve(), w.serve(), w.serve()}
	hit, kills := map[string]bool{}, map[string]int{}
	for started := 0; started < *faultTasks; {
		for range 1 + random.IntN(3) {
			servers[random.IntN(3)].begin("general_task", isolated, args{"prompt": ledgerAgent, "background": random.IntN(2) == 0})
		}
		// The pause is the fault's random moment, not a wait for anything.
		<-time.After(time.Duration(random.IntN(300)) * time.Millisecond)
		role := []string{"server", "supervisor", "agent"}[random.IntN(3)]
		targets := slices.DeleteFunc(w.processes(), func(p ownProcess) bool { return p.role != role })
		if pick := random.IntN(1 << 20); role == "server" {
			servers[pick%3].kill()
			servers[pick%3] = w.serve()
			kills[role]++
		} else if len(targets) > 0 {
			target := targets[pick%len(targets)]
			hit[target.task] = true
			_ = syscall.Kill(target.pid, syscall.SIGKILL)
			kills[role]++
		}
		if accident := w.randomAccident(random, disks); accident != "" {
			kills[accident]++
		}
		if len(w.queue()) > 16 {
			call[task.Waited](servers[0], "wait_tasks", args{"any": true})
		}
		records, _ := filepath.Glob(w.recordFile("*"))
		started = len(records)
	}
	// Each server answers its last calls before it exits, so no more tasks appear.
	for _, c := range servers[1:] {
		c.quit()
	}
	c := servers[0]
	eventually(t, "only the last server is left", func() bool {
		call[task.Waited](c, "wait_tasks")
		return len(w.processes()) == 1
	})

	reasons := map[task.Reason]int{}
	records, _ := filepath.Glob(w.recordFile("*"))
	w.sh("coppice gc; " + deleteRefs + "; git gc -q --prune=now")
	for _, record := range records {
		id := filepath.Base(filepath.Dir(record))
		reasons[w.checkTruth(c, id, hit[id], kills["full disk"]+kills["prune"] > 0)]++
	}
	t.Logf("seed %d: %d tasks; faults %v; outcomes %v", *faultSeed, len(records), kills, reasons)
	same(t, "the checkout", w.fingerprint(), before)
	w.sh("git fsck --strict")
	same(t, "git's lock files", w.sh("find .git -name '*.lock'"), "")
	c.work("true")
	eventually(t, "the queue is empty", func() bool { return len(w.queue()) == 0 })
	w.checkLocksAreFree()

	must(t, c.cmd.Process.Signal(syscall.SIGQUIT))
	<-c.gone
	_, goroutines, _ := strings.Cut(w.read(c.log), "SIGQUIT")
	contains(t, "the server's goroutines", goroutines, "stdio.Serve")
	lacks(t, "the server's goroutines", goroutines, "internal/watch", "internal/supervisor", "internal/submit", "os/exec")
}

// mountDisks gives the state folder and the git folder a disk each, if the flag asks for that.
func (w *world) mountDisks() (disks []string) {
	if !*faultDisks {
		return nil
	}
	w.sh("mkdir -p ../state; mv .git ../git; mkdir .git")
	disks = []string{w.state, w.path(".git")}
	for _, disk := range disks {
		must(w.t, syscall.Mount("none", disk, "tmpfs", 0, "size=4g,mode=700"))
		w.t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
	}
	w.sh("cp -a ../git/. .git")
	return disks
}

// randomAccident sometimes harms what the running tasks depend on, and says how. Each command may fail in a race.
func (w *world) randomAccident(random *rand.Rand, disks []string) string {
	switch pick := random.IntN(16); {
	case pick == 0:
		w.sh(deleteRefs + " || true")
		return "deleted refs"
	case pick == 1:
		w.sh(deleteRefs + " || true; git gc -q --prune=now || true")
		return "prune"
	case pick == 2:
		w.coppice("gc")
		return "coppice gc"
	case pick < 5 && len(disks) > 0:
		disk := disks[random.IntN(len(disks))]
		var usage syscall.Statfs_t
		must(w.t, syscall.Statfs(disk, &usage))
		full := fmt.Sprint("nr_blocks=", usage.Blocks-usage.Bfree+uint64(random.IntN(8)))
		if syscall.Mount("none", disk, "tmpfs", syscall.MS_REMOUNT, full) != nil {
			return "" // it has grown meanwhile
		}
		<-time.After(time.Duration(random.IntN(400)) * time.Millisecond) // how long the fault lasts
		must(w.t, syscall.Mount("none", disk, "tmpfs", syscall.MS_REMOUNT, "size=4g"))
		return "full disk"
	}
	return ""
}

// checkTruth compares a task's result and its restored files with its ledger. With accidents, a task may fail of those.
func (w *world) checkTruth(c *client, id string, wasHit, accidents bool) task.Reason {
	t := w.t
	r := c.wait(id)
	ledger, _ := os.ReadFile(w.dir + "/ledger/" + id)
	written := strings.Fields(string(ledger))
	switch done := slices.Contains(written, "done"); {
	case r.Status == task.Success && done:
	case wasHit && (r.FinishedReason == task.Lost || r.FinishedReason == task.Crashed):
	case r.FinishedReason == task.Lost && len(written) == 0: // its server died while starting it
	case accidents && r.Status == task.Error && faultText.MatchString(r.Error+r.Notes):
	default:
		t.Errorf("%s ended as %s (%s); it was hit: %t, and wrote %v", id, r.FinishedReason, r.Error, wasHit, written)
	}
	show := "true"
	written = slices.DeleteFunc(written, func(entry string) bool { return entry == "done" })
	for _, file := range written {
		show += "; cat " + file
		if r.Audit == nil && r.AuditNote == "" || r.Audit != nil && !slices.Contains(r.FilesTouched, task.Path(file)) {
			t.Errorf("%s wrote %s, which its audit lacks: %s", id, file, r.AuditNote)
		}
	}
	if len(written) > 0 {
		folder := w.in(c.discard(id, args{"restore": true}).Path)
		same(t, "the files of "+id, folder.sh(show), lines(slices.Repeat([]string{id}, len(written))))
		c.discard(id)
	}
	return r.FinishedReason
}

func (w *world) checkLocksAreFree() {
	locks, _ := filepath.Glob(w.state + "/locks/*")
	for _, path := range locks {
		f, err := os.Open(path)
		must(w.t, err)
		if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
			w.t.Errorf("%s is still held", path)
		}
		_ = f.Close()
	}
}
