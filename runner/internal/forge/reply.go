package forge

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// A reply splits the output of "api --include" into the status, the header and the body.
type reply struct {
	status int
	header http.Header
	// body gets the body of a success, and errorBody that of any other reply.
	body      io.Writer
	errorBody tailBuffer

	line   tailBuffer
	inBody bool
}

func newReply(body io.Writer) *reply {
	const limit = 64 << 10
	return &reply{header: http.Header{}, body: body, errorBody: tailBuffer{limit: limit}, line: tailBuffer{limit: limit}}
}

func (r *reply) Write(p []byte) (int, error) {
	rest := p
	for !r.inBody {
		piece, after, ended := bytes.Cut(rest, []byte("\n"))
		r.line.add(piece)
		if !ended {
			return len(p), nil
		}
		r.readLine(strings.TrimSpace(string(r.line.bytes())))
		r.line.data, rest = nil, after
	}
	if r.status/100 != 2 {
		r.errorBody.add(rest)
		return len(p), nil
	}
	_, err := r.body.Write(rest)
	return len(p), err
}

// readLine skips whatever precedes the status line, since glab prints warnings there.
func (r *reply) readLine(line string) {
	switch {
	case r.status == 0:
		if fields := strings.Fields(line); len(fields) > 1 && strings.HasPrefix(line, "HTTP/") {
			r.status, _ = strconv.Atoi(fields[1])
		}
	case line == "":
		r.inBody = true
	default:
		name, value, _ := strings.Cut(line, ":")
		r.header.Add(name, strings.TrimSpace(value))
	}
}

// A tailBuffer keeps the last limit bytes that are written to it.
type tailBuffer struct {
	limit int
	data  []byte
}

func (b *tailBuffer) Write(p []byte) (int, error) {
	b.add(p)
	return len(p), nil
}

func (b *tailBuffer) add(p []byte) {
	b.data = append(b.data, p...)
	if len(b.data) > 2*b.limit {
		b.data = append(b.data[:0], b.bytes()...)
	}
}

func (b *tailBuffer) bytes() []byte { return b.data[max(0, len(b.data)-b.limit):] }
