package agy

import (
	"strconv"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// An apiError is the JSON of an AGY_ERROR line. Its field "retryable" is unreliable, so it is not read.
type apiError struct {
	Words  string `json:"short_error"`
	Status string `json:"status"`
	Code   int    `json:"error_code"`
	Kind   string `json:"code_kind"`
}

// httpStatuses has the equivalent of each gRPC status but UNKNOWN.
var httpStatuses = map[string]int{
	"UNAUTHENTICATED": 401, "PERMISSION_DENIED": 403, "RESOURCE_EXHAUSTED": 429,
	"INTERNAL": 500, "DATA_LOSS": 500, "UNAVAILABLE": 503, "DEADLINE_EXCEEDED": 504,
	"INVALID_ARGUMENT": 400, "FAILED_PRECONDITION": 400, "OUT_OF_RANGE": 400, "NOT_FOUND": 404,
	"UNIMPLEMENTED": 404, "ALREADY_EXISTS": 409, "ABORTED": 409, "CANCELLED": 499,
}

// reason classifies the failure. words is the rest of agy's error.
func (e apiError) reason(words string) task.Reason {
	status := httpStatuses[e.Status]
	if e.Kind != "grpc" && e.Code >= 400 {
		status = e.Code
	}
	reason := backend.Classify(status, e.Words+"\n"+words)
	if reason == task.Crashed && status == 0 && e.Status == "UNKNOWN" {
		return task.Unreachable // a request that got no reply, or a stream that was cut
	}
	return reason
}

var (
	spokenFailure = text.Pattern(`(?s)^\s*⚠ ((?:agent executor error|Agent execution terminated|` +
		`Authentication expired|API error|[A-Z_]+ \(code \d+\)).*)`)
	spokenStatus = text.Pattern(`\(code (\d{3})\)`)
)

// SpokenFailure finds a failure in a piece of message text from agy acp, which reports failures that way and
// then ends the turn as a success. The reason is "" for text that the model wrote.
func SpokenFailure(piece string) (reason task.Reason, words string) {
	match := spokenFailure().FindStringSubmatch(piece)
	if match == nil {
		return "", ""
	}
	words = strings.TrimSpace(match[1])
	status := 0
	if code := spokenStatus().FindStringSubmatch(words); code != nil {
		status, _ = strconv.Atoi(code[1])
	}
	return backend.Classify(status, words), words
}
