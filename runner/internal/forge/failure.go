package forge

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/text"
)

var (
	// gh and glab say these in place of a reply.
	signedOutWords = text.Pattern(`(?i)auth login|unauthenticated|\b401 unauthorized|invalid_grant`)
	networkWords   = text.Pattern(`(?i)\bEOF\b|connection|connecting|dial tcp|timeout|timed out|no such host|` +
		`broken pipe|stream error|GOAWAY|unreachable`)
	// urlSecrets matches a URL's credentials and its query, which may hold a signature.
	urlSecrets = text.Pattern(`(://)(?:[^/\s]*@)?([^\s?"]*)(?:\?[^\s"]*)?`)
)

// explain turns a call that ran and failed into an error for the user.
func (c client) explain(r *reply, exit *os.ProcessState, stderr string) error {
	const ghNeedsSignIn = 4
	said := cmp.Or(quote(strings.TrimPrefix(strings.TrimSpace(stderr), "ERROR")), exit.String())

	switch {
	case r.status >= 300:
		return c.explainStatus(r, readErrorBody(r.errorBody.bytes()))
	case r.status != 0 && strings.Contains(strings.ToLower(said), "rate limit"):
		return c.rateLimited(r.header)
	case r.status == 0 && (signedOutWords().MatchString(stderr) || c.program == gh && exit.ExitCode() == ghNeedsSignIn):
		return c.signedOut()
	case networkWords().MatchString(said):
		return c.connectionFailed(said)
	case r.status != 0: // GraphQL refuses with a status of 200
		return c.refused(r.status, strings.TrimPrefix(said, "gh: "))
	}
	return &Failure{
		What: fmt.Sprintf("%s failed (%s)", c.program, said),
		Fix:  fmt.Sprintf("check it with `%s auth status --hostname %s`", c.program, c.host),
	}
}

func (c client) explainStatus(r *reply, message string) error {
	limited := r.header.Get("Retry-After") != "" || r.header.Get("X-RateLimit-Remaining") == "0" ||
		strings.Contains(strings.ToLower(message), "rate limit")
	switch {
	case r.status == http.StatusUnauthorized:
		return c.signedOut()
	case r.status == http.StatusTooManyRequests, r.status == http.StatusForbidden && limited:
		return c.rateLimited(r.header)
	case r.status >= 500, r.status == http.StatusRequestTimeout:
		what := fmt.Sprintf("%s failed with HTTP %d", c.host, r.status)
		return &RetryError{Err: &Failure{What: what, Fix: "try again later"}, After: waitFor(r.header, time.Now())}
	}
	return c.refused(r.status, cmp.Or(quote(message), http.StatusText(r.status)))
}

func (c client) cannotStart(err error) error {
	if errors.Is(err, exec.ErrNotFound) {
		return &Failure{
			What: fmt.Sprintf("%s is not installed", c.program),
			Fix:  fmt.Sprintf("install it on PATH, and run `%s auth login --hostname %s`", c.program, c.host),
		}
	}
	return &Failure{What: fmt.Sprintf("%s cannot be started (%v)", c.program, err), Fix: "check its installation"}
}

func (c client) signedOut() error {
	return &Failure{
		What: fmt.Sprintf("%s is not signed in to %s", c.program, c.host),
		Fix:  fmt.Sprintf("run `%s auth login --hostname %s`", c.program, c.host),
	}
}

func (c client) rateLimited(header http.Header) error {
	after, fix := waitFor(header, time.Now()), "try again in a minute"
	if after > 0 {
		fix = fmt.Sprintf("try again in %s", after)
	}
	return &RetryError{Err: &Failure{What: "the rate limit of " + c.host + " was reached", Fix: fix}, After: after}
}

func (c client) connectionFailed(cause string) error {
	return &RetryError{Err: &Failure{
		What: fmt.Sprintf("the connection to %s failed (%s)", c.host, cause),
		Fix:  "check the network, and try again",
	}}
}

func (c client) refused(status int, message string) error {
	fix := "correct that, and try again"
	if status == http.StatusForbidden || status == http.StatusNotFound {
		fix = fmt.Sprintf("check the remote's URL, and that the account in `%s auth status` has access", c.program)
	}
	return &Failure{What: fmt.Sprintf("%s refused the call (%s)", c.host, message), Fix: fix, status: status}
}

func (c client) tooManyPages() error {
	return &Failure{What: fmt.Sprintf("a list on %s has over %d pages", c.host, maxPages), Fix: "read it on the forge"}
}

// refusedWith reports whether err is a refusal with one of these HTTP statuses.
func refusedWith(err error, statuses ...int) bool {
	var failure *Failure
	return errors.As(err, &failure) && slices.Contains(statuses, failure.status)
}

// waitFor returns how long the headers say to wait, or 0.
func waitFor(header http.Header, now time.Time) time.Duration {
	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		now = date // the local clock may be wrong
	}
	if seconds, err := strconv.ParseUint(header.Get("Retry-After"), 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if until, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return max(0, until.Sub(now).Round(time.Second))
	}
	for _, prefix := range []string{"X-RateLimit-", "RateLimit-"} {
		reset, err := strconv.ParseInt(header.Get(prefix+"Reset"), 10, 64)
		if err == nil && header.Get(prefix+"Remaining") == "0" {
			return max(0, time.Unix(reset, 0).Sub(now).Round(time.Second))
		}
	}
	return 0
}

// readErrorBody returns the reasons in either forge's reply, or "".
func readErrorBody(data []byte) string {
	var body struct {
		// Message is a string, or on GitLab also a list, or lists by field.
		Message json.RawMessage `json:"message"`
		Error   string          `json:"error"`
		Errors  []struct {
			Message, Field, Code string
		} `json:"errors"`
	}
	_ = json.Unmarshal(data, &body) // use the fields that fit
	var (
		one     string
		reasons []string
		byField map[string][]string
	)
	if json.Unmarshal(body.Message, &one) == nil {
		reasons = []string{one}
	} else if json.Unmarshal(body.Message, &byField) != nil {
		_ = json.Unmarshal(body.Message, &reasons)
	}
	for _, field := range slices.Sorted(maps.Keys(byField)) {
		reasons = append(reasons, field+" "+strings.Join(byField[field], ", "))
	}
	for _, e := range body.Errors {
		reasons = append(reasons, cmp.Or(e.Message, e.Field+" "+e.Code))
	}
	return cmp.Or(strings.Join(reasons, ": "), body.Error)
}

// quote makes a program's or a forge's words fit into a sentence.
func quote(s string) string {
	s = urlSecrets().ReplaceAllString(strings.Join(strings.Fields(s), " "), "$1$2")
	return text.Line(strings.TrimRight(s, "."), 300)
}
