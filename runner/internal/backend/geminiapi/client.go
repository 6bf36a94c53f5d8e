package geminiapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

func (a api) credential() string { return a.FirstSet("GOOGLE_API_KEY", "GEMINI_API_KEY") }
func (a api) key() string        { return strings.TrimSpace(a.Variable(a.credential())) }

func (a api) baseURL() string {
	base := cmp.Or(a.Variable("GOOGLE_GEMINI_BASE_URL"), "https://generativelanguage.googleapis.com")
	return strings.TrimSuffix(base, "/") + "/v1beta"
}

// Locate returns the API's address, if there is a key and it is safe to send it there.
func (a api) Locate() (string, error) {
	if a.key() == "" {
		return "", fmt.Errorf("the key of the %s back end was %w: set GEMINI_API_KEY", a.Name, backend.ErrNotInstalled)
	}
	u, err := url.Parse(a.baseURL())
	if err != nil || u.Scheme != "https" && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
		return "", errors.New("GOOGLE_GEMINI_BASE_URL must start with https://, unless it is on loopback")
	}
	return a.baseURL(), nil
}

// redact returns an error's text without the key, since an error can quote the request.
func (a api) redact(err error) string { return strings.ReplaceAll(err.Error(), a.key(), "[key]") }

// web follows no redirect, which would take the key to another host.
var web = http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func (a api) call(ctx context.Context, method, path string, body []byte, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, method, a.baseURL()+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Goog-Api-Key", a.key())
	response, err := web.Do(request)
	if err != nil {
		return &failure{Code: noConnection, Message: err.Error()}
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusOK {
		return read(response.Body)
	}
	var reply chunk
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&reply)
	f := cmp.Or(reply.Error, &failure{Message: response.Status})
	f.Code = response.StatusCode
	return f
}

// A failure is the API's error object.
type failure struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Status  string `json:"status"`
	Details []struct {
		RetryDelay string `json:"retryDelay"`
		Violations []struct {
			QuotaID string `json:"quotaId"`
		} `json:"violations"`
	} `json:"details"`
}

// noConnection is the Code of a failure that brought no whole reply.
const noConnection = -1

func (f *failure) Error() string {
	words := strings.TrimPrefix(f.Status+": "+f.Message, ": ")
	for _, detail := range f.Details {
		if detail.RetryDelay != "" {
			words += " (retry after " + detail.RetryDelay + ")"
		}
	}
	return words
}

var noAllowance = text.Pattern(`limit: 0\b`)

// pause returns how long to wait, and false if trying again is no use.
func (f *failure) pause(backOff time.Duration) (time.Duration, bool) {
	for _, detail := range f.Details {
		if delay, err := time.ParseDuration(detail.RetryDelay); err == nil {
			backOff = delay
		}
	}
	temporary := slices.Contains([]int{noConnection, 408, 429, 500, 502, 503, 504, 529}, f.Code)
	return backOff, temporary && !f.isDaily() && !noAllowance().MatchString(f.Message)
}

func (f *failure) isDaily() bool {
	for _, detail := range f.Details {
		for _, violation := range detail.Violations {
			if strings.Contains(violation.QuotaID, "PerDay") {
				return true
			}
		}
	}
	return false
}

// resetsAt returns when the quota comes back, or the zero time. A daily one does at midnight Pacific time,
// whatever delay the error names.
func (f *failure) resetsAt(now time.Time) time.Time {
	if !f.isDaily() || noAllowance().MatchString(f.Message) {
		return backend.ResetIn(f.Error(), now)
	}
	pacific, err := time.LoadLocation("America/Los_Angeles")
	if err != nil {
		pacific = time.FixedZone("PST", -8*3600)
	}
	year, month, day := now.In(pacific).Date()
	return time.Date(year, month, day+1, 0, 0, 0, 0, pacific).UTC()
}

// retry makes at most five attempts, and waits no longer in all than the retry limit.
func (a api) retry(ctx context.Context, note func(string), attempt func() error) error {
	for tries, left := 1, a.RetryLimit; ; tries++ {
		err := attempt()
		f, ok := errors.AsType[*failure](err)
		if !ok || ctx.Err() != nil {
			return err
		}
		pause, worthwhile := f.pause(time.Second<<(tries-1) + rand.N(time.Second/4))
		left -= pause
		if !worthwhile || tries == 5 || left < 0 {
			return err
		}
		note(fmt.Sprintf("%s; trying again in %s", text.Line(a.redact(err), 300), pause.Round(time.Millisecond)))
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return err
		}
	}
}

func reasonFor(err error) task.Reason {
	switch f, ok := errors.AsType[*failure](err); {
	case errors.Is(err, errEmpty):
		return task.EmptyAnswer
	case !ok:
		return task.Crashed
	case f.Code == noConnection:
		return task.Unreachable
	default:
		return backend.Classify(f.Code, f.Error())
	}
}
