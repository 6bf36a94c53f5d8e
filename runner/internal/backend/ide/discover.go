package ide

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// A candidate is a process of the user's, with the loopback ports that it listens on.
type candidate struct {
	args  []string
	ports []int
}

func isLanguageServer(args []string) bool {
	return len(args) > 0 && strings.Contains(filepath.Base(args[0]), "language_server")
}

func runningServers(ctx context.Context) (found []candidate) {
	for pid, args := range proc.UserProcesses() {
		if isLanguageServer(args) {
			found = append(found, candidate{args, proc.Listeners(ctx, pid)})
		}
	}
	return found
}

// servers returns the server that the environment names, or else every port that may be one.
func (i ide) servers(ctx context.Context) (servers []server, err error) {
	port, token := i.Variable("ANTIGRAVITY_PORT"), i.Variable("ANTIGRAVITY_CSRF")
	if port+token != "" {
		number, portErr := strconv.ParseUint(port, 10, 16)
		secure, tlsErr := strconv.ParseBool(cmp.Or(i.Variable("ANTIGRAVITY_TLS"), "true"))
		if portErr != nil || tlsErr != nil || token == "" {
			return nil, errors.New("ANTIGRAVITY_PORT must be a port and go with ANTIGRAVITY_CSRF, " +
				"and ANTIGRAVITY_TLS must be true or false")
		}
		return []server{onLoopback(secure, int(number), token)}, nil
	}
	for _, c := range i.candidates(ctx) {
		_, token := backend.CutFlag(c.args, "csrf_token")
		_, notRPC := backend.CutFlag(c.args, "extension_server_port")
		for _, port := range c.ports {
			if isLanguageServer(c.args) && token != "" && strconv.Itoa(port) != notRPC {
				servers = append(servers, onLoopback(true, port, token), onLoopback(false, port, token))
			}
		}
	}
	return servers, nil
}

// find returns the server that has dir open. If none has, it returns an error, and with it any other
// server that answered.
func (i ide) find(ctx context.Context, dir, root string) (other server, err error) {
	if _, err := i.Locate(); err != nil {
		return other, err
	}
	servers, err := i.servers(ctx)
	if err != nil {
		return other, err
	}
	var open []string
	problem := fmt.Errorf("a running Antigravity IDE was %w: open %s in it", backend.ErrNotInstalled, dir)
	for _, s := range servers {
		switch folders, err := s.workspaces(ctx); {
		case err == nil && fits(folders, dir, root):
			return s, nil
		case err == nil:
			other, open = s, append(open, folders...)
		case reasonFor(err) == task.Auth:
			problem = fmt.Errorf("%w. %s", err, i.SignIn)
		}
	}
	if other.url == "" {
		return other, problem
	}
	if _, isWorktree := config.Within(i.worktrees, dir); isWorktree {
		return other, task.Invalid("worktree", "the IDE would edit its own workspace instead; "+
			"leave this out, or continue a task whose worktree a window has open")
	}
	return other, task.Invalid("cwd", "no IDE window has %s open; they have: %s",
		dir, cmp.Or(text.Some(slices.Compact(open)), "no folder"))
}

func (s server) workspaces(ctx context.Context) (folders []string, err error) {
	ctx, stop := context.WithTimeout(ctx, 3*time.Second)
	defer stop()
	var reply struct {
		Infos []struct {
			URI string `json:"workspaceUri"`
		} `json:"workspaceInfos"`
	}
	err = s.call(ctx, "GetWorkspaceInfos", struct{}{}, &reply)
	for _, info := range reply.Infos {
		folders = append(folders, config.Resolve(pathOf(info.URI)))
	}
	return folders, err
}

func pathOf(uri string) string {
	if u, err := url.Parse(uri); err == nil && u.Scheme == "file" {
		return filepath.FromSlash(u.Path)
	}
	return uri
}

// fits reports whether one of the folders lies between the checkout's root and dir, inclusive.
func fits(folders []string, dir, root string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		_, belowRoot := config.Within(root, folder)
		_, aboveDir := config.Within(folder, dir)
		return belowRoot && aboveDir
	})
}
