package web

import (
	"errors"
	"fmt"
	"html/template"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/coppice/coppice/runner/task"
)

// A view is a template's name and its data.
type view struct {
	name string
	data any
}

// A page makes a whole page, and a part makes what a script puts into one.
type (
	page func(*http.Request, *task.Fleet) (title string, v view, err error)
	part func(*http.Request) (view, error)
)

// A layout is what surrounds every page.
type layout struct {
	Title, Repository, Checkout string
	InGit                       bool
	Waiting                     int
	Backends                    []string
	Main                        template.HTML
}

func (s *Server) servePage(show page) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		l := layout{Repository: filepath.Base(s.checkout), Checkout: s.checkout, InGit: s.inGit, Backends: s.runner.Backends()}
		status, main := http.StatusOK, view{}
		fleet, err := s.monitor.Fleet(r.Context())
		if err == nil {
			l.Waiting = fleet.Waiting()
			l.Title, main, err = show(r, fleet)
		}
		if to, moved := errors.AsType[movedTo](err); moved {
			http.Redirect(w, r, s.access.root+string(to), http.StatusSeeOther)
			return
		} else if err != nil {
			l.Title, main = "Not shown", view{"failure", s.refusal(err, nil)}
		}
		if task.HasCode(err, task.RefusedNotFound) {
			status = http.StatusNotFound
		}
		l.Main = s.render(main)
		send(w, status, s.render(view{"layout", l}))
	}
}

func (s *Server) servePart(show part) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v, err := show(r)
		if err != nil {
			v = view{"failed-part", s.refusal(err, nil)}
		}
		send(w, http.StatusOK, s.render(v))
	}
}

// A movedTo is the lasting path of a page that was asked for by a name, which may come to mean another task.
type movedTo string

func (movedTo) Error() string { return "the page has another address" }

// byID returns a movedTo unless the request names its task or batch by this id.
func byID(r *http.Request, id string) error {
	if r.PathValue("id") == id {
		return nil
	}
	rest := strings.TrimPrefix(r.URL.Path, path.Dir(pathOf(id))+"/"+r.PathValue("id"))
	return movedTo(strings.TrimSuffix(pathOf(id)+rest+"?"+r.URL.RawQuery, "?"))
}

func missingPage(*http.Request, *task.Fleet) (string, view, error) {
	return "", view{}, task.Refuse(task.RefusedNotFound, "there is no page at this address").Do(task.ActionList, "", "")
}

func (s *Server) render(v view) template.HTML {
	var out strings.Builder
	if err := s.templates.ExecuteTemplate(&out, v.name, v.data); err != nil {
		slog.Error("cannot render a page", "error", err)
		return template.HTML(template.HTMLEscapeString(err.Error()))
	}
	return template.HTML(out.String())
}

// send leaves no control character in a page, and nothing that changes the direction of its text.
func send(w http.ResponseWriter, status int, page template.HTML) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, task.Printable(string(page)))
}

// link returns the address of a path under the root, with names and values for its query. It leaves out an empty
// value, and the number 0.
func (s *Server) link(path string, query ...any) string {
	values := url.Values{}
	for i := 0; i+1 < len(query); i += 2 {
		if value := fmt.Sprint(query[i+1]); value != "" && query[i+1] != 0 {
			values.Set(fmt.Sprint(query[i]), value)
		}
	}
	return strings.TrimSuffix(s.access.root+path+"?"+values.Encode(), "?")
}

// pathOf returns the path of a task's or a batch's page.
func pathOf(id string) string {
	if task.IsBatchID(id) {
		return "/batches/" + id
	}
	return "/tasks/" + id
}

// number returns a parameter of the query that is a whole number, or else 0.
func number(r *http.Request, name string) int {
	n, _ := strconv.ParseUint(r.URL.Query().Get(name), 10, 31)
	return int(n)
}
