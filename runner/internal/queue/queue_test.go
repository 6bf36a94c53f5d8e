//go:build unix

package queue

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// A fixture is a queue in a folder of its own, whose tasks the test names.
type fixture struct {
	Queue
	t        *testing.T
	parallel int
	tickets  map[string]*Ticket
}

func newFixture(t *testing.T, parallel int) *fixture {
	return &fixture{Queue{t.TempDir()}, t, parallel, map[string]*Ticket{}}
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) join(e Entry, after ...string) *Ticket {
	f.t.Helper()
	var before []Entry
	for _, name := range after {
		before = append(before, f.tickets[name].Entry)
	}
	ticket, err := f.Join(e, f.parallel, before...)
	f.must(err)
	f.t.Cleanup(ticket.Close)
	f.tickets[e.Task] = ticket
	return ticket
}

func (f *fixture) joinAll(names string) {
	f.t.Helper()
	for name := range strings.FieldsSeq(names) {
		f.join(Entry{Task: name})
	}
}

func (f *fixture) begin(name string) bool {
	f.t.Helper()
	begun, err := f.Begin(f.tickets[name].Entry, f.parallel)
	f.must(err)
	return begun
}

func (f *fixture) leave(name string) {
	f.t.Helper()
	f.must(f.Leave(f.tickets[name].Entry, f.parallel))
}

func (f *fixture) admits(want string) {
	f.t.Helper()
	entries, err := f.Admitted(f.parallel)
	f.must(err)
	var names []string
	for _, e := range entries {
		names = append(names, e.Task)
	}
	if got := strings.Join(names, " "); got != want {
		f.t.Errorf("admitted %q, want %q", got, want)
	}
}

// signals returns all that was sent to a task so far.
func (f *fixture) signals(name string) (all string) {
	f.t.Helper()
	const end = Signal('.')
	f.Send(f.tickets[name].Entry, end)
	for {
		signal, err := f.tickets[name].Next()
		f.must(err)
		if signal == end {
			return all
		}
		all += string(rune(signal))
	}
}

func TestEntriesAreAdmittedInTheOrderTheyJoined(t *testing.T) {
	f := newFixture(t, 2)
	f.joinAll("a b c d e f g h i j k") // place 10 sorts before place 2 in the folder
	f.admits("a b")
	if f.begin("c") || !f.begin("b") {
		t.Error("Begin does not follow the order")
	}
	f.leave("c")
	f.admits("a b")
	f.leave("b")
	f.admits("a d")
	if f.Has(f.tickets["b"].Entry) || !f.Has(f.tickets["a"].Entry) {
		t.Error("Has does not follow Leave")
	}
}

func TestLeavingRemovesEveryFileOfAnEntry(t *testing.T) {
	f := newFixture(t, 1)
	f.joinAll("running held")
	f.begin("running")
	f.must(f.Hold(f.tickets["held"].Entry, "running", f.parallel))
	f.leave("running")
	f.leave("held")
	f.leave("held")
	if files, _ := os.ReadDir(f.Dir); len(files) > 0 {
		t.Errorf("left behind: %v", files)
	}
}

func TestAFullLimitHoldsUpOnlyItsOwnEntries(t *testing.T) {
	f := newFixture(t, 4)
	backend, batch, unlimited := NewLimit("codex", 1), NewLimit("batch", 2), NewLimit("agy", 0)
	f.join(Entry{Task: "a", Backend: backend, Batch: batch})
	f.join(Entry{Task: "b", Backend: backend})
	f.join(Entry{Task: "c", Backend: unlimited, Batch: batch})
	f.join(Entry{Task: "d", Backend: unlimited, Batch: batch})
	f.join(Entry{Task: "e", Backend: unlimited})
	f.admits("a c e")
	f.leave("a")
	f.admits("b c d e")
}

func TestAnEntryWaitsForItsDependenciesWithoutTakingASlot(t *testing.T) {
	f := newFixture(t, 3)
	f.joinAll("a other b")
	f.join(Entry{Task: "both"}, "a", "b")
	f.joinAll("later")
	f.leave("a")
	f.admits("other b later")
	f.begin("later")
	f.begin("other")
	f.leave("b")
	f.admits("other both later")
}

func TestARunningEntryKeepsItsSlotFromAnEarlierOne(t *testing.T) {
	f := newFixture(t, 1)
	f.joinAll("held next awaited")
	f.must(f.Hold(f.tickets["held"].Entry, "awaited", f.parallel))
	if got := f.signals("next"); got != string(rune(Moved)) {
		t.Errorf("the entry behind a held one got %q", got)
	}
	f.begin("next")
	f.leave("awaited")
	f.admits("next")
	f.leave("next")
	f.admits("held")
}

func TestLeavingWakesOnlyThoseThatCanBegin(t *testing.T) {
	f := newFixture(t, 2)
	f.joinAll("running awaited")
	f.begin("running")
	f.begin("awaited")
	f.join(Entry{Task: "dependant"}, "running")
	f.joinAll("held last")
	f.must(f.Hold(f.tickets["held"].Entry, "awaited", f.parallel))
	f.leave("awaited")
	for name, want := range map[string]string{"running": "", "dependant": "", "held": "m", "last": ""} {
		if got := f.signals(name); got != want {
			t.Errorf("%s got %q, want %q", name, got, want)
		}
	}
	f.begin("held")
	f.joinAll("awaited") // a further turn does not take the slot back
	f.admits("running held")
}

func TestOneChildAtATimeBorrowsItsParentsSlot(t *testing.T) {
	f := newFixture(t, 1)
	limit := NewLimit("codex", 1)
	f.join(Entry{Task: "parent", Backend: limit})
	f.begin("parent")
	f.joinAll("stranger")
	f.join(Entry{Task: "first", Parent: "parent", Backend: limit})
	f.join(Entry{Task: "second", Parent: "parent"})
	f.join(Entry{Task: "grandchild", Parent: "first"})
	f.join(Entry{Task: "of_a_waiting_parent", Parent: "stranger"})
	f.admits("parent first grandchild")
	f.leave("first")
	f.admits("parent second")
}

func TestAnEntrySurvivesItsFileName(t *testing.T) {
	limit := rapid.Custom(func(t *rapid.T) Limit {
		return NewLimit(rapid.String().Draw(t, "name"), rapid.IntRange(0, 1024).Draw(t, "width"))
	})
	rapid.Check(t, func(t *rapid.T) {
		e := Entry{
			Place: rapid.IntMin(1).Draw(t, "place"), Turn: rapid.IntMin(1).Draw(t, "turn"),
			Task:    rapid.StringMatching(`task_[0-9a-f]{8}`).Draw(t, "task"),
			Parent:  rapid.StringMatching(`(task_[0-9a-f]{8})?`).Draw(t, "parent"),
			After:   rapid.StringMatching(`([01]{0,63}1)?`).Draw(t, "after"),
			Backend: limit.Draw(t, "backend"), Batch: limit.Draw(t, "batch"),
		}
		if got, ok := parseEntry(e.name()); !ok || got != e {
			t.Fatalf("%q reads as %+v", e.name(), got)
		}
	})
}

// Supervisors of other releases share the folder, so these names must not change.
func TestTheNamesOnDisk(t *testing.T) {
	f := newFixture(t, 1)
	f.join(Entry{Task: "task_a", Turn: 1})
	f.begin("task_a")
	b := f.join(Entry{Task: "task_b", Turn: 2, Parent: "task_a", Batch: Limit{0xbeef, 3}}, "task_a")
	f.must(f.Hold(b.Entry, "task_a", f.parallel))
	for _, stray := range []string{"notes.txt", "x-y-z-", "3-task_c-1--bad"} {
		f.must(os.WriteFile(f.Dir+"/"+stray, nil, 0o600))
	}
	const first, second = "1-task_a-1-", "2-task_b-2-task_a-0+0+beef+3+01"
	for _, name := range []string{first, first + ".bell", first + ".running", second, second + ".held"} {
		_, err := os.Lstat(f.Dir + "/" + name)
		f.must(err)
	}
	if entries, _ := f.Entries(); !slices.Equal(entries, []Entry{f.tickets["task_a"].Entry, b.Entry}) {
		t.Errorf("entries: %+v", entries)
	}
}

func TestAFullQueueTakesOnlyAnEntryThatCanBegin(t *testing.T) {
	f := newFixture(t, 1)
	f.joinAll("running")
	for place := 2; place <= MaxWaiting; place++ {
		f.must(os.WriteFile(f.File(Entry{Place: place, Task: fmt.Sprint("t", place)}), nil, 0o600))
	}
	f.joinAll("last")
	if _, err := f.Join(Entry{Task: "extra"}, f.parallel); err == nil || !strings.Contains(err.Error(), "full") {
		t.Errorf("one past the limit: %v", err)
	}
	f.join(Entry{Task: "child", Parent: "running"})
	f.admits("running child")
}

func TestAnEntryIsAliveWhileAnyProcessHoldsItsTicket(t *testing.T) {
	f := newFixture(t, 1)
	ticket := f.join(Entry{Task: "a"})
	child := exec.Command("cat")
	child.ExtraFiles = ticket.Files()
	stdin, err := child.StdinPipe()
	f.must(err)
	f.must(child.Start())
	ticket.Close()
	if !f.Alive(ticket.Entry) {
		t.Error("dead while a child holds the ticket")
	}
	f.must(stdin.Close())
	f.must(child.Wait())
	f.Send(ticket.Entry, Cancel) // must not block, although nobody reads
	if f.Alive(ticket.Entry) || !f.Has(ticket.Entry) {
		t.Error("an entry whose holder has exited must be dead, and still in the queue")
	}
	f.leave("a")
	if f.Alive(ticket.Entry) {
		t.Error("alive after it left")
	}
}

func TestSignalsReachOnlyTheirOwnTicket(t *testing.T) {
	f := newFixture(t, 1)
	f.joinAll("a b c")
	f.Send(f.tickets["b"].Entry, Acknowledge)
	f.Send(f.tickets["b"].Entry, Cancel)
	f.leave("a")
	if b, c := f.signals("b"), f.signals("c"); b != "acm" || c != "" {
		t.Errorf("b got %q, and c %q", b, c)
	}
}
