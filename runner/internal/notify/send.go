package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// sendTimeout bounds one attempt.
const sendTimeout = 10 * time.Second

// A letter is a message that is ready to go.
type letter struct {
	id, url, subscription string
	secrets               []string
	body                  []byte
}

// send signs with the present time, and returns the start of the reply.
func (l letter) send(ctx context.Context, transport http.RoundTripper) (status int, reply []byte, err error) {
	ctx, stop := context.WithTimeout(ctx, sendTimeout)
	defer stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, l.url, bytes.NewReader(l.body))
	if err != nil {
		return 0, nil, err
	}
	var signatures []string
	now := time.Now()
	for _, secret := range l.secrets {
		signer, err := webhooks.NewWebhook(secret)
		if err != nil {
			return 0, nil, err
		}
		signature, err := signer.Sign(l.id, now, l.body)
		if err != nil {
			return 0, nil, err
		}
		signatures = append(signatures, signature)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(webhooks.HeaderWebhookID, l.id)
	request.Header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(webhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	if l.subscription != "" {
		request.Header.Set("X-MCP-Subscription-Id", l.subscription)
	}
	client := http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return 0, nil, failed.Err // without the URL, which may hold a token
	} else if err != nil {
		return 0, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	reply, _ = io.ReadAll(io.LimitReader(response.Body, 4096))
	if response.StatusCode/100 != 2 {
		err = fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	return response.StatusCode, reply, err
}
