package main

import (
	"context"
	"net/http"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"
)

// redirectOf returns where an address leads, without going there.
func redirectOf(address string) (string, error) {
	response, err := http.DefaultTransport.RoundTrip(get(http.NewRequestWithContext(context.Background(), http.MethodGet, address, nil)))
	if err != nil {
		return "", err
	}
	return response.Header.Get("Location"), response.Body.Close()
}

func setCookie(tab context.Context, address, token string) error {
	_, err := chromedp.Call(tab, network.SetCookie, network.SetCookieParams{Name: "coppice", Value: token, URL: address, Path: "/"})
	return err
}

// busyTime returns how long a tab's main thread has been busy since this was first called for it.
func busyTime(tab context.Context) time.Duration {
	get(chromedp.Call(tab, performance.Enable, performance.EnableParams{}))
	for _, metric := range get(chromedp.Call(tab, performance.GetMetrics, struct{}{})).Metrics {
		if metric.Name == "TaskDuration" {
			return time.Duration(metric.Value * float64(time.Second))
		}
	}
	panic("the browser does not say how busy a tab is")
}
