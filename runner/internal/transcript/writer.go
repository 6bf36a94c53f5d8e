// Package transcript writes and reads a task's two logs: the .stream file for people, and the .ndjson file
// of events. Neither decides a task's state. It may import backend, task and text.
package transcript

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// maxBytes is the size at which each file stops taking the agent's output.
const maxBytes = 64 << 20

const doneMark = "== done:"

var stepMarks = map[task.StepKind]string{
	task.ReadStep: "→", task.WriteStep: "←", task.RunStep: "$", task.PhaseStep: "●",
}

// Files are the paths of a task's transcript.
type Files struct {
	Stream, Events string
	// Progress holds the latest steps, so that a reader need not parse Events.
	Progress string
}

// A Writer appends one turn. A write that fails never stops the agent; Problems reports it afterwards.
type Writer struct {
	stream, events logFile
	progress       progressFile
	// midLine is set while the stream's last line is open. held is the start of a
	// line that may yet turn out to imitate doneMark.
	midLine bool
	held    string
}

// Open opens the files for appending, and makes them if need be. If it fails, the Writer can still be used,
// and Problems says what it cannot write.
func Open(files Files) (*Writer, error) {
	w := &Writer{progress: progressFile{path: files.Progress, Progress: ReadProgress(files.Progress)}}
	w.progress.Tokens = 0
	w.stream.err, w.events.err = w.stream.open(files.Stream), w.events.open(files.Events)
	if err := cmp.Or(w.stream.err, w.events.err); err != nil {
		w.Close()
		return w, fmt.Errorf("open the transcript: %w", err)
	}
	return w, nil
}

// Close closes the files.
func (w *Writer) Close() { _, _ = w.stream.file.Close(), w.events.file.Close() }

// Size returns the length of the stream file.
func (w *Writer) Size() int64 { return w.stream.size }

// Problems says what the transcript is missing, if anything.
func (w *Writer) Problems() (problems []string) {
	for _, f := range []*logFile{&w.stream, &w.events} {
		if f.err != nil {
			problems = append(problems, "the transcript is incomplete: "+f.err.Error())
		} else if f.full() {
			problems = append(problems,
				fmt.Sprintf("%s reached its limit of %d MiB, and later output is not in it", f.file.Name(), maxBytes>>20))
		}
	}
	return problems
}

// Log appends an event. Its fields are those of detail, a struct.
func (w *Writer) Log(name string, detail any) {
	line := fmt.Sprintf(`{"event":%q,"time":%q`, name, time.Now().UTC().Format(time.RFC3339Nano))
	if fields := text.JSON(detail); len(fields) > len("{}") {
		line += "," + string(fields[1:len(fields)-1])
	}
	w.events.write(line + "}\n")
}

// Begin appends the start of a turn.
func (w *Writer) Begin(start Start) { w.Log("task_start", start) }

// Say appends a line of Coppice's own to the stream.
func (w *Writer) Say(line string) {
	if w.midLine || w.held != "" {
		line = w.held + "\n" + line
	}
	w.midLine, w.held = false, ""
	w.stream.write(line + "\n")
}

// Agent appends what the agent did.
func (w *Writer) Agent(event backend.Event) {
	switch e := event.(type) {
	case backend.Session:
		w.logAgent("session", e)
		w.sayAgent(text.Line(strings.Join(append([]string{"session open"}, e.Facts...), " · "), 1000))
	case backend.StepStart:
		e.Label, e.Target = text.Line(e.Label, 60), text.Line(e.Target, 300)
		w.logAgent("step_start", e)
		w.progress.start(e, w.Size())
		w.sayAgent(strings.TrimSpace(stepMarks[e.Kind] + " " + e.Label + " " + e.Target))
	case backend.Text:
		w.logAgent("text", e)
		w.speak(e.Text)
	case backend.StepEnd:
		e.Output = text.Head(e.Output, 4000)
		w.logAgent("step_end", e)
		w.progress.end(e, w.Size())
		if summary := summarise(e); summary != "" {
			w.sayAgent("  ⎿ " + summary)
		}
	case backend.Spent:
		w.logAgent("spent", e)
		w.progress.end(backend.StepEnd{ID: math.MinInt, Usage: e.Usage}, w.Size())
	case backend.Note:
		e.Text = text.Head(e.Text, 4000)
		w.logAgent("note", e)
		w.sayAgent("! " + text.Line(e.Text, 1000))
	}
}

func (w *Writer) logAgent(name string, e backend.Event) {
	if !w.events.full() {
		w.Log(name, e)
	}
}

func (w *Writer) sayAgent(line string) {
	if !w.stream.full() {
		w.Say(line)
	}
}

// speak appends the agent's text, and indents a line that imitates doneMark.
func (w *Writer) speak(words string) {
	if w.stream.full() {
		return
	}
	var out strings.Builder
	words, w.held = w.held+task.Printable(words), ""
	for line := range strings.Lines(words) {
		if !w.midLine && strings.HasPrefix(line, doneMark) {
			out.WriteByte(' ')
		} else if !w.midLine && strings.HasPrefix(doneMark, line) {
			w.held = line
			break
		}
		out.WriteString(line)
		w.midLine = !strings.HasSuffix(line, "\n")
	}
	w.stream.write(out.String())
}

// Finish ends the turn with its result and the closing line.
func (w *Writer) Finish(result *task.Result) {
	w.Log("result", result)
	if result.Error != "" {
		w.Say(fmt.Sprintf("! %s: %s", result.FinishedReason, text.Line(result.Error, 1000)))
	}
	w.Say(fmt.Sprintf("%s status=%s · %.1fs", doneMark, strings.ToUpper(string(result.Status)), result.DurationSeconds))
}

func summarise(e backend.StepEnd) string {
	parts := []string{text.Line(e.Output, 200)}
	verb := "done"
	if e.Failed {
		verb = "failed"
	}
	switch {
	case e.Seconds >= 1:
		parts = append(parts, fmt.Sprintf("%s in %.1fs", verb, e.Seconds))
	case e.Seconds > 0:
		parts = append(parts, fmt.Sprintf("%s in %.2fs", verb, e.Seconds))
	case e.Failed:
		parts = append(parts, verb)
	}
	if e.Usage.TotalTokens > 0 {
		parts = append(parts, fmt.Sprintf("%d tokens", e.Usage.TotalTokens))
	}
	if e.Usage.ThinkingTokens > 0 {
		parts = append(parts, fmt.Sprintf("%d thinking", e.Usage.ThinkingTokens))
	}
	return strings.TrimPrefix(strings.Join(parts, " · "), " · ")
}
