package backend

import (
	"net/http"
	"regexp"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// Classify says why a request to an agent's service failed. The HTTP status decides; the error's
// text is used where the status is 0.
func Classify(status int, words string) task.Reason {
	switch {
	case status == 0:
		return Diagnose(words)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return task.Auth
	case status == http.StatusPaymentRequired, status == http.StatusTooManyRequests:
		return task.Quota
	case status == http.StatusRequestTimeout, status >= http.StatusInternalServerError:
		return task.Unreachable
	// Google reports a bad key, and Anthropic an empty account, as a bad request.
	case status == http.StatusBadRequest && badKey().MatchString(words):
		return task.Auth
	case status == http.StatusBadRequest && noCredit().MatchString(words):
		return task.Quota
	}
	return task.Crashed
}

const (
	badKeyWords = `(invalid|missing|incorrect)[ _](x-)?api.key|` +
		`api.key[ _](is )?(not valid|invalid|missing|expired|not set|not found)`
	noCreditWords = `credits? balance|credits are depleted|usage limit`
)

var (
	badKey   = text.Pattern(`(?i)` + badKeyWords)
	noCredit = text.Pattern(`(?i)` + noCreditWords)
)

// standingAlone matches HTTP statuses that are recognisable without a label.
func standingAlone(statuses string) string { return `(^|[\s(:])(` + statuses + `)($|[\s),.:}])` }

// afterLabel matches HTTP statuses that could be any number unless a word such as "code" comes first.
func afterLabel(statuses string) string {
	return `\b(code|status|http|error)\W{1,3}(` + statuses + `)\b`
}

var causes = []struct {
	reason task.Reason
	words  func() *regexp.Regexp
}{
	{task.Auth, text.Pattern(`(?i)invalid authentication|authentication[ _](required|failed|expired|error)|log back in|` +
		`not logged in|UNAUTHENTICATED|PERMISSION_DENIED|\bunauthori[sz]ed\b|token (has |is )?expired|invalid_grant|` +
		`missing environment variable|\w_API_KEY\b.*\b(not set|unset|required|missing|empty)|` +
		`(set|specify|requires?) (the )?\w+_API_KEY|` +
		badKeyWords + `|` + standingAlone("401") + `|` + afterLabel("401|403"))},
	{task.Quota, text.Pattern(`(?i)RESOURCE_EXHAUSTED|\bquota\b|rate.?limit|billing_error|payment required|` +
		noCreditWords + `|` + standingAlone("429") + `|` + afterLabel("402|429"))},
	{task.Unreachable, text.Pattern(`(?i)ECONNREFUSED|ECONNRESET|ENOTFOUND|EAI_AGAIN|ENETUNREACH|ETIMEDOUT|` +
		`connection ?(refused|error|failed|reset)|(unable to|cannot) connect|fetch failed|error sending request|` +
		`no such host|network (is unreachable|issue)|overloaded|high demand|(at|no) capacity|internal server error|` +
		`stream (disconnected|closed|was interrupted)|unexpected EOF|socket (hang up|connection was closed)|` +
		standingAlone("502|503|504|529") + `|` + afterLabel(`5\d\d`))},
}

// Diagnose guesses the cause of an error from its text, and returns Crashed if it cannot. Never pass it
// what a model said, which may be about quotas or keys.
func Diagnose(words string) task.Reason {
	for _, cause := range causes {
		if cause.words().MatchString(words) {
			return cause.reason
		}
	}
	return task.Crashed
}
