package main

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
)

// interact is agy with no prompt. Each line is a turn of the conversation, and one that starts with ! is a command
// of the person's. Ctrl-C stops only that, and /exit or the end of input quits.
func interact(o options) {
	id, c := o.conversation, conversation{}
	if !c.load(id) {
		if id != "" {
			fmt.Fprintf(os.Stderr, "warning: conversation %q not found\n", id)
		}
		id = rand.Text()
	}
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	for lines := bufio.NewScanner(os.Stdin); ; c.Turns++ {
		c.save(id)
		if fmt.Printf("agy %d> ", c.Turns); !lines.Scan() {
			return
		}
		if status, quits := strings.CutPrefix(lines.Text(), "/exit"); quits {
			code, _ := strconv.Atoi(strings.TrimSpace(status))
			os.Exit(code)
		}
		if line, runs := strings.CutPrefix(lines.Text(), "!"); runs {
			cmd := exec.Command("sh", "-c", line) //nolint:noctx // only the person stops it
			cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
			_ = cmd.Run()
		}
	}
}
