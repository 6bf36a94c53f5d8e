// Package git is the one place where a git process is built and started. It imports nothing else of Coppice.
package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// Git says where and with which settings git runs. Its methods never change it.
type Git struct {
	dir    string
	env    []string
	config []string
	stdin  string
}

// In returns a Git that runs in dir.
func In(dir string) Git {
	return Git{dir: dir, config: baseConfig, env: baseEnv}
}

// AsUser returns a Git without Coppice's overrides, for commands that run the user's hooks or pager.
func AsUser(dir string) Git { return Git{dir: dir} }

// LargeFile is the size in bytes above which git stores a file piece by piece, in a pack.
const LargeFile = 2 << 20

var baseConfig = []string{
	"core.hooksPath=" + os.DevNull,
	"gc.auto=0",
	"maintenance.auto=false",
	"submodule.recurse=false",
	// Each of these would let git trust a cache in place of the disk.
	"core.fsmonitor=false",
	"core.untrackedCache=false",
	"core.ignoreStat=false",
	"core.trustctime=true",
	"core.checkStat=default",
	"core.safecrlf=false",
	fmt.Sprint("core.bigFileThreshold=", LargeFile),
	// A worktree may be deleted as soon as its snapshot is written, so the snapshot must survive a power cut.
	"core.fsync=loose-object,reference",
	"core.fsyncMethod=batch",
}

var baseEnv = []string{
	"GIT_TERMINAL_PROMPT=0", "GIT_PAGER=cat", "GIT_EDITOR=:", "GIT_OPTIONAL_LOCKS=0",
	"GIT_LITERAL_PATHSPECS=1", "LANGUAGE=C",
}

// redirecting lists the variables that point git at another repository or change what its plumbing prints. Several
// are set when a git hook starts Coppice.
var redirecting = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX",
	"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_NAMESPACE",
	"GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_REPLACE_REF_BASE", "GIT_NO_REPLACE_OBJECTS",
	"GIT_CONFIG", "GIT_CONFIG_PARAMETERS", "GIT_ATTR_SOURCE", "GIT_EXTERNAL_DIFF", "GIT_DIFF_OPTS",
	"GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS",
}

// Environ returns this process's environment less the redirecting variables.
func Environ() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(redirecting, name)
	})
}

// Env adds NAME=value variables.
func (g Git) Env(entries ...string) Git {
	g.env = slices.Concat(g.env, entries)
	return g
}

// Config adds key=value settings, which beat every config file.
func (g Git) Config(settings ...string) Git {
	g.config = slices.Concat(g.config, settings)
	return g
}

// Stdin sets what git reads.
func (g Git) Stdin(text string) Git {
	g.stdin = text
	return g
}

// StdinFields makes git read one or more fields, each ended by a NUL.
func (g Git) StdinFields(fields []string) Git { return g.Stdin(strings.Join(fields, "\x00") + "\x00") }

// StdinLines makes git read one or more lines.
func (g Git) StdinLines(lines []string) Git { return g.Stdin(strings.Join(lines, "\n") + "\n") }

// Pipe runs git with its output as the input of a second git command.
func (g Git) Pipe(ctx context.Context, args []string, next Git, nextArgs ...string) error {
	source, err := g.Start(ctx, args...)
	if err != nil {
		return err
	}
	go func() { // if git stops reading, Close says why
		_, _ = io.WriteString(source.stdin, g.stdin)
		_ = source.stdin.Close()
	}()
	var diagnostics tail
	cmd := next.command(ctx, nextArgs)
	cmd.Stdin, cmd.Stderr = source, &diagnostics
	err = explain(ctx, cmd.Run(), nextArgs, &diagnostics)
	return errors.Join(source.Close(), err)
}

// Capture runs git and returns both its outputs, also when it fails.
func (g Git) Capture(ctx context.Context, args ...string) (stdout, stderr string, err error) {
	var out strings.Builder
	var diagnostics tail
	cmd := g.command(ctx, args)
	cmd.Stdout, cmd.Stderr = &out, &diagnostics
	if g.stdin != "" {
		cmd.Stdin = strings.NewReader(g.stdin)
	}
	err = explain(ctx, cmd.Run(), args, &diagnostics)
	return out.String(), diagnostics.String(), err
}

// Run runs git for its effect.
func (g Git) Run(ctx context.Context, args ...string) error {
	_, _, err := g.Capture(ctx, args...)
	return err
}

// Line returns git's output without the final newline.
func (g Git) Line(ctx context.Context, args ...string) (string, error) {
	out, _, err := g.Capture(ctx, args...)
	return strings.TrimSuffix(out, "\n"), err
}

// Lookup is Line for commands that exit 1 to say "there is none".
func (g Git) Lookup(ctx context.Context, args ...string) (string, error) {
	out, err := g.Line(ctx, args...)
	if ExitCode(err) == 1 {
		return "", nil
	}
	return out, err
}

// Fields returns git's NUL-terminated output, field by field.
func (g Git) Fields(ctx context.Context, args ...string) ([]string, error) {
	out, _, err := g.Capture(ctx, args...)
	return Split(out), err
}

// Split cuts NUL-terminated text into its fields.
func Split(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\x00"), "\x00")
}

func (g Git) command(ctx context.Context, args []string) *exec.Cmd {
	var argv []string
	for _, setting := range g.config {
		argv = append(argv, "-c", setting)
	}
	cmd := exec.CommandContext(ctx, "git", append(argv, args...)...)
	cmd.Dir = g.dir
	cmd.Env = append(Environ(), g.env...)
	cmd.WaitDelay = 5 * time.Second
	isolate(cmd)
	return cmd
}

// A failure is a git command that ran and exited with a status other than 0.
type failure struct {
	code    int
	message string
}

func (f *failure) Error() string { return f.message }

// ExitCode returns the status of the failed command behind err, or 0.
func ExitCode(err error) int {
	if failed, ok := errors.AsType[*failure](err); ok {
		return failed.code
	}
	return 0
}

func explain(ctx context.Context, err error, args []string, stderr *tail) error {
	// ErrWaitDelay means that git succeeded, and a daemon that a filter started still holds its pipes.
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if errors.Is(err, exec.ErrNotFound) {
		return errors.New("git is not on PATH: install git 2.38 or newer")
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		why := cmp.Or(stderr.String(), fmt.Sprint("exit status ", exit.ExitCode()))
		return &failure{code: exit.ExitCode(), message: fmt.Sprintf("git %s: %s", args[0], why)}
	}
	return fmt.Errorf("git %s: %w", args[0], err)
}

// A tail keeps the end of what is written to it.
type tail struct{ kept []byte }

func (t *tail) Write(p []byte) (int, error) {
	const limit = 4000
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(0, len(t.kept)-limit):]
	return len(p), nil
}

func (t *tail) String() string { return string(bytes.TrimSpace(t.kept)) }
