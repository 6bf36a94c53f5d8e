//go:build unix

package forge

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

// scripted returns a forge whose gh is a shell script.
func scripted(t *testing.T, script string) Forge {
	dir := isolate(t)
	t.Setenv("PATH", dir)
	must(t, os.WriteFile(filepath.Join(dir, "gh"), []byte("#!/bin/sh\n"+script), 0o700))
	return &github{api: client{program: gh, host: "hub.example", dir: dir}, target: "o/r"}
}

func TestFailuresThatTheMocksDoNotProduce(t *testing.T) {
	const spent = `Date: Thu, 01 Jan 1970 00:00:10 GMT\r\nX-Ratelimit-Remaining: 0\r\nX-Ratelimit-Reset: 100\r\n\r\n`
	for _, c := range []struct {
		stdout, stderr, want string
		retry                bool
		after                time.Duration
	}{
		{`HTTP/2.0 403 Forbidden\n` + spent, "", "try again in 1m30s", true, 90 * time.Second},
		{`HTTP/2.0 200 OK\n` + spent, "gh: API rate limit already exceeded", "rate limit of", true, 90 * time.Second},
		{`HTTP/2.0 502 Bad Gateway\n\r\n<html>`, "", "HTTP 502", true, 0},
		{`HTTP/2.0 200 OK\n\r\n{"lo`, "unexpected EOF", "connection", true, 0},
		{"", `Get "https://me:secret@logs.example/1?sig=secret": EOF`, `(Get "https://logs.example/1": EOF)`, true, 0},
		{"", "bad config", "gh failed (bad config)", false, 0},
	} {
		f := scripted(t, "printf '"+c.stdout+"'; echo '"+c.stderr+"' >&2; exit 1")
		same(t, c.want, fails(t, f.Check(t.Context()), c.want, c.retry), c.after)
	}
}

func TestAnOlderGhGivesALog(t *testing.T) {
	f := scripted(t, `case $* in *--allow*) echo "unknown flag: --allow-escape-sequences" >&2; exit 1; esac
		printf 'HTTP/2.0 200 OK\n\r\nthe log'`)
	log, err := f.LogTail(t.Context(), Check{ID: "job-1"})
	must(t, err)
	same(t, "the log", log, "the log")
}
