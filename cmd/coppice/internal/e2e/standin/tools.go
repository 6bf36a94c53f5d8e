package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// The model has these three tools for files. It has none that lists or searches.

func (t *turn) read(name string) {
	path := t.path(name)
	t.tool("read_file", "read_file", path, t.judgeFile("read_file", path), func() (string, error) {
		data, err := os.ReadFile(path)
		return fmt.Sprintf("%d lines, %d bytes", strings.Count(string(data), "\n"), len(data)), err
	})
}

func (t *turn) write(order string) {
	name, content, _ := strings.Cut(order, " ")
	path := t.path(name)
	t.tool("write_file", "write_file", path, t.judgeFile("write_file", path), func() (string, error) {
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		return "", os.WriteFile(path, []byte(content+"\n"), 0o644)
	})
}

func (t *turn) run(line string, bypassSandbox bool) {
	t.tool("run_command", "command", line, t.judgeCommand(line, bypassSandbox), func() (string, error) {
		// A command that fails is no error of the tool's.
		output, _ := shell(t.workspaces()[0], line)
		return output, nil
	})
}

// path stands for the model, which gives absolute paths from the folder that it was told of.
func (t *turn) path(name string) string {
	if dir, _ := os.Getwd(); !filepath.IsAbs(name) {
		return filepath.Join(dir, name)
	}
	return name
}

// shell runs each command afresh, in bash where there is one.
func shell(dir, line string) (string, error) {
	program, err := exec.LookPath("bash")
	if err != nil {
		program = "sh"
	}
	cmd := exec.CommandContext(context.Background(), program, "-c", line)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (t *turn) tool(name, action, target string, v verdict, act func() (string, error)) {
	parameter := map[bool]string{true: "CommandLine", false: "Path"}[action == "command"]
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
		fail("permission check failed for %s %q: Permission denied for %[1]s(%[2]s). Matches user-configured deny rule.", action, target)
	case v == unapproved:
		// The real one ends such a step in either way.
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
		fmt.Fprintf(os.Stderr, "jetski: no output produced — a tool required the %q permission, and was auto-denied.\n", action)
	}
	t.Owed = t.remaining
	t.end(0)
}
