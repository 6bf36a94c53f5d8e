package web

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/coppice/coppice/runner"
)

const (
	cookieName    = "coppice"
	cookieSeconds = 30 * 24 * 60 * 60
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// An access lets in only a browser that has been given the token.
type access struct {
	token string
	// root is the path that all pages are under. A browser sends a host's cookies to every port of it, so the cookie
	// is limited to this path, which no other server on this machine can guess.
	root string
	// tickets holds the tokens that work once.
	tickets sync.Map
}

func newAccess(r *runner.Runner, checkout string) (*access, error) {
	secret, file, err := r.WebToken()
	if err != nil {
		return nil, err
	}
	if len(secret) < 16 {
		return nil, fmt.Errorf("the token in %s must have 16 characters or more; delete the file for a new one", file)
	}
	a := &access{token: sign(secret, "token "+checkout)}
	a.root = "/" + sign(a.token, "root")[:12]
	return a, nil
}

func sign(secret, message string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(message))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

func equal(a, b string) bool { return hmac.Equal([]byte(a), []byte(b)) }

// Address returns the address that lets a browser in. It stays the same from one run to the next.
func (s *Server) Address(listening net.Addr) string { return address(listening, s.access.token) }

// SingleUseAddress is an Address that works once, within two minutes. So it can be on a command line, which other
// users can read.
func (s *Server) SingleUseAddress(listening net.Addr) string {
	ticket := rand.Text()
	s.access.tickets.Store(ticket, true)
	time.AfterFunc(2*time.Minute, func() { s.access.tickets.Delete(ticket) })
	return address(listening, ticket)
}

func address(listening net.Addr, token string) string {
	return fmt.Sprintf("http://%s/?token=%s", listening, token)
}

// guard passes on the requests of a browser that has the cookie, with their paths from the root on.
func (a *access) guard(pages http.Handler) http.Handler {
	pages = http.NewCrossOriginProtection().Handler(http.StripPrefix(a.root, pages))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": contentPolicy, "Cache-Control": "no-store", "Referrer-Policy": "same-origin",
			"X-Content-Type-Options": "nosniff", "Cross-Origin-Resource-Policy": "same-origin",
			"Cross-Origin-Opener-Policy": "same-origin",
		} {
			w.Header().Set(name, value)
		}
		cookie, err := r.Cookie(cookieName)
		switch origin := r.Header.Get("Origin"); {
		case !isLoopback(r.Host):
			http.Error(w, "Coppice answers only to localhost and 127.0.0.1.", http.StatusForbidden)
		case origin != "" && origin != "http://"+r.Host:
			http.Error(w, "Coppice answers only to its own pages.", http.StatusForbidden)
		case r.Method == http.MethodGet && a.accepts(r.URL.Query().Get("token")):
			http.SetCookie(w, &http.Cookie{
				Name: cookieName, Value: a.token, Path: a.root, MaxAge: cookieSeconds,
				HttpOnly: true, SameSite: http.SameSiteStrictMode,
			})
			http.Redirect(w, r, a.root+"/", http.StatusSeeOther)
		case err != nil || !equal(cookie.Value, a.token):
			serveLocked(w, r)
		case !strings.HasPrefix(r.URL.Path, a.root+"/"):
			http.Redirect(w, r, a.root+"/", http.StatusSeeOther)
		default:
			pages.ServeHTTP(w, r)
		}
	})
}

func (a *access) accepts(token string) bool {
	_, isTicket := a.tickets.LoadAndDelete(token)
	return isTicket || equal(token, a.token)
}

// isLoopback takes any port, since a tunnel may have another.
func isLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return strings.EqualFold(name, "localhost") || net.ParseIP(name).IsLoopback()
}

// serveLocked says how to get in. Its script leads a browser that has been here before from / to the root.
func serveLocked(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/locked.js" {
		http.ServeFileFS(w, r, files, "static/locked.js")
		return
	}
	page, _ := files.ReadFile("static/locked.html")
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(http.StatusUnauthorized)
	_, _ = w.Write(page)
}
