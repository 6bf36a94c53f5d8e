package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// The model's only tools are read, write and run. It has none that lists or searches files.

func (t *turn) read(path string) {
	t.tool("read_file", "Path", path, t.judgeFile("read_file", path), func() (string, error) {
		data, err := os.ReadFile(path)
		return fmt.Sprintf("%d lines, %d bytes", strings.Count(string(data), "\n"), len(data)), err
	})
}

func (t *turn) write(order string) {
	path, write := parseWrite(order)
	t.tool("write_file", "Path", path, t.judgeFile("write_file", path), write)
}

// parseWrite takes a file's name, a space and its content.
func parseWrite(order string) (path string, write func() (string, error)) {
	name, content, _ := strings.Cut(order, " ")
	return absolute(name), func() (string, error) {
		_ = os.MkdirAll(filepath.Dir(name), 0o755)
		return "", os.WriteFile(name, []byte(content+"\n"), 0o644)
	}
}

func (t *turn) run(line string, bypassSandbox bool) {
	// A command that fails is not an error of the tool.
	t.tool("run_command", "CommandLine", line, t.judgeCommand(line, bypassSandbox), func() (string, error) {
		return shell(t.workspaces()[0], line), nil
	})
}

// absolute returns a path in the form that the model gives it.
func absolute(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(workDir, name)
}

// shell returns the output of a command. Each runs in a new shell, which is bash if there is one.
func shell(dir, line string) string {
	bash, _ := exec.LookPath("bash")
	cmd := exec.CommandContext(context.Background(), cmp.Or(bash, "sh"), "-c", line)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	awaitModel(err)
	return string(out)
}

func (t *turn) tool(name, parameter, target string, v verdict, act func() (string, error)) {
	action := strings.TrimPrefix(name, "run_")
	info := object{"name": name, "parameters": object{parameter: target}}
	step := object{"step_type": "tool", "state": "ACTIVE", "tool_name": name, "tool_info": info}
	t.step(step)
	step["state"], step["duration_seconds"] = "DONE", 0.02
	fail := func(format string, args ...any) {
		step["state"], info["error"] = "ERROR", object{"type": "tool", "message": fmt.Sprintf(format, args...)}
	}
	switch reason := t.hookDenial(info); {
	case reason != "":
		fail("tool call denied by pre-tool hook: %s", reason)
	case v == forbidden:
		fail("permission check failed for %s %q: Permission denied for %[1]s(%[2]s). Matches user-configured deny rule.",
			action, target)
	case v == unapproved:
		// The real agy marks such a step as failed only sometimes.
		if t.Turns%2 == 0 {
			fail("permission check failed for %s %q: user denied permission to run %[1]s:\n%[2]s", action, target)
		}
		t.step(step)
		t.stopUnapproved(action)
	default:
		output, err := act()
		if info["output"] = output; err != nil {
			fail("%v", err)
		}
	}
	t.step(step)
}

func (t *turn) stopUnapproved(action string) {
	label := map[string]string{"command": "RunCommand", "read_file": "ViewFile", "write_file": "WriteToFile"}[action]
	t.result.Denied = []object{{"action": action, "display_name": label}}
	if t.result.Response == "" {
		fmt.Fprintf(os.Stderr, "jetski: no output produced — a tool required the %q permission, and was auto-denied.\n",
			action)
	}
	t.Unfinished = t.remaining
	t.end(0)
}
