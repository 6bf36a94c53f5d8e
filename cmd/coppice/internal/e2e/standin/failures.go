package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
)

// failWith ends the turn as a failed request does. failure is an HTTP status, or "cut" for
// a stream that breaks off. As with agy, the error's text does not give the cause.
func (t *turn) failWith(failure string) {
	fields := object{
		"short_error": "agent executor error", "status": "UNKNOWN", "error_code": 2, "code_kind": "grpc", "retryable": true,
	}
	if code, err := strconv.Atoi(failure); err == nil {
		fields["error_code"], fields["code_kind"] = code, "http"
		fields["status"] = map[int]string{
			400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 404: "NOT_FOUND",
			429: "RESOURCE_EXHAUSTED", 500: "INTERNAL", 503: "UNAVAILABLE",
		}[code]
	}
	t.result.Error = cmp.Or(t.result.Error, "Agent execution terminated due to error.")
	t.step(object{"step_type": "error_message", "state": "DONE"})
	encoded, _ := json.Marshal(fields)
	fmt.Fprintf(os.Stderr, "error: %s\nAGY_ERROR: %s\n", t.result.Error, encoded)
	t.result.Status, t.result.FinishedReason = "ERROR", "error"
	t.end(3)
}
