package web

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"

	"github.com/coppice/coppice/cmd/coppice/internal/patch"
	"github.com/coppice/coppice/cmd/coppice/internal/web/markup"
	"github.com/coppice/coppice/runner/task"
)

const (
	// expandBy is how many more lines one click shows, unless fewer than twice that are left.
	expandBy = 20
	// toTheEnd is the size of the gap after a file's last hunk.
	toTheEnd = 1 << 30
)

// A gap is unchanged lines that a diff leaves out. Its links show some of them, and are "" where they make no sense.
type gap struct {
	ID string
	// Count is 0 if it is not known.
	Count            int
	First, Last, All string
}

// gap returns nil for no lines.
func (f fileLinks) gap(oldLine, newLine, count int) *gap {
	if count <= 0 {
		return nil
	}
	showing := func(skip, show int) string {
		return f.to("/context", "oldLine", oldLine, "newLine", newLine, "count", count, "skip", skip, "show", show)
	}
	g := &gap{ID: fmt.Sprint(f.id, "-gap-", newLine, "-", count), Count: count}
	switch {
	case count == toTheEnd:
		g.Count, g.First = 0, showing(0, expandBy)
	case count <= 2*expandBy:
		g.All = showing(0, count)
	case newLine == 1:
		g.Last = showing(count-expandBy, expandBy)
	default:
		g.First, g.Last = showing(0, expandBy), showing(count-expandBy, expandBy)
	}
	return g
}

// A contextView replaces a gap with some of its lines, and what is left of it.
type contextView struct {
	Above, Below *gap
	Lines        []*line
}

func (s *Server) contextPart(r *http.Request) (view, error) {
	links, count, skip, show := s.linksOf(r), number(r, "count"), number(r, "skip"), min(number(r, "show"), 2*expandBy)
	oldLine, newLine := number(r, "oldLine")+skip, number(r, "newLine")+skip
	v, goesOn := contextView{Above: links.gap(oldLine-skip, newLine-skip, skip)}, false
	err := s.readFile(r, func(content io.Reader) error {
		reader := bufio.NewReaderSize(content, longestLine)
		for n := 1; n < newLine+show; n++ {
			text, cut, size, err := patch.ReadLine(reader)
			if size == 0 || err != nil && !errors.Is(err, io.EOF) {
				return err
			}
			if n >= newLine {
				l := &line{ID: lineID(links.id, task.NewSide, n), Kind: "unchanged", Old: oldLine + n - newLine, New: n, Cut: cut}
				l.setText(text)
				l.Whole, v.Lines = links.whole(task.NewSide), append(v.Lines, l)
			}
		}
		_, err := reader.Peek(1)
		goesOn = err == nil
		return err
	})
	if err != nil && !errors.Is(err, io.EOF) {
		return view{}, err
	}
	colour(markup.ForFile(path.Base(string(links.path))), v.Lines)
	if count != toTheEnd {
		count -= skip + show
	}
	if goesOn {
		v.Below = links.gap(oldLine+show, newLine+show, count)
	}
	return view{"context", v}, nil
}
