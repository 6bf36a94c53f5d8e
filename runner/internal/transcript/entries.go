package transcript

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math"
	"os"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/task"
)

// pageBytes is about how much of an events file makes one page.
const pageBytes = 64 << 10

// Page reads one page of an events file as entries. A number past the last page gives the last.
func Page(path string, number int) (*task.TranscriptPage, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &task.TranscriptPage{}, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	events := io.NewSectionReader(f, 0, info.Size())
	number = max(0, min(number, int(info.Size()/pageBytes)))
	start := pageStart(events, number)
	for ; start == math.MaxInt64; start = pageStart(events, number) {
		number--
	}
	end, page := pageStart(events, number+1), entryList{steps: map[int]int{}}
	for offset, line := range wholeLines(events, start) {
		if offset >= end {
			break
		}
		page.add(offset, line)
	}
	page.endSpeech()
	return &task.TranscriptPage{Number: number, Entries: page.entries}, nil
}

// pageStart returns the offset of a page, or the largest number if the page has not begun. Within limits, a page
// does not begin in the middle of an answer or a step.
func pageStart(events *io.SectionReader, number int) int64 {
	earliest := int64(number) * pageBytes
	if earliest == 0 {
		return 0
	}
	for offset, line := range wholeLines(events, earliest-1) {
		continues := isEvent(line, "text") || isEvent(line, "step_end") || isEvent(line, "note")
		if offset >= earliest && (!continues || offset >= earliest+pageBytes/2) {
			return offset
		}
	}
	return math.MaxInt64
}

func isEvent(line []byte, name string) bool {
	return bytes.HasPrefix(line, []byte(`{"event":"`+name+`"`))
}

// wholeLines yields each line with its offset, and leaves out one that is still being written.
func wholeLines(events *io.SectionReader, offset int64) iter.Seq2[int64, []byte] {
	return func(yield func(int64, []byte) bool) {
		lines := bufio.NewReader(io.NewSectionReader(events, offset, max(0, events.Size()-offset)))
		for {
			line, err := lines.ReadBytes('\n')
			if err != nil || !yield(offset, line) {
				return
			}
			offset += int64(len(line))
		}
	}
}

// An entryList turns events into entries.
type entryList struct {
	entries []task.Entry
	// steps has the index of each step's entry, by the step's id.
	steps map[int]int
	// speech has the pieces of the entry at speechAt, while the agent is still speaking.
	speech   []byte
	speechAt int
}

func decode[Event any](line []byte) (event Event) {
	_ = json.Unmarshal(line, &event) // a line that a crash cut short is no event
	return event
}

func (l *entryList) add(offset int64, line []byte) {
	head := decode[struct {
		Event, Text string
		Time        time.Time
		Printed     bool
	}](line)
	e := task.Entry{Offset: offset, Time: head.Time, Text: head.Text}
	switch head.Event {
	case "text":
		if e.Kind = task.EntrySpeech; head.Printed {
			e.Kind = task.EntryOutput
		}
		l.speak(e)
		return
	case "step_start":
		l.startStep(e, decode[backend.StepStart](line))
		return
	case "step_end":
		l.endStep(e, decode[backend.StepEnd](line))
		return
	case "task_start":
		start := decode[Start](line)
		e.Kind, e.Turn, e.Text, e.Comments = task.EntryPrompt, start.Turn, start.Prompt, start.Comments
	case "note":
		// A line on stderr can come in the middle of an answer, whose Markdown it must not cut in two.
		e.Kind = task.EntryNote
		l.entries = append(l.entries, e)
		return
	case "message":
		if last := len(l.entries) - 1; last >= 0 && l.entries[last].Kind == task.EntryPrompt &&
			strings.Contains(l.entries[last].Text, e.Text) {
			return // it began the turn
		}
		e.Kind = task.EntryMessage
	case "message_undelivered":
		e.Kind, e.Text = task.EntryNote, "This message is undelivered: "+e.Text
	case "request":
		e.Kind, e.Request = task.EntryRequest, decode[task.AgentRequest](line)
	case "answer":
		e.Kind, e.Decision = task.EntryAnswer, decode[loggedAnswer](line).Decision
	case "request_closed":
		e.Kind, e.Text = task.EntryNote, "A request was closed before the agent had an answer."
	case "fallback":
		run := decode[task.BackendRun](line)
		e.Kind, e.Text = task.EntryNote, fmt.Sprintf("%s stopped (%s), so a fallback carries on.", run.Backend, run.FinishedReason)
	case "result":
		e.Kind, e.Result = task.EntryEnd, new(decode[task.Result](line))
	default:
		return
	}
	l.append(e)
}

func (l *entryList) append(e task.Entry) {
	l.endSpeech()
	l.entries = append(l.entries, e)
}

func (l *entryList) speak(e task.Entry) {
	if e.Text != "" && (len(l.speech) == 0 || l.entries[l.speechAt].Kind != e.Kind) {
		l.append(e)
		l.speechAt = len(l.entries) - 1
	}
	l.speech = append(l.speech, e.Text...)
}

func (l *entryList) endSpeech() {
	if len(l.speech) > 0 {
		l.entries[l.speechAt].Text, l.speech = string(l.speech), nil
	}
}

// startStep leaves out a phase that names nothing, such as the start of an answer.
func (l *entryList) startStep(e task.Entry, start backend.StepStart) {
	if start.Kind == task.PhaseStep && start.Target == "" {
		l.endSpeech()
		delete(l.steps, start.ID)
		return
	}
	e.Kind, e.Step = task.EntryStep, task.Step{Kind: start.Kind, Label: start.Label, Target: start.Target}
	l.append(e)
	l.steps[start.ID] = len(l.entries) - 1
}

func (l *entryList) endStep(e task.Entry, end backend.StepEnd) {
	i, started := l.steps[end.ID]
	if !started && end.Output == "" && !end.Failed {
		return
	} else if !started {
		e.Kind, i = task.EntryStep, len(l.entries)
		l.append(e)
	}
	entry := &l.entries[i]
	entry.Step.Output, entry.Step.DurSeconds = end.Output, end.Seconds
	entry.Ended, entry.Failed = true, end.Failed || end.Refused
}
