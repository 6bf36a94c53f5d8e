package git

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"strings"
	"sync"
)

// A Session is a git process that answers requests one by one.
type Session struct {
	*bufio.Reader
	stdin io.WriteCloser
	// Close ends git's input, waits for it and returns its failure, if any.
	Close func() error
}

// Start begins a Session.
func (g Git) Start(ctx context.Context, args ...string) (*Session, error) {
	var diagnostics tail
	cmd := g.command(ctx, args)
	cmd.Stderr = &diagnostics
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, explain(ctx, err, args, &diagnostics)
	}
	return &Session{Reader: bufio.NewReader(stdout), stdin: stdin, Close: sync.OnceValue(func() error {
		_ = stdin.Close()
		_, _ = io.Copy(io.Discard, stdout)
		return explain(ctx, cmd.Wait(), args, &diagnostics)
	})}, nil
}

// Ask sends request and returns the next line of git's output.
func (s *Session) Ask(request string) (string, error) {
	if _, err := io.WriteString(s.stdin, request); err != nil {
		return "", s.explain(err)
	}
	line, err := s.ReadString('\n')
	if err != nil {
		return "", s.explain(err)
	}
	return strings.TrimSuffix(line, "\n"), nil
}

// explain prefers git's own failure to a broken pipe, which only says that git has exited.
func (s *Session) explain(pipeErr error) error { return cmp.Or(s.Close(), pipeErr) }

// AskFields is Ask for a command that reads a field and answers with some, each ended by a NUL.
func (s *Session) AskFields(request string, count int) (fields []string, err error) {
	if _, err := io.WriteString(s.stdin, request+"\x00"); err != nil {
		return nil, s.explain(err)
	}
	for range count {
		field, err := s.ReadString(0)
		if err != nil {
			return nil, s.explain(err)
		}
		fields = append(fields, strings.TrimSuffix(field, "\x00"))
	}
	return fields, nil
}
