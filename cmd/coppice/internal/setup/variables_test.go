//go:build unix

package setup

import (
	"fmt"
	"strings"
	"testing"
)

func TestEveryClientGetsTheChosenBackEndAndStateFolder(t *testing.T) {
	for _, client := range Clients() {
		t.Run(client, func(t *testing.T) {
			home := scratchHome(t, "COPPICE_BACKEND= codex ", "COPPICE_HOME=my state", "COPPICE_HTTP_TOKEN=aubergine")
			for _, name := range agentVariables {
				t.Setenv(name, "aubergine")
			}
			setting := func(file, name string) string {
				_, rest, _ := strings.Cut(read(file), name)
				line, _, _ := strings.Cut(rest, "\n")
				return strings.Trim(line, `"':=, `)
			}
			file := mustRegister(t, client, "").File
			same(t, "the back end", setting(file, "COPPICE_BACKEND"), "codex")
			same(t, "the state folder", setting(file, "COPPICE_HOME"), home+"/my state")
			if strings.Contains(read(file), "aubergine") {
				t.Errorf("it has a secret:\n%s", read(file))
			}

			mustRegister(t, client, "claude")
			same(t, "a back end that was named", setting(file, "COPPICE_BACKEND"), "claude")
			before := read(file)
			t.Setenv("COPPICE_HOME", "/other")
			contains(t, fmt.Sprint(mustRegister(t, client, "").Warnings), "for codex, pass --backend", "for /other, remove it")
			same(t, "after a second time", read(file), before)
		})
	}
}

func TestAPathMeansTheSameToTheClientsServer(t *testing.T) {
	home := scratchHome(t,
		"XDG_STATE_HOME=ignored", "XDG_CONFIG_HOME=/xdg", "COPPICE_HOME=~state", "COPPICE_CONFIG=~/c.toml", "AGY_BIN=agy2")
	same(t, "the paths", fmt.Sprint(variables(pathVariables, fromAnyFolder)),
		"map[AGY_BIN:agy2 COPPICE_CONFIG:~/c.toml COPPICE_HOME:"+home+"/~state XDG_CONFIG_HOME:/xdg]")
}
