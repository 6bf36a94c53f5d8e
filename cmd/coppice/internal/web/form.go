package web

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
)

// A call is a form that was posted. Its fields have the names of the tools' arguments.
type call struct {
	action string
	fields url.Values
}

// decode fills a request from the fields that are not blank. A list has one entry on each line.
func (c call) decode(request any) error {
	for _, p := range param.Of(request) {
		value := strings.ReplaceAll(strings.Join(c.fields[p.Name], "\n"), "\r\n", "\n")
		if strings.TrimSpace(value) == "" {
			continue
		}
		n, notNumber := strconv.Atoi(strings.TrimSpace(value))
		if kind, inWords := p.Type(); kind == "integer" && notNumber != nil {
			return task.Invalid(p.Name, "it must be %s", inWords)
		}
		switch field := p.Field.(type) {
		case *string:
			*field = strings.TrimSpace(value)
		case *bool:
			*field = value == "true"
		case **bool:
			*field = new(value == "true")
		case *int:
			*field = n
		case **int:
			*field = &n
		case *[]string:
			for entry := range strings.Lines(value) {
				if entry = strings.TrimSpace(entry); entry != "" {
					*field = append(*field, entry)
				}
			}
		}
	}
	return nil
}

// subject returns the id of the task or the batch that the call is about.
func (c call) subject() string { return c.fields.Get("task_id") + c.fields.Get("batch_id") }
