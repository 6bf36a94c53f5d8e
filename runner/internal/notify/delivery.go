package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const sendTimeout = 10 * time.Second

// A delivery is one HTTP request to a receiver.
type delivery struct {
	id, url, subscription string
	secrets               []string
	body                  []byte
}

// send signs the request with the current time, and returns the start of the reply.
func (d delivery) send(ctx context.Context, transport http.RoundTripper) (status int, reply []byte, err error) {
	ctx, stop := context.WithTimeout(ctx, sendTimeout)
	defer stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.url, bytes.NewReader(d.body))
	if err != nil {
		return 0, nil, err
	}
	var signatures []string
	now := time.Now()
	for _, secret := range d.secrets {
		signer, err := webhooks.NewWebhook(secret)
		if err != nil {
			return 0, nil, err
		}
		signature, err := signer.Sign(d.id, now, d.body)
		if err != nil {
			return 0, nil, err
		}
		signatures = append(signatures, signature)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(webhooks.HeaderWebhookID, d.id)
	request.Header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(webhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	if d.subscription != "" {
		request.Header.Set("X-MCP-Subscription-Id", d.subscription)
	}
	client := http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, errors.Unwrap(err) // Do returns a *url.Error, whose URL may hold a token
	}
	defer func() { _ = response.Body.Close() }()
	reply, _ = io.ReadAll(io.LimitReader(response.Body, 4096))
	if response.StatusCode/100 != 2 {
		err = fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	return response.StatusCode, reply, err
}
