package agent

import (
	"embed"
	"os"
	"path/filepath"
	"strings"
)

// A script is a list of steps. Each has a line "-- verb argument --" and then a body. The first is the prompt
// that the script answers, and playStep has the other verbs.
//
//go:embed scripts
var scripts embed.FS

type step struct{ verb, argument, body string }

// Prompt returns the prompt that starts the named script.
func Prompt(name string) string { return strings.TrimSpace(readScript(name + ".txt")[0].body) }

func readScript(file string) (steps []step) {
	text, _ := scripts.ReadFile("scripts/" + file) // the names are this program's own
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, "-- ") && strings.HasSuffix(line, " --\n") {
			verb, argument, _ := strings.Cut(line[len("-- "):len(line)-len(" --\n")], " ")
			steps = append(steps, step{verb: verb, argument: argument})
		} else {
			steps[len(steps)-1].body += line
		}
	}
	return steps
}

// claimScript returns the steps of a script for this prompt, or nil. Each script plays once, which a folder in
// the scratch home records. So two attempts at one prompt get different scripts.
func claimScript(prompt string) []step {
	files, _ := scripts.ReadDir("scripts")
	for _, file := range files {
		steps := readScript(file.Name())
		claim := filepath.Join(os.Getenv("HOME"), ".played-"+file.Name())
		if strings.TrimSpace(steps[0].body) == prompt && os.Mkdir(claim, 0o700) == nil {
			return steps[1:]
		}
	}
	return nil
}
