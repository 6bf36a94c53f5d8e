// Package markup turns code and Markdown into HTML in which all of the text stays text.
// It imports nothing of Coppice's.
package markup

import (
	"html/template"
	"strings"
	"time"

	"github.com/alecthomas/chroma/v3"
	"github.com/alecthomas/chroma/v3/lexers"
)

const (
	// longestColoured is in bytes. Code with a longer line is minified, and slow to colour.
	longestColoured = 2000
	// colouringTime bounds the time that one Colourer takes. What is left by then stays plain.
	colouringTime = 250 * time.Millisecond
)

// A Line is a line of code, with the class of each of its bytes. The class 0 is none.
type Line struct {
	text    string
	classes []byte
	// changed is nil, or says which bytes are in changed words.
	changed []bool
}

// A Colourer colours code of one language.
type Colourer struct {
	lexer    chroma.Lexer
	deadline time.Time
}

// ForFile returns a Colourer for the language that a file's name suggests.
func ForFile(name string) Colourer {
	return Colourer{lexers.Match(name), time.Now().Add(colouringTime)}
}

// Colour colours lines that follow each other.
func (c Colourer) Colour(texts []string) []Line {
	code := strings.Join(texts, "\n") + "\n"
	classes, lines, start := make([]byte, len(code)), make([]Line, len(texts)), 0
	colourable := c.lexer != nil
	for i, text := range texts {
		lines[i] = Line{text: text, classes: classes[start : start+len(text)]}
		start += len(text) + 1
		colourable = colourable && len(text) <= longestColoured
	}
	if !colourable || len(texts) == 0 {
		return lines
	}
	tokens, err := c.lexer.Tokenise(&chroma.TokeniseOptions{State: "root"}, code)
	if err != nil {
		return lines
	}
	for token := range tokens {
		if !strings.HasPrefix(code, token.Value) || time.Now().After(c.deadline) {
			break
		}
		class := classOf(token.Type)
		for i := range len(token.Value) {
			classes[i] = class
		}
		code, classes = code[len(token.Value):], classes[len(token.Value):]
	}
	return lines
}

// classOf returns a letter that the style sheet knows.
func classOf(t chroma.TokenType) byte {
	switch {
	case t == chroma.KeywordType, t == chroma.NameClass, t == chroma.NameBuiltin, t == chroma.NameAttribute:
		return 't'
	case t.InCategory(chroma.Keyword), t == chroma.NameTag, t == chroma.GenericHeading, t == chroma.GenericSubheading:
		return 'k'
	case t.InCategory(chroma.Comment):
		return 'c'
	case t.InSubCategory(chroma.LiteralString):
		return 's'
	case t.InCategory(chroma.Literal), t == chroma.NameConstant:
		return 'n'
	case t == chroma.NameFunction, t == chroma.NameDecorator:
		return 'f'
	}
	return 0
}

// HTML returns the line with a span for each colour, and a mark around its changed words.
func (l Line) HTML() template.HTML {
	var out strings.Builder
	isChanged := func(i int) bool { return l.changed != nil && i >= 0 && i < len(l.text) && l.changed[i] }
	for start, end := 0, 0; start < len(l.text); start = end {
		for end < len(l.text) && l.classes[end] == l.classes[start] && isChanged(end) == isChanged(start) {
			end++
		}
		piece := template.HTMLEscapeString(l.text[start:end])
		if class := l.classes[start]; class != 0 {
			piece = `<span class="` + string(rune(class)) + `">` + piece + "</span>"
		}
		if isChanged(start) && !isChanged(start-1) {
			piece = "<mark>" + piece
		}
		if isChanged(start) && !isChanged(end) {
			piece += "</mark>"
		}
		out.WriteString(piece)
	}
	return template.HTML(out.String())
}
