package web

import (
	"cmp"
	"fmt"
	"html/template"
	"net/http"
	"path"
	"strconv"
	"strings"

	"github.com/coppice/coppice/cmd/coppice/internal/patch"
	"github.com/coppice/coppice/cmd/coppice/internal/web/markup"
	"github.com/coppice/coppice/runner/task"
)

const (
	// A page of a file's diff ends at the first unchanged line after linesPerPage, or else at one of the limits.
	linesPerPage, mostLinesPerPage, mostBytesPerPage = 200, 500, 200_000
	// longestLine is in bytes. The rest of a longer line is behind a link.
	longestLine = 10_000
	// contextLines is how many unchanged lines git shows after a change.
	contextLines = 3
)

// A block is a hunk's header, a run of unchanged lines, or removed lines with those that replace them.
type block struct {
	Hunk    *hunk
	Changed bool
	Lines   []*line
}

type hunk struct {
	ID, Header string
	// Drop names it for a drop. It is "" in a file that comes or goes whole.
	Drop string
	// Gap has the lines above it that the diff leaves out.
	Gap *gap
}

type line struct {
	ID string
	// Kind is "added", "removed" or "unchanged". Old and New are 0 on a side that lacks the line.
	Kind     string
	Old, New int
	code     markup.Line
	text     string
	// CR says that it ends in a carriage return, and NoNewline that it ends the file with no line break.
	CR, NoNewline bool
	// Cut counts the bytes that are left out, and Whole is the address of the file that has them.
	Cut   int
	Whole string
}

func (l *line) Code() template.HTML { return l.code.HTML() }

// setText spells out whatever cannot be seen, so that no code can hide from its reader.
func (l *line) setText(text string) {
	text, l.CR = strings.CutSuffix(text, "\r")
	l.text = task.Verbatim(text)
}

// A linePage is some lines of a file's diff. The first page of a file has a place for each of the Later ones.
type linePage struct {
	Blocks []*block
	// End has the lines after the last hunk.
	End   *gap
	Later []laterPage
}

type laterPage struct {
	patch.Position
	ID, Link string
	Rows     int
}

// A pageCutter says where the pages of a file's diff end.
type pageCutter struct{ lines, bytes int }

// startsPage is given each line in turn.
func (c *pageCutter) startsPage(l patch.Line) bool {
	full := c.lines >= mostLinesPerPage || c.bytes >= mostBytesPerPage
	starts := l.Kind != patch.NoNewline && (full || c.lines >= linesPerPage && (l.Kind == patch.Context || l.Kind == patch.Hunk))
	if starts {
		*c = pageCutter{}
	}
	c.lines, c.bytes = c.lines+1, c.bytes+len(l.Text)
	return starts
}

// A fileLinks makes the ids and addresses of the parts of one file's diff.
type fileLinks struct {
	server *Server
	// ends is the path of the diff, and id that of the file's element.
	ends, id  string
	path, old task.Path
}

func (s *Server) linksOf(r *http.Request) fileLinks {
	return fileLinks{s, "/diffs/" + r.PathValue("ends"), r.URL.Query().Get("id"), pathIn(r, "path"), pathIn(r, "old")}
}

func (f fileLinks) to(part string, query ...any) string {
	return f.server.link(f.ends+part, append(query, "path", quoted(f.path), "old", quoted(f.old), "id", f.id)...)
}

func (f fileLinks) whole(side task.Side) string {
	if side == task.OldSide {
		f.path = cmp.Or(f.old, f.path)
	}
	return f.to("/file", "side", side)
}

func (s *Server) linesPart(r *http.Request) (view, error) {
	e, err := s.endsOf(r)
	if err != nil {
		return view{}, err
	}
	links, start := s.linksOf(r), patch.Start()
	p, err := s.patchOf(r.Context(), e, links.path, links.old)
	if err != nil {
		return view{}, err
	}
	if offset, _ := strconv.ParseInt(r.URL.Query().Get("offset"), 10, 64); offset > 0 {
		start = patch.Position{Offset: min(offset, p.content.Size()), Old: number(r, "oldLine"), New: number(r, "newLine")}
	}
	b := pageBuilder{links: links, edited: p.Status == "modified" || p.Status == "renamed"}
	var cutter pageCutter
	for l, err := range patch.Lines(p.content, start, longestLine) {
		if err != nil {
			return view{}, err
		}
		if starts := cutter.startsPage(l); starts && start.Offset > 0 {
			return view{"lines", b.finish(false)}, nil
		} else if starts {
			b.Later = append(b.Later, laterPage{
				Position: l.At, ID: fmt.Sprint(links.id, "-page-", len(b.Later)+2),
				Link: links.to("/lines", "offset", l.At.Offset, "oldLine", l.At.Old, "newLine", l.At.New),
			})
		}
		if len(b.Later) > 0 {
			b.Later[len(b.Later)-1].Rows++
		} else {
			b.add(l)
		}
	}
	return view{"lines", b.finish(len(b.Later) == 0)}, nil
}

// A pageBuilder sorts a page's lines into blocks.
type pageBuilder struct {
	linePage
	links fileLinks
	// edited says that the file has both sides, and so has lines that the diff leaves out.
	edited bool
	last   *line
}

func (b *pageBuilder) add(l patch.Line) {
	switch l.Kind {
	case patch.Hunk:
		h := &hunk{ID: fmt.Sprint(b.links.id, "-hunk-", l.Old, "-", l.New), Header: task.Verbatim(l.Text)}
		if b.edited {
			h.Drop, h.Gap = fmt.Sprint(quoted(b.links.path), ":", max(1, l.New)), b.links.gap(l.At.Old, l.At.New, l.New-l.At.New)
		}
		b.Blocks = append(b.Blocks, &block{Hunk: h})
		return
	case patch.NoNewline, patch.Binary:
		if b.last != nil {
			b.last.NoNewline = true
		}
		return
	}
	b.last = &line{Kind: "unchanged", Old: l.Old, New: l.New, Cut: l.Cut}
	side, number := task.NewSide, l.New
	switch l.Kind {
	case patch.Added:
		b.last.Kind, b.last.Old = "added", 0
	case patch.Removed:
		b.last.Kind, b.last.New, side, number = "removed", 0, task.OldSide, l.Old
	}
	b.last.setText(l.Text[min(1, len(l.Text)):])
	if b.last.ID = lineID(b.links.id, side, number); l.Cut > 0 {
		b.last.Whole = b.links.whole(side)
	}
	changed := l.Kind != patch.Context
	if n := len(b.Blocks); n == 0 || b.Blocks[n-1].Hunk != nil || b.Blocks[n-1].Changed != changed {
		b.Blocks = append(b.Blocks, &block{Changed: changed})
	}
	current := b.Blocks[len(b.Blocks)-1]
	current.Lines = append(current.Lines, b.last)
}

// finish colours the lines, hunk by hunk. After a file's last page there may be more of the file.
func (b *pageBuilder) finish(isLast bool) linePage {
	colourer := markup.ForFile(path.Base(string(b.links.path)))
	var lines []*line
	for _, block := range b.Blocks {
		if lines = append(lines, block.Lines...); block.Hunk != nil {
			colour(colourer, lines)
			lines = nil
		}
	}
	colour(colourer, lines)
	for _, block := range b.Blocks {
		markChangedWords(block.Lines)
	}
	if isLast && b.edited && b.last != nil && b.last.Kind == "unchanged" && !b.last.NoNewline {
		if n := len(b.Blocks); n == 1 || len(b.Blocks[n-1].Lines) >= contextLines {
			b.End = b.links.gap(b.last.Old+1, b.last.New+1, toTheEnd)
		}
	}
	return b.linePage
}

// colour takes each side by itself, since only then is it code.
func colour(colourer markup.Colourer, lines []*line) {
	for _, side := range []struct{ own, other string }{{"removed", "added"}, {"added", "removed"}} {
		var shown []*line
		var texts []string
		needed := side.own == "added"
		for _, l := range lines {
			if l.Kind != side.other {
				shown, texts, needed = append(shown, l), append(texts, l.text), needed || l.Kind == side.own
			}
		}
		if needed {
			for i, coloured := range colourer.Colour(texts) {
				shown[i].code = coloured
			}
		}
	}
}

// markChangedWords pairs a block's removed lines with its added ones, in order.
func markChangedWords(lines []*line) {
	removed := 0
	for removed < len(lines) && lines[removed].Kind == "removed" {
		removed++
	}
	for i := range min(removed, len(lines)-removed) {
		markup.MarkChanges(&lines[i].code, &lines[removed+i].code)
	}
}
