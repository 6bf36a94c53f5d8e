package markup

import (
	"html/template"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/alecthomas/chroma/v3/lexers"
	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/renderer"
	"github.com/yuin/goldmark/v2/renderer/html"
)

// longestMarkdown is in bytes. Longer text is a program's output, and is shown as it is.
const longestMarkdown = 32 << 10

// Markdown renders an agent's words. HTML in them is shown as text, an image becomes a link, and only links to the
// web and to mail addresses can be followed.
func Markdown(text string) template.HTML {
	var out strings.Builder
	source := []byte(text)
	if len(text) > longestMarkdown || markdownRenderer().Render(&out, source, markdownParser().Parse(source)) != nil {
		return template.HTML("<pre>" + template.HTMLEscapeString(text) + "</pre>")
	}
	return template.HTML(out.String())
}

var markdownParser = sync.OnceValue(func() parser.Parser {
	return parser.New(parser.WithExtensions(extension.NewGFMParser()))
})

var markdownRenderer = sync.OnceValue(func() html.Renderer {
	own := map[ast.NodeKind]html.NodeRenderer{}
	for _, kind := range []ast.NodeKind{
		ast.KindHTMLBlock, ast.KindRawHTML, ast.KindCodeBlock, ast.KindLink, ast.KindImage, ast.KindAutoLink,
	} {
		own[kind] = html.NodeRendererFunc(renderNode)
	}
	// The policy of the pages allows no style attribute.
	tables := extension.NewTableHTMLRenderer(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))
	return html.New(html.WithHardWraps(), html.WithNodeRenderers(own),
		html.WithExtensions(tables, extension.NewStrikethroughHTMLRenderer(), extension.NewTaskListItemHTMLRenderer()))
})

func renderNode(w io.Writer, source []byte, node ast.Node, entering bool, _ renderer.Context) (ast.WalkStatus, error) {
	var before, after string
	switch n := node.(type) {
	case *ast.HTMLBlock:
		before = "<pre>" + template.HTMLEscapeString(n.Value.Str(source)) + "</pre>"
	case *ast.RawHTML:
		before = template.HTMLEscapeString(n.Value.Str(source))
	case *ast.CodeBlock:
		if entering {
			language, _ := n.Language(source)
			before = codeBlock(language, n.Value.Str(source))
		}
	case *ast.Link:
		before, after = link(n.Destination.Value(source))
	case *ast.Image:
		before, after = link(n.Destination.Value(source))
		before += "[image] "
	case *ast.AutoLink:
		before, after = link(n.Destination.Value(source))
		before += template.HTMLEscapeString(n.Label.Value(source))
	}
	if !entering {
		before = after
	}
	_, err := io.WriteString(w, before)
	return ast.WalkContinue, err
}

func link(destination string) (before, after string) {
	escaped := template.HTMLEscapeString(destination)
	if u, err := url.Parse(destination); err != nil || !slices.Contains([]string{"http", "https", "mailto"}, u.Scheme) {
		return `<span title="` + escaped + `">`, "</span>"
	}
	return `<a href="` + escaped + `" title="` + escaped + `" target="_blank" rel="noopener noreferrer">`, "</a>"
}

func codeBlock(language, code string) string {
	var out strings.Builder
	colourer := Colourer{deadline: time.Now().Add(colouringTime / 10)}
	if language != "" {
		colourer.lexer = lexers.Get(language)
	}
	for _, line := range colourer.Colour(strings.Split(strings.TrimSuffix(code, "\n"), "\n")) {
		out.WriteString(string(line.HTML()) + "\n")
	}
	return "<pre><code>" + out.String() + "</code></pre>\n"
}
