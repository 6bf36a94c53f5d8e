//go:build unix

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coppice/coppice/runner/task"
)

var (
	steeringMessages = flag.Int("steering.messages", 40, "how many messages the test of steering under kills sends")
	steeringSeed     = flag.Uint64("steering.seed", 1, "the seed of that test")
)

const senders = 4

// A ledger has what the senders were told. A call whose server was killed may have had its effect or not.
type ledger struct {
	mu sync.Mutex
	// numbers has each message's place in the task's order, and decisions each command's answer.
	numbers   map[string]int
	decisions map[string]string
	withdrawn map[string]bool
	kills     int
}

// A sender messages and answers one task through a server of its own, which it sometimes kills during a call.
type sender struct {
	w      *world
	c      *client
	random *rand.Rand
	ledger *ledger
}

// try returns nil if the call was refused, or if its server died first.
func try[Reply any](s *sender, tool string, arguments args, mayKill bool) *Reply {
	arguments["task_id"] = "job"
	p := s.c.begin(tool, arguments)
	if mayKill && s.random.IntN(8) == 0 {
		time.Sleep(time.Duration(s.random.IntN(8000)) * time.Microsecond) // this picks the moment, and waits for nothing
		s.c.kill()
		s.c = s.w.serve()
		s.ledger.note(func() { s.ledger.kills++ })
		return nil
	}
	var result struct {
		IsError           bool
		StructuredContent *Reply
	}
	raw := s.c.await(p).Result
	must(s.w.t, json.Unmarshal(raw, &result))
	if result.IsError && arguments["text"] != nil {
		s.w.t.Errorf("a message was refused: %s", raw)
	}
	if result.IsError {
		return nil
	}
	return result.StructuredContent
}

func (l *ledger) note(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

func (s *sender) send(text string) {
	deliveries := slices.Concat(slices.Repeat([]string{"steer"}, 16), []string{"queue", "queue", "queue", "interrupt"})
	receipt := try[task.MessageReceipt](s, "message_task", args{"text": text, "delivery": deliveries[s.random.IntN(20)]}, true)
	if receipt == nil {
		return
	}
	var number int
	_, err := fmt.Sscanf(receipt.MessageID, "msg_%d", &number)
	must(s.w.t, err)
	withdrawn := s.random.IntN(20) == 0 && try[task.MessageReceipt](s, "message_task", args{"withdraw": receipt.MessageID}, false) != nil
	s.ledger.note(func() { s.ledger.numbers[text], s.ledger.withdrawn[text] = number, withdrawn })
}

// answer waits for a request or for the task's end, and races the other senders to answer.
func (s *sender) answer() (finished bool) {
	seen := s.c.watch("job", args{"wait": true, "brief": true})
	for _, request := range seen.Requests {
		decision := []string{"allow", "deny"}[s.random.IntN(2)]
		if try[task.Answered](s, "answer_task", args{"request_id": request.ID, "decision": decision}, true) == nil {
			continue
		}
		s.ledger.note(func() {
			if s.ledger.decisions[request.Target] != "" {
				s.w.t.Errorf("%s took two answers", request.ID)
			}
			s.ledger.decisions[request.Target] = decision
		})
	}
	return seen.Finished
}

func TestNoMessageOrAnswerIsLostRepeatedOrReorderedUnderKills(t *testing.T) {
	w := newWorld(t)
	self, err := os.Executable()
	must(t, err)
	w.configure("", fmt.Sprintf("[backends.scribe]\ntype = 'acp'\nargv = [%q, %q]", self, scribeArgument))
	c := w.serve()
	c.start("Begin.", isolated, args{"name": "job", "backend": "scribe", "ask": true})

	book := &ledger{numbers: map[string]int{}, decisions: map[string]string{}, withdrawn: map[string]bool{}}
	var sending sync.WaitGroup
	for i := range senders {
		s := &sender{w: w, c: w.serve(), random: rand.New(rand.NewPCG(*steeringSeed, uint64(i))), ledger: book}
		sending.Go(func() {
			for n := range *steeringMessages / senders {
				s.send(fmt.Sprintf("note-%d-%d", i, n))
				s.answer()
				// Now and then the task is left to finish, so that messages meet the end of its last turn.
				if n%10 == 9 {
					s.answerUntilFinished()
				}
			}
			s.answerUntilFinished()
		})
	}
	sending.Wait()

	account := readAccount(w, c.watch("job").TranscriptFile)
	checkMessages(t, book, account, strings.Split(w.read("../scribe"), "\n"))
	checkAnswers(t, book, account, w.read("../scribe"))
	t.Logf("%d messages were acknowledged and %d shown as undelivered; %d answers; %d turns, and %d lost; %d kills",
		len(book.numbers), len(account.undelivered), len(book.decisions), account.turns, account.lost, book.kills)
}

// An account is what a task's transcript says of its messages and requests.
type account struct {
	delivered, undelivered []string
	// late has the last command of each turn that was interrupted. Its answer may have come too late.
	late        []string
	turns, lost int
}

func readAccount(w *world, file string) (s account) {
	var lastAsked []string
	for line := range strings.Lines(w.read(file)) {
		var e struct {
			Event, Text, Target string
			Reason              task.Reason `json:"finished_reason"`
		}
		must(w.t, json.Unmarshal([]byte(line), &e))
		switch {
		case e.Event == "message":
			s.delivered = append(s.delivered, e.Text)
		case e.Event == "message_undelivered":
			s.undelivered = append(s.undelivered, e.Text)
		case e.Event == "request":
			lastAsked = []string{e.Target}
		case e.Reason == task.Interrupted:
			s.late, s.turns = append(s.late, lastAsked...), s.turns+1
		case e.Reason == task.Lost:
			s.lost++
		case e.Event == "result":
			s.turns++
			same(w.t, "why a turn ended", e.Reason, task.Completed)
		}
	}
	return s
}

func checkMessages(t *testing.T, book *ledger, s account, scribed []string) {
	t.Helper()
	seen := slices.DeleteFunc(scribed, func(line string) bool { return !messageWord.MatchString(line) })
	same(t, "what the transcript says was delivered", s.delivered, seen)
	last, times := 0, map[string]int{}
	for _, text := range slices.Concat(seen, s.undelivered) {
		if times[text]++; times[text] > 1 {
			t.Errorf("%s was repeated", text)
		}
	}
	for _, text := range seen {
		if number := book.numbers[text]; number != 0 && number < last {
			t.Errorf("%s, which is msg_%d, came after msg_%d", text, number, last)
		}
		last = max(last, book.numbers[text])
	}
	for text := range book.numbers {
		if book.withdrawn[text] && slices.Contains(seen, text) {
			t.Errorf("%s was withdrawn, and delivered", text)
		} else if !book.withdrawn[text] && times[text] == 0 {
			t.Errorf("%s was lost", text)
		}
	}
	// A server that is killed as it starts a turn loses that turn. Nothing else may leave a message undelivered.
	if len(s.undelivered) > 0 && s.lost == 0 || len(seen) < *steeringMessages/2 {
		t.Errorf("%d were delivered, and %q were not, with %d turns lost", len(seen), s.undelivered, s.lost)
	}
}

func checkAnswers(t *testing.T, book *ledger, s account, scribed string) {
	t.Helper()
	for command, decision := range book.decisions {
		given, times := strings.Count(scribed, command+" "+decision+"\n"), strings.Count(scribed, command+" ")
		if times != given || given > 1 || given == 0 && !slices.Contains(s.late, command) {
			t.Errorf("the answer to %s was %s; the agent got that %d times, and %d answers in all", command, decision, given, times)
		}
	}
	if len(book.decisions) == 0 {
		t.Error("no request was answered")
	}
}

func (s *sender) answerUntilFinished() {
	for finished := false; !finished; {
		finished = s.answer()
	}
}
