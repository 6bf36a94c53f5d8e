package backend

import (
	"testing"

	"github.com/coppice/coppice/runner/task"
)

func TestTheStatusDecidesBeforeTheWords(t *testing.T) {
	for _, each := range []struct {
		status int
		words  string
		want   task.Reason
	}{
		{401, "", task.Auth}, {403, "quota", task.Auth}, {402, "", task.Quota}, {429, "API key not valid", task.Quota},
		{408, "", task.Unreachable}, {500, "rate limit", task.Unreachable}, {529, "", task.Unreachable},
		{400, "API key not valid. Please pass a valid API key.", task.Auth},
		{400, "Your credit balance is too low", task.Quota},
		{400, `unknown field "quota" at 503`, task.Crashed}, {404, "overloaded", task.Crashed},
		{0, "We're currently experiencing high demand, which may cause temporary errors.", task.Unreachable},
		{0, "stream disconnected before completion", task.Unreachable},
		{0, "unexpected status 500", task.Unreachable},
		{0, "oauth2: token expired and refresh token is not set", task.Auth},
		{0, "Missing environment variable: `MOCK_KEY`.", task.Auth},
		{0, "HTTP 402", task.Quota},
		{0, "panic at line 500, column 403", task.Crashed},
	} {
		if got := Classify(each.status, each.words); got != each.want {
			t.Errorf("%d %q: %s, want %s", each.status, each.words, got, each.want)
		}
	}
}
