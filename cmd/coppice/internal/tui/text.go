package tui

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/coppice/coppice/runner/task"
)

func compact(n int) string {
	switch {
	case n == 0:
		return ""
	case n < 10_000:
		return strconv.Itoa(n)
	case n < 10_000_000:
		return fmt.Sprintf("%dk", n/1000)
	}
	return fmt.Sprintf("%dM", n/1_000_000)
}

func oneLine(text string) string {
	return strings.NewReplacer("\n", " ", "\t", " ").Replace(task.Printable(text))
}

// cell counts the columns that characters take, not the characters.
func cell(text string, width int) string {
	text = ansi.Truncate(text, width, "…")
	return text + strings.Repeat(" ", max(0, width-ansi.StringWidth(text)))
}

func wrap(lines []string, width int) (wrapped []string) {
	for _, line := range lines {
		wrapped = append(wrapped, strings.Split(ansi.Hardwrap(strings.ReplaceAll(line, "\t", "    "), max(1, width), true), "\n")...)
	}
	return wrapped
}

func fill(lines []string, height int) []string {
	height = max(0, height)
	return append(lines[:min(len(lines), height):min(len(lines), height)], make([]string, max(0, height-len(lines)))...)
}

func mark(letter string, on bool) string {
	if on {
		return letter
	}
	return " "
}

// around returns the range of rows that keeps the chosen one in the middle, where it can.
func around(chosen, rows, height int) (first, end int) {
	first = max(0, min(chosen-height/2, rows-height))
	return first, min(rows, first+height)
}
