package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A CheckoutHook is the post-checkout hook of one of the user's checkouts. The zero value is none.
type CheckoutHook struct {
	file string
	// configured says that git's config has one, as newer gits allow.
	configured bool
}

// Exists reports whether there is a hook to run.
func (h CheckoutHook) Exists() bool { return h != CheckoutHook{} }

// CheckoutHook finds the checkout's post-checkout hook.
func (r Repo) CheckoutHook(ctx context.Context) (h CheckoutHook, err error) {
	dir, configured := filepath.Join(r.CommonDir, "hooks"), ""
	if r.hasSetting(ctx, "core.hookspath", "hook.") {
		if dir, configured, err = r.findHooks(ctx); err != nil {
			return h, err
		}
	}
	if file := filepath.Join(dir, "post-checkout"); isExecutable(file) {
		h.file = file
	}
	h.configured = strings.Contains(configured, ".event post-checkout")
	return h, nil
}

func isExecutable(file string) bool {
	info, err := os.Stat(file)
	return err == nil && !info.IsDir() && info.Mode()&0o111 != 0
}

// Command returns the shell line that runs the hook in a new worktree, as git worktree add does. The file is run by
// itself, since git hook run would give it a GIT_DIR, and the user's hooks folder to install others in.
func (h CheckoutHook) Command(ctx context.Context, in Repo) (string, error) {
	head, err := in.Resolve(ctx, "HEAD")
	if err != nil {
		return "", err
	}
	arguments := fmt.Sprintf(" %s %s 1", strings.Repeat("0", len(head)), head)
	var commands []string
	if h.configured {
		commands = append(commands, "git -c core.hooksPath=/dev/null hook run --ignore-missing post-checkout --"+arguments)
	}
	if h.file != "" {
		commands = append(commands, shellQuote(h.file)+arguments)
	}
	return strings.Join(commands, " && "), nil
}

func shellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
