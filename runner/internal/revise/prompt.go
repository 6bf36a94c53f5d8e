package revise

import (
	"fmt"
	"strings"

	"github.com/coppice/coppice/runner/internal/diff"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// sendPrompt gives the agent the drafts. Its first line is the turn's title.
func sendPrompt(comments []task.Comment, besides string) string {
	title := fmt.Sprintf("Address %d review comments", len(comments))
	if len(comments) == 1 {
		title = "Address a review comment"
	}
	parts := []string{strings.TrimSpace(title + "\n\n" + besides), task.BeforeComments}
	for i, c := range comments {
		part := fmt.Sprintf("Comment %d is on %s.", i+1, describePlace(c))
		if c.Quote != "" {
			part += " The lines:\n" + fenced(c.Quote)
		}
		speaker := "The reviewer says"
		if c.Author != "" {
			speaker = "Another agent, which may be wrong, says"
		}
		parts = append(parts, part+"\n"+speaker+":\n"+fenced(c.Text))
	}
	return strings.Join(parts, "\n\n")
}

func describePlace(c task.Comment) string {
	words := string(text.JSON(c.Path))
	if c.EndLine > c.Line {
		words += fmt.Sprintf(", lines %d to %d", c.Line, c.EndLine)
	} else if c.Line > 0 {
		words += fmt.Sprintf(", line %d", c.Line)
	}
	if c.Side == task.OldSide {
		words += ", as it was before your changes"
	}
	if c.Outdated {
		words += ". That has since changed or gone, so the comment may no longer apply"
	}
	return words
}

// fenced puts words between lines that nothing in them can pass for.
func fenced(words string) string {
	longest, run := 0, 0
	for _, c := range words {
		if run++; c != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", max(3, longest+1))
	return fence + "\n" + task.Printable(words) + "\n" + fence
}

func dropTitle(dropped []task.Place) string {
	names := make([]string, len(dropped))
	for i, place := range dropped {
		names[i] = place.String()
	}
	return text.Line("Drop "+strings.Join(names, ", "), 2000)
}

// dropNote tells the agent of a drop. If there is much to tell, it first leaves out the hunks' lines.
func dropNote(dropped []diff.Dropped) string {
	const roomForHunks, room = 4000, 8000
	var note strings.Builder
	for i, d := range dropped {
		path := text.JSON(d.Path)
		switch {
		case note.Len() > room:
			fmt.Fprintf(&note, "\n- and %d more, which git diff no longer shows", len(dropped)-i)
			return note.String()
		case d.Hunk == "":
			fmt.Fprintf(&note, "\n- your whole change to %s", path)
		case note.Len() > roomForHunks:
			fmt.Fprintf(&note, "\n- your change to %s near line %d", path, d.Line)
		default:
			fmt.Fprintf(&note, "\n- this change to %s:\n%s", path, fenced(strings.TrimSuffix(d.Hunk, "\n")))
		}
	}
	return note.String()
}
