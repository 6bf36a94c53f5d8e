//go:build !unix

package git

import "os/exec"

func isolate(*exec.Cmd) {}
