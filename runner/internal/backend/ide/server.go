package ide

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/backend/headless"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// A server is a language server's RPC port, always on loopback.
type server struct{ url, token string }

func onLoopback(secure bool, port int, token string) server {
	scheme := "http"
	if secure {
		scheme = "https"
	}
	return server{fmt.Sprintf("%s://127.0.0.1:%d", scheme, port), token}
}

// The server's certificate is self-signed, and no proxy or redirect may lead off the machine.
var web = http.Client{
	Transport:     &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Timeout:       30 * time.Second,
}

// A failure is a call that failed. Its status is 0 if no reply came.
type failure struct {
	method  string
	status  int
	Message string `json:"message"`
}

func (f *failure) Error() string {
	return fmt.Sprintf("the IDE's %s failed: %s", f.method, text.Line(f.Message, 500))
}

func reasonFor(err error) task.Reason {
	switch f, ok := errors.AsType[*failure](err); {
	case !ok:
		return task.Crashed
	case f.status == 0:
		return task.Unreachable
	case f.status == http.StatusInternalServerError:
		return backend.Diagnose(f.Message) // the IDE gives this status to every error that has no other
	default:
		return backend.Classify(f.status, f.Message)
	}
}

func (s server) call(ctx context.Context, method string, arguments, reply any) error {
	url := s.url + "/exa.language_server_pb.LanguageServerService/" + method
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(text.JSON(arguments)))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Connect-Protocol-Version", "1")
	request.Header.Set("X-Codeium-Csrf-Token", s.token)
	response, err := web.Do(request)
	if err != nil {
		return &failure{method: method, Message: err.Error()}
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, 256<<20))
	switch {
	case err != nil:
		return &failure{method: method, Message: err.Error()}
	case response.StatusCode != http.StatusOK:
		f := &failure{method, response.StatusCode, response.Status}
		_ = json.Unmarshal(body, f)
		return f
	case reply == nil:
		return nil
	}
	return headless.Decode(body, reply)
}
