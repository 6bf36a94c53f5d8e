package ide

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/coppice/coppice/runner/internal/proc"
)

// window starts a server on loopback that has a folder open, and returns its port.
func window(t *testing.T, start func(http.Handler) *httptest.Server, token, folder string) int {
	server := start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if token == "never" {
			t.Error("a port that is not the language server's was called")
		}
		if r.Header.Get("X-Codeium-Csrf-Token") != token {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		_, _ = fmt.Fprintf(w, `{"workspaceInfos":[{"workspaceUri":"file://%s"}]}`, folder)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr).Port
}

func TestDiscoveryFindsTheWindowThatHasTheFolderOpen(t *testing.T) {
	t.Setenv("ANTIGRAVITY_PORT", "")
	t.Setenv("ANTIGRAVITY_CSRF", "")
	decoy, forbidden := window(t, httptest.NewServer, "other", ""), window(t, httptest.NewServer, "never", "")
	app, site := window(t, httptest.NewTLSServer, "a", "/src/my%20app"), window(t, httptest.NewServer, "b", "/src/site")
	i := ide{enabled: true, worktrees: "/state/worktrees", candidates: func(context.Context) []candidate {
		return []candidate{
			{[]string{"/bin/editor", "--csrf_token", "never"}, []int{forbidden}},
			{[]string{"/ide/language_server_linux_x64", "--extension_server_csrf_token", "never", "--extension_server_port", strconv.Itoa(forbidden), "--csrf_token", "a"}, []int{forbidden, decoy, app}},
			{[]string{"/ide/language_server", "--csrf_token=b"}, []int{site}},
		}
	}}
	for dir, want := range map[[2]string]server{
		{"/src/my app", "/src/my app"}: onLoopback(true, app, "a"), {"/src/site/docs", "/src/site"}: onLoopback(false, site, "b"),
		{"/src/site2", "/src/site2"}: {}, {"/src/site/nested", "/src/site/nested"}: {}, {"/state/worktrees/a/b", "/state/worktrees/a/b"}: {},
	} {
		if got, err := i.find(t.Context(), dir[0], dir[1]); (err == nil) != (want.url != "") || err == nil && got != want {
			t.Errorf("%s: %v, %v", dir[0], got, err)
		}
	}
}

func TestAProcessesOwnPortsAreFound(t *testing.T) {
	if runtime.GOOS != "linux" && runtime.GOOS != "darwin" {
		t.Skip("this system has no process table")
	}
	port := window(t, httptest.NewServer, "", "")
	if ports := proc.Listeners(t.Context(), os.Getpid()); !slices.Equal(ports, []int{port}) || !slices.Equal(proc.UserProcesses()[os.Getpid()][:1], os.Args[:1]) {
		t.Errorf("ports %v, want %d", ports, port)
	}
}
