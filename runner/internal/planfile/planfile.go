// Package planfile reads the plan of a batch from a file, and finds the lines of its mistakes. It imports none of
// the core.
package planfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice/coppice/runner/param"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
	"github.com/coppice/coppice/runner/textfile"
)

// MaxBytes is the limit on a plan's file. It has room for a full batch of the longest prompts.
const MaxBytes = 128 << 20

// startsAsJSON matches an object, a comment or a list of objects, none of which can start TOML.
var startsAsJSON = text.Pattern(`^\s*([{/]|\[\s*[{/\]])`)

// Parse reads a plan that a person saved: a BatchRequest in JSON or TOML, or
// a JSON list of tasks. Its errors name the line.
func Parse(data []byte) (req task.BatchRequest, err error) {
	arguments, keys, err := standardize(data)
	if err != nil {
		return req, err
	}
	// A plan that an agent made also has these, which are only for people to read.
	params := append(param.Of(&req),
		param.Param{Name: "summary", Field: new(string)},
		param.Param{Name: "risks", Field: new([]string)},
		param.Param{Name: "open_questions", Field: new([]string)},
	)
	if err := checkKeys(keys, param.Names(params)); err != nil {
		return req, err
	}
	err = param.Decode(arguments, params)
	return req, withLine(err, keys, req.Tasks)
}

// Locate adds a line to an error that is about a task or a key of req, which was read from data.
func Locate(err error, req task.BatchRequest, data []byte) error {
	_, keys, _ := standardize(data)
	return withLine(err, keys, req.Tasks)
}

// standardize returns a plan as a standard JSON object, and its keys.
func standardize(data []byte) (arguments []byte, keys textfile.Keys, err error) {
	content, err := textfile.Decode(data)
	if err != nil {
		return nil, nil, err
	}
	if !startsAsJSON().Match(content) {
		var document map[string]any
		if err := textfile.TOML(content, &document); err != nil {
			return nil, nil, err
		}
		arguments, err = json.Marshal(document)
		return arguments, textfile.TOMLKeys(content), err
	}
	arguments, keys, err = textfile.JSON(content)
	if err != nil || arguments[0] != '[' {
		return arguments, keys, err
	}
	for i, key := range keys {
		keys[i].Path = slices.Concat([]string{"tasks"}, key.Path)
	}
	return slices.Concat([]byte(`{"tasks":`), arguments, []byte("}")), keys, nil
}

// checkKeys refuses the first key that the batch or a task does not take.
func checkKeys(keys textfile.Keys, ofBatch []string) error {
	ofTask := param.Names(param.Of(new(task.BatchTask)))
	for _, key := range keys {
		name, known, others, home := key.Path[0], ofBatch, ofTask, "in a task"
		if name == "tasks" && len(key.Path) > 1 {
			if _, err := strconv.Atoi(key.Path[1]); err != nil {
				return key.Errorf("tasks must be a list: [[tasks]] in TOML, or [{...}] in JSON")
			}
			if len(key.Path) == 2 {
				continue
			}
			name, known, others, home = key.Path[2], ofTask, ofBatch, "at the top of the plan, before the tasks"
		}
		switch lower := strings.ToLower(name); {
		case slices.Contains(known, name):
		case slices.Contains(known, lower):
			return key.Errorf("write the key %q in lower case", name)
		case slices.Contains(others, lower):
			return key.Errorf("%s is misplaced: it belongs %s", name, home)
		default:
			return key.Errorf("unknown key %.100q; the keys here are %s", name, strings.Join(known, ", "))
		}
	}
	return nil
}

// withLine puts a line before the subject of a problem: that of its argument, or else of its task.
func withLine(err error, keys textfile.Keys, tasks []task.BatchTask) error {
	p, isProblem := errors.AsType[*task.Problem](err)
	if !isProblem {
		return err
	}
	line := keys.Line(p.Argument)
	for i, t := range tasks {
		if index := strconv.Itoa(i); p.Subject == "tasks["+index+"]" || t.Name != "" && p.Subject == t.Name {
			// A task may have the argument from the batch.
			line = cmp.Or(keys.Line("tasks", index, p.Argument), line, keys.Line("tasks", index))
			break
		}
	}
	switch {
	case line == 0:
		return err
	case p.Subject == "":
		return task.Within(fmt.Sprint("line ", line), err)
	}
	return task.Within(fmt.Sprintf("line %d: %s", line, p.Subject), err)
}
