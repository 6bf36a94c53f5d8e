package forgemock

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	token = "dummy"
	// pageSize is small whatever the client asks for, so that tests read several pages.
	pageSize = 2
)

// An object is a JSON reply. Its keys are spelled out apart from the client's types, so a wrong tag there fails a test.
type object map[string]any

// SignOut makes the forge reject the token, or accept it again.
func (m *Mock) SignOut(out bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.signedOut = out
}

// RateLimit refuses the next calls, and tells each to wait for after.
func (m *Mock) RateLimit(calls int, after time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.limitedCalls, m.limitedFor = calls, after
}

// DropNextReply does the work of the next call whose path contains part, and then drops the connection.
// A part such as "POST /pulls" matches the method, and the rest anywhere in the path.
func (m *Mock) DropNextReply(part string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.drops = append(m.drops, part)
}

func (m *Mock) takeDrop(r *http.Request) bool {
	for i, part := range m.drops {
		if strings.Contains(r.URL.Path, strings.TrimSpace(strings.TrimPrefix(part, r.Method))) {
			m.drops = slices.Delete(m.drops, i, i+1)
			return true
		}
	}
	return false
}

func (m *Mock) serve(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	hasToken := r.Header.Get("Private-Token") == token || strings.HasSuffix(r.Header.Get("Authorization"), " "+token)
	switch {
	case r.Method == http.MethodConnect:
		http.Error(w, "the mock reaches no other host", http.StatusForbidden)
	case r.Host == logHost:
		m.routes.ServeHTTP(w, r)
	case m.signedOut || !hasToken:
		m.unauthorized(w)
	case m.limitedCalls > 0:
		m.limitedCalls--
		m.rateLimited(w, m.limitedFor)
	case m.takeDrop(r):
		m.routes.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	default:
		m.routes.ServeHTTP(w, r)
	}
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// decode reads a JSON body, or refuses the call and returns false.
func decode(w http.ResponseWriter, r *http.Request, body any) bool {
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		reply(w, http.StatusUnsupportedMediaType, object{"message": "The provided content-type is not supported."})
		return false
	}
	if err := json.NewDecoder(r.Body).Decode(body); err != nil {
		reply(w, http.StatusBadRequest, object{"message": "Problems parsing JSON"})
		return false
	}
	return true
}

// page returns the page of items that r asks for, and links to the next as both forges do.
func page(w http.ResponseWriter, r *http.Request, items []object) []object {
	query := r.URL.Query()
	number := max(1, atoi(query.Get("page")))
	from, to := min((number-1)*pageSize, len(items)), min(number*pageSize, len(items))
	if to < len(items) {
		query.Set("page", strconv.Itoa(number+1))
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, r.Host, r.URL.EscapedPath(), query.Encode()))
	}
	return append([]object{}, items[from:to]...)
}

// atoi returns 0 for what is not a number.
func atoi(s string) int {
	n, _ := strconv.Atoi(s)
	return n
}

// orNull turns a zero value into JSON's null.
func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func seconds(d time.Duration) string { return strconv.Itoa(int((d + time.Second - 1) / time.Second)) }

// withRequest makes a handler for a route with a {number}.
func (m *Mock) withRequest(handle func(http.ResponseWriter, *http.Request, *request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if found := m.request(atoi(r.PathValue("number"))); found != nil {
			handle(w, r, found)
		} else {
			notFound(w, r)
		}
	}
}

func notFound(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusNotFound, object{"message": "Not Found"})
}

// serveLog writes the log of the check with the route's {id}. An empty log counts as expired.
func (m *Mock) serveLog(w http.ResponseWriter, r *http.Request) {
	for _, c := range m.checks {
		if c.id == atoi(r.PathValue("id")) && c.log != "" {
			w.Header().Set("Content-Type", "text/plain")
			_, _ = w.Write([]byte(c.log))
			return
		}
	}
	notFound(w, r)
}
