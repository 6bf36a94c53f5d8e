// Draw turns a screen that tmux captured, on stdin, into an SVG picture. It imports none of
// Coppice's packages.
package main

import (
	"fmt"
	"html"
	"io"
	"log"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const cellWidth, cellHeight, margin = 9, 20, 12

// picture has a class for each of a terminal's style codes, such as s31 for red.
const picture = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" shape-rendering="crispEdges">
<style>svg{font-family:Menlo,'DejaVu Sans Mono',monospace;font-size:15px;fill:#d8dee9}
.s1{font-weight:bold} .s2{opacity:.55}
.s31{fill:#f47067} .s32{fill:#6bc46d} .s33{fill:#daaa3f} .s36{fill:#56d4dd} text.s7{fill:#1c2128}</style>
<rect width="100%%" height="100%%" rx="8" fill="#1c2128"/>
%s</svg>
`

// A token is a change of style, or words with single spaces between them, or spaces.
var token = regexp.MustCompile(`\x1b\[([\d;]*)m|[^\x1b ]+(?: [^\x1b ]+)*| +`)

// restyle returns the classes that apply after an escape sequence with these codes.
func restyle(classes []string, codes string) []string {
	for code := range strings.SplitSeq(codes, ";") {
		// 0 ends every style, and a colour ends the one before it.
		classes = append(slices.DeleteFunc(classes, func(class string) bool {
			return code == "" || code == "0" || code[0] == '3' && strings.HasPrefix(class, "s3")
		}), "s"+code)
	}
	return classes
}

func main() {
	screen, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	var classes []string
	body, right, y := "", 0, margin
	for line := range strings.Lines(string(screen)) {
		x := margin
		for _, match := range token.FindAllStringSubmatch(strings.TrimSuffix(line, "\n"), -1) {
			text, width := match[0], cellWidth*ansi.StringWidth(match[0])
			if text[0] == '\x1b' {
				classes = restyle(classes, match[1])
				continue
			}
			if slices.Contains(classes, "s7") {
				body += fmt.Sprintf(`<rect x="%d" y="%d" width="%d" height="%d"/>`, x, y, width, cellHeight)
			}
			if text[0] != ' ' {
				body += fmt.Sprintf(`<text x="%d" y="%d" textLength="%d" class=%q>%s</text>`,
					x, y+15, width, strings.Join(classes, " "), html.EscapeString(text))
			}
			x += width
		}
		body, right, y = body+"\n", max(right, x), y+cellHeight
	}
	fmt.Printf(picture, right+margin, y+margin, body)
}
