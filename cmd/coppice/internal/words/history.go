package words

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/task"
)

// History tells a task's or a batch's history in lines that are safe for a terminal. Unless whole, it cuts long texts
// and lists short.
func History(h task.History, whole bool) string {
	var parts []string
	for _, one := range h.Tasks {
		parts = append(parts, History(one, whole))
	}
	if h.BatchID == "" {
		parts = append(parts, heading(h))
	}
	for _, turn := range h.Turns {
		parts = append(parts, pastTurn(turn, whole))
	}
	var end []string
	for _, l := range h.Landings {
		end = append(end, Landing(l))
	}
	end = append(end, strings.TrimSpace(h.BatchID+" total: ")+" "+Total(h.Total))
	for _, warning := range h.Warnings {
		end = append(end, "warning: "+warning)
	}
	return task.Printable(strings.Join(append(parts, strings.Join(end, "\n")), "\n\n"))
}

func heading(h task.History) string {
	name := h.TaskID
	if h.Name != "" {
		name += " (" + h.Name + ")"
	}
	facts := []string{name + ": " + string(h.Status)}
	if h.Review != task.NoReview {
		facts = append(facts, string(h.Review))
	}
	if h.Target != "" {
		facts = append(facts, "target "+h.Target)
	}
	if h.ForkOf != "" {
		facts = append(facts, "a fork of "+h.ForkOf)
	}
	return strings.Join(facts, " · ")
}

func pastTurn(turn task.PastTurn, whole bool) string {
	facts := []string{fmt.Sprintf("turn %d", turn.Turn), string(turn.Kind)}
	if turn.Backend != "" {
		facts = append(facts, strings.TrimSpace(turn.Backend+" "+turn.Model))
	}
	if turn.FromTurn != nil {
		facts = append(facts, fmt.Sprint("from turn ", *turn.FromTurn))
	}
	if turn.Synced && turn.Kind != task.SyncTurn {
		facts = append(facts, "synced first")
	}
	facts = append(facts, Status(turn.Status, turn.FinishedReason), Seconds(turn.DurationSeconds))
	if facts = append(facts, Usage(turn.Usage)...); turn.TakenBack {
		facts = append(facts, "taken back")
	}
	lines := []string{strings.Join(facts, " · ")}
	field := func(label, text string, most int) {
		if text != "" {
			lines = append(lines, labelled(label, text, most, whole))
		}
	}
	if len(turn.Comments) > 0 {
		turn.Prompt, _, _ = strings.Cut(turn.Prompt, task.BeforeComments)
	}
	field("prompt", turn.Prompt, 20)
	for _, c := range turn.Comments {
		field("comment", c.String()+": "+c.Text, 5)
	}
	for _, message := range turn.Messages {
		field("message", message, 5)
	}
	field("answer", turn.Response, 8)
	field("error", turn.Error, 5)
	field("files", changedFiles(turn.Files), 20)
	if v := turn.Verify; v != nil && v.Passed {
		field("check", "passed: "+v.Command, 3)
	} else if v != nil {
		field("check", "failed: "+v.Command, 3)
	}
	return strings.Join(lines, "\n")
}

// labelled indents every line of a text, so that none can pass for one of ours.
func labelled(label, text string, mostLines int, whole bool) string {
	const mostCharacters = 300
	lines := strings.Split(strings.TrimSpace(task.Printable(text)), "\n")
	if more := len(lines) - mostLines; more > 0 && !whole {
		lines = append(lines[:mostLines], "… and "+Plural(more, "more line"))
	}
	for i, line := range lines {
		if characters := []rune(line); len(characters) > mostCharacters && !whole {
			line = string(characters[:mostCharacters]) + "…"
		}
		lines[i], label = strings.TrimRight(fmt.Sprintf("  %-8s %s", label, line), " "), ""
	}
	return strings.Join(lines, "\n")
}

func changedFiles(changes []task.Change) string {
	var lines []string
	for _, c := range changes {
		lines = append(lines, ChangedPath(c)+" ("+c.Status+", "+ChangedLines(c)+")")
	}
	return strings.Join(lines, "\n")
}

// ChangedPath names a changed file, with its old name and new mode if it has them.
func ChangedPath(c task.Change) string {
	path := c.Path.String()
	if c.OldPath != "" {
		path = c.OldPath.String() + " -> " + path
	}
	if c.NewMode != "" {
		path += " (mode " + c.NewMode + ")"
	}
	return path
}

// ChangedLines gives a change's counts.
func ChangedLines(c task.Change) string {
	if c.Binary {
		return "binary"
	}
	return fmt.Sprintf("+%d -%d", c.Added, c.Deleted)
}

// Landing says where and how work landed.
func Landing(l task.PastLanding) string {
	line := fmt.Sprintf("landed: %s on %s", l.Strategy, l.Target)
	switch {
	case l.URL != "":
		line = "landed: " + l.URL + " on " + l.Target
	case l.Found:
		line = "landed: found on " + l.Target
	case l.Commit != "":
		line += fmt.Sprintf(" as %.12s", l.Commit)
	}
	if line += ", " + Plural(l.FilesCount, "file"); l.Undone {
		line += ", and undone"
	}
	return line
}

// Usage gives the tokens and the cost, where they are known.
func Usage(u task.Usage) (facts []string) {
	if u.TotalTokens > 0 {
		facts = append(facts, Plural(u.TotalTokens, "token"))
	}
	if u.CostUSD > 0 {
		facts = append(facts, fmt.Sprintf("$%.4f", u.CostUSD))
	}
	return facts
}

// Total gives the turns, time, tokens and cost.
func Total(t task.Total) string {
	facts := append([]string{Plural(t.Turns, "turn"), Seconds(t.DurationSeconds)}, Usage(t.Usage)...)
	switch {
	case t.CostUnknownTurns > 0 && t.Usage.CostUSD > 0:
		facts[len(facts)-1] += ", plus the unknown cost of " + Plural(t.CostUnknownTurns, "turn")
	case t.CostUnknownTurns > 0:
		facts = append(facts, "cost unknown")
	}
	return strings.Join(facts, " · ")
}

// Comment shows a draft with its lines.
func Comment(c task.Comment) string {
	head := c.ID + " " + c.String()
	if c.Outdated {
		head += " (outdated)"
	}
	if c.Author != "" {
		head += ", from " + task.Printable(c.Author)
	}
	if c.NoWriteAccess {
		head += ", who has no write access"
	}
	indent := func(mark, text string) string {
		return "\n" + mark + strings.ReplaceAll(task.Printable(text), "\n", "\n"+mark)
	}
	if c.Quote != "" {
		head += indent("  | ", c.Quote)
	}
	return head + indent("    ", strings.TrimSpace(c.Text))
}

// Status gives a status with its reason, unless that goes without saying.
func Status(status task.Status, reason task.Reason) string {
	if cmp.Or(reason, task.Completed) == task.Completed {
		return string(status)
	}
	return fmt.Sprintf("%s (%s)", status, reason)
}

// Seconds gives a length of time.
func Seconds(s float64) string {
	if d := time.Duration(s * float64(time.Second)); d >= time.Minute {
		return d.Round(time.Second).String()
	}
	return fmt.Sprintf("%.1fs", s)
}
