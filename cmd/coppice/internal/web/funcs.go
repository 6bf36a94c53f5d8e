package web

import (
	"cmp"
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"

	"github.com/coppice/coppice/cmd/coppice/internal/web/markup"
	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

func nameOf(t task.Summary) string { return cmp.Or(t.Name, t.Prompt, t.TaskID) }

func (s *Server) templateFuncs() template.FuncMap {
	return template.FuncMap{
		"link":     s.link,
		"pathOf":   pathOf,
		"name":     nameOf,
		"state":    stateOf,
		"mode":     modeName,
		"sentence": sentence,
		"clock":    clock,
		"yes":      func(b bool) bool { return b }, // a template takes any pointer for true
		"cost":     costOf,
		"markdown": markup.Markdown,
		"verbatim": task.Verbatim,
		"plural":   words.Plural,
		"count":    words.ShortCount,
		"status":   words.Status,
		"total":    words.Total,
		"usage":    words.Usage,
		"landing":  words.Landing,
		"seconds":  words.Seconds,
		"line":     text.Line,
		"prompt":   shownPrompt,
		"quoted":   quoted,
		"isoTime":  func(t time.Time) string { return t.Format(time.RFC3339) },
		"short":    func(id string) string { return text.Head(id, 7) },
		"spaced":   func(name any) string { return strings.ReplaceAll(fmt.Sprint(name), "_", " ") },
		"add":      func(a, b int) int { return a + b },
		"first":    func(paths []task.Path) []task.Path { return paths[:min(len(paths), shownPaths)] },
		"beyond":   func(paths []task.Path) int { return max(0, len(paths)-shownPaths) },
	}
}

func modeName(mode string) string {
	names := map[string]string{"100644": "a plain file", "100755": "executable", "120000": "a link", "160000": "a submodule"}
	return cmp.Or(names[mode], mode)
}

var (
	firstWord = text.Pattern(`^[a-z]+[ ,']`)
	wholeID   = text.Pattern(`\b([0-9a-f]{7})[0-9a-f]{33,57}\b`)
)

// sentence gives a capital to some words of the core's, unless they begin with a name, and shortens git's ids in them.
func sentence(words string) string {
	if firstWord().MatchString(words) {
		words = strings.ToUpper(words[:1]) + words[1:]
	}
	return wholeID().ReplaceAllString(words, "$1")
}

// clock gives seconds as a stopwatch does. The scripts keep it going in the same form.
func clock(seconds float64) string {
	s := int(seconds + 0.5)
	if s < 3600 {
		return fmt.Sprintf("%d:%02d", s/60, s%60)
	}
	return fmt.Sprintf("%d:%02d:%02d", s/3600, s/60%60, s%60)
}

// shownPaths is the most paths that one list shows.
const shownPaths = 12

// quoted returns a path as an argument that survives a form, whatever its bytes.
func quoted(path task.Path) string { return strconv.QuoteToASCII(string(path)) }
