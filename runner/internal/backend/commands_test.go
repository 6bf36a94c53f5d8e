package backend

import (
	"slices"
	"testing"
)

func TestCommandPrefixes(t *testing.T) {
	for line, want := range map[string][]string{
		"go test ./...":                {"go test ./..."},
		"cd src && make -j2 | tail":    {"cd src", "make -j2", "tail"},
		`git commit -m "fix (really)"`: {"git commit -m"},
		"ls *.go 2>/dev/null":          {"ls"},
		`sh -c "a; b"`:                 nil,
		"$(which go) build":            nil,
	} {
		if got := commandPrefixes(line); !slices.Equal(got, want) {
			t.Errorf("%s: %q, want %q", line, got, want)
		}
	}
}

func TestOnlyLinesOfAllowedCommandsMayRun(t *testing.T) {
	r := Request{AllowCommands: []string{"go test", "ls"}, Check: "sh -c 'make && make test'"}
	for line, want := range map[string]bool{
		"go test ./... 2>&1": true, "ls && go test | ls": true, "sh -c 'make && make test'": true, `go test -run "A B"`: true,
		"": false, "go testx": false, "lsof": false, "go test; rm x": false, "go test & rm x": false, "ls\nrm x": false, "sh -c 'rm x'": false,
		"ls >x": false, "ls $(rm x)": false, "ls `rm x`": false, `ls "; ls " ; rm x`: false,
	} {
		if got := r.MayRun(line); got != want {
			t.Errorf("MayRun(%q) = %t", line, got)
		}
	}
}
