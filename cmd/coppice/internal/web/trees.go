package web

import (
	"cmp"
	"io"
	"net/http"
	"path"
	"strings"

	"github.com/coppice/coppice/runner/task"
)

// ends are the two trees of a diff that a page has shown. Their address is signed, so that no other tree can be read.
type ends struct{ taskID, from, to string }

func (s *Server) signed(e ends) string {
	named := e.taskID + "." + e.from + "." + e.to
	return named + "." + sign(s.access.token, named)
}

func (s *Server) pathOfEnds(e ends) string { return "/diffs/" + s.signed(e) }

func (s *Server) endsOf(r *http.Request) (ends, error) {
	if parts := strings.Split(r.PathValue("ends"), "."); len(parts) == 4 {
		if e := (ends{parts[0], parts[1], parts[2]}); equal(s.signed(e), r.PathValue("ends")) {
			return e, nil
		}
	}
	return ends{}, task.Refuse(task.RefusedNotFound, "this is no diff of a task; reload the page")
}

func pathIn(r *http.Request, name string) (p task.Path) {
	_ = p.UnmarshalText([]byte(r.URL.Query().Get(name)))
	return p
}

// readFile gives read the file that a request names.
func (s *Server) readFile(r *http.Request, read func(io.Reader) error) error {
	e, err := s.endsOf(r)
	if err != nil {
		return err
	}
	req := task.FileRequest{TaskID: e.taskID, Tree: e.to, Path: pathIn(r, "path")}
	if r.URL.Query().Get("side") == string(task.OldSide) {
		req.Tree = e.from
	}
	return s.runner.ReadFile(r.Context(), req, read)
}

// serveFile sends an image as such, and any other file as plain text. Neither can run a script.
func (s *Server) serveFile(w http.ResponseWriter, r *http.Request) {
	sending := false
	err := s.readFile(r, func(content io.Reader) error {
		w.Header().Set("Content-Type", cmp.Or(imageType(pathIn(r, "path")), "text/plain; charset=utf-8"))
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; sandbox")
		sending = true
		_, err := io.Copy(w, content)
		return err
	})
	if err != nil && sending {
		panic(http.ErrAbortHandler) // so that part of a file cannot pass for all of it
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
	}
}

// imageType returns "" for a file that browsers do not show as an image.
func imageType(file task.Path) string {
	switch extension := strings.ToLower(path.Ext(string(file))); extension {
	case ".png", ".jpeg", ".gif", ".webp", ".avif", ".bmp":
		return "image/" + extension[1:]
	case ".jpg":
		return "image/jpeg"
	case ".ico":
		return "image/x-icon"
	case ".svg":
		return "image/svg+xml"
	}
	return ""
}
