package forge

import (
	"context"
	"net/http"
	"strings"
	"unicode"

	"github.com/coppice/coppice/runner/text"
)

const maxLogTail = 6000

// logMarkup matches terminal escape sequences, and the markers of GitLab's sections.
var logMarkup = text.Pattern(`\x1b\[[0-?]*[ -/]*[@-~]|section_(start|end):\d+:\S+\r`)

// logTail returns the end of the log at path as plain text, or "" if the log has expired or never existed.
func (c client) logTail(ctx context.Context, path string, flags ...string) (string, error) {
	log := tailBuffer{limit: 8 * maxLogTail} // room for the markup
	_, err := c.run(ctx, call{method: http.MethodGet, path: path, flags: flags}, &log)
	if refusedWith(err, http.StatusNotFound, http.StatusGone) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return plainTail(string(log.bytes())), nil
}

// plainTail returns the last maxLogTail bytes at most, as UTF-8 with no control characters but tabs and newlines.
func plainTail(log string) string {
	log = strings.ReplaceAll(logMarkup().ReplaceAllString(log, ""), "\r\n", "\n")
	log = strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return '\n'
		case unicode.IsControl(r) && r != '\n' && r != '\t':
			return -1
		}
		return r
	}, log)
	return strings.ToValidUTF8(log[max(0, len(log)-maxLogTail):], "")
}
