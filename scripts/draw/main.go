// Draw turns a screen that tmux captured, on stdin, into an SVG picture.
package main

import (
	"fmt"
	"html"
	"io"
	"log"
	"os"
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const (
	cellWidth, cellHeight, margin = 9, 20, 12
	ink, paper                    = "#d8dee9", "#1c2128"
)

var (
	// A token is a change of style, or words with single spaces between them, or spaces.
	token   = regexp.MustCompile(`\x1b\[([\d;]*)m|[^\x1b ]+(?: [^\x1b ]+)*| +`)
	colours = map[string]string{"31": "#f47067", "32": "#6bc46d", "33": "#daaa3f", "36": "#56d4dd", "39": ink}
)

type style struct {
	colour               string
	bold, faint, inverse bool
}

func (s *style) apply(codes string) {
	for code := range strings.SplitSeq(codes, ";") {
		if colour, known := colours[code]; known {
			s.colour = colour
		} else if code == "0" || code == "" {
			*s = style{colour: ink}
		}
		s.bold, s.faint, s.inverse = s.bold || code == "1", s.faint || code == "2", s.inverse || code == "7"
	}
}

func (s style) draw(text string, x, y, width int) (svg string) {
	attributes := fmt.Sprintf("fill=%q", s.colour)
	if s.inverse {
		svg = fmt.Sprintf(`<rect x="%d" y="%d" width="%d" height="%d" %s/>`, x, y, width, cellHeight, attributes)
		attributes = fmt.Sprintf("fill=%q", paper)
	}
	if s.bold {
		attributes += ` font-weight="bold"`
	} else if s.faint {
		attributes += ` opacity=".55"`
	}
	if text[0] == ' ' {
		return svg
	}
	return svg + fmt.Sprintf(`<text x="%d" y="%d" textLength="%d" %s>%s</text>`, x, y+15, width, attributes, html.EscapeString(text))
}

func main() {
	screen, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	var body strings.Builder
	current, right, y := style{colour: ink}, 0, margin
	for line := range strings.Lines(string(screen)) {
		x := margin
		for _, match := range token.FindAllStringSubmatch(strings.TrimSuffix(line, "\n"), -1) {
			if match[0][0] == '\x1b' {
				current.apply(match[1])
				continue
			}
			width := cellWidth * ansi.StringWidth(match[0])
			body.WriteString(current.draw(match[0], x, y, width))
			x += width
		}
		body.WriteString("\n")
		right, y = max(right, x), y+cellHeight
	}
	fmt.Printf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="Menlo, 'DejaVu Sans Mono', monospace" font-size="15" shape-rendering="crispEdges">
<rect width="100%%" height="100%%" rx="8" fill=%q/>
%s</svg>
`, right+margin, y+margin, paper, body.String())
}
