package tui

import (
	"charm.land/bubbles/v2/help"
	"charm.land/bubbles/v2/key"
)

const marksHelp = "\n\nMarks:  ? waits for an answer   M has messages waiting   U unsafe file" +
	"\n        ! wants attention   S out of scope   ~ may conflict   C would conflict"

// helpSheet just fills a screen of 80 by 24.
func helpSheet() string {
	return help.New().FullHelpView([][]key.Binding{helpColumn(viewKeys), helpColumn(taskKeys)}) + marksHelp
}

// helpColumn joins each binding that has no description to the one before it.
func helpColumn(bindings []key.Binding) (column []key.Binding) {
	for _, b := range bindings {
		if b.Help().Desc != "" {
			column = append(column, b)
			continue
		}
		last := &column[len(column)-1]
		last.SetHelp(last.Help().Key+" "+b.Help().Key, last.Help().Desc)
	}
	return column
}
