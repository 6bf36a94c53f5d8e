// Standin plays the Antigravity CLI 1.5 in tests, with its limits: strict flags, no tool that
// lists files, rules matched by leading words, a turn that ends at the first unapproved call,
// and commands run in the first workspace. Its sandbox approves, but does not confine. In
// place of a model it obeys the prompt's lines that start with @.
//
// STANDIN=old makes it a version without --input-format and --settings, signed-out
// one that nobody has signed in to, and willing one that does some work for any
// prompt. Every call is appended to ~/.gemini/calls. It imports none of Coppice's packages.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

type options struct {
	prompt, input, output, mode, model, effort, conversation, schema string
	dirs                                                             []string
	skipPermissions, sandbox, version                                bool
	settings                                                         struct {
		AgentMode            *string `json:"agentMode"`
		ToolPermission       string  `json:"toolPermission"`
		ArtifactReviewPolicy string  `json:"artifactReviewPolicy"`
		ModelProvider        string  `json:"modelProvider"`
		Permissions          struct {
			Allow []string `json:"allow"`
			Deny  []string `json:"deny"`
			Ask   []string `json:"ask"`
		} `json:"permissions"`
	}
}

// givenSettings is the text of --settings, for the log of calls.
var givenSettings string

var variant = os.Getenv("STANDIN")

var workDir, _ = os.Getwd()

const usageReply = `{"command":{"data":{"groups":[{"buckets":[{"window":"5h","remaining_fraction":0.9},` +
	`{"window":"weekly","remaining_fraction":0.25,"reset_time":"Monday"}]}]}}}`

func main() {
	o, rest := parseFlags()
	if o.input == "stream-json" {
		o.prompt = readMessage()
	}
	logCall(o.prompt)
	switch {
	case o.version && variant == "old":
		fmt.Println("1.0.9")
	case o.version:
		fmt.Println("1.5.13")
	case o.prompt == "/usage":
		fmt.Println(usageReply)
	case variant == "signed-out":
		fmt.Fprintln(os.Stderr, "Error: authentication required. Run 'agy' to log in, then retry.")
		finish(result{Status: "ERROR", Error: "authentication failed or timed out"}, 1)
	case o.settings.ModelProvider == "gemini" && os.Getenv("GEMINI_API_KEY") == "":
		fmt.Fprintln(os.Stderr, "modelProvider is gemini, but GEMINI_API_KEY is not set")
		os.Exit(1)
	case slices.Equal(rest, []string{"models"}):
		o.runStartHooks()
		fmt.Fprintln(os.Stderr, "Fetching available models...")
		fmt.Print("swift-2-high\tSwift 2 (High)\nswift-2-low\tSwift 2 (Low)\nplain-1\tPlain 1\n")
	case slices.Equal(rest, []string{"acp"}):
		serveACP(o)
	case slices.Equal(rest, []string{"agents"}):
		fmt.Println("reviewer")
	case len(rest) == 0 && o.output == "" && o.prompt == "":
		interact(o)
	default:
		runHeadless(o, rest)
	}
}

func runHeadless(o options, rest []string) {
	switch {
	case len(rest) > 0, o.output != "stream-json", o.prompt == "":
		die(2, "usage: unexpected arguments %q", os.Args[1:])
	case strings.HasPrefix(o.prompt, "/"), strings.HasPrefix(o.prompt, "--"):
		die(2, "unknown command")
	case o.effort != "" && o.model == "plain-1":
		finish(result{Status: "ERROR", Error: "--effort is not supported for model plain-1"}, 1)
	case o.effort != "" && strings.HasPrefix(o.model, "swift-2-") && o.model != "swift-2-"+o.effort:
		finish(result{Status: "ERROR", Error: o.model + " conflicts with --effort"}, 1)
	default:
		converse(o)
	}
}

func parseFlags() (o options, rest []string) {
	// Each list in --settings replaces the same list of this file.
	readJSON(geminiFile("antigravity-cli/settings.json"), &o.settings)
	flags := flag.NewFlagSet("agy", flag.ExitOnError)
	oneOf := func(name string, into *string, values ...string) {
		flags.Func(name, strings.Join(values, " or "), func(value string) error {
			if *into = value; !slices.Contains(values, value) {
				return fmt.Errorf("not one of %q", values)
			}
			return nil
		})
	}
	oneOf("output-format", &o.output, "text", "json", "stream-json")
	oneOf("mode", &o.mode, "accept-edits", "plan", "auto")
	oneOf("effort", &o.effort, "low", "medium", "high", "xhigh", "max")
	flags.StringVar(&o.prompt, "p", "", "prompt")
	flags.StringVar(&o.model, "model", "", "model")
	flags.StringVar(&o.conversation, "conversation", "", "conversation")
	flags.StringVar(&o.schema, "json-schema", "", "schema")
	flags.String("agent", "", "agent")
	flags.String("project", "", "project")
	flags.BoolVar(&o.version, "version", false, "version")
	flags.BoolVar(&o.sandbox, "sandbox", false, "sandbox")
	flags.BoolVar(&o.skipPermissions, "dangerously-skip-permissions", false, "approve all")
	flags.Duration("print-timeout", 5*time.Minute, "limit")
	flags.Func("add-dir", "workspace", func(dir string) error {
		o.dirs = append(o.dirs, dir)
		return nil
	})
	if variant != "old" {
		oneOf("input-format", &o.input, "text", "stream-json")
		flags.Func("settings", "JSON, or a file of it", func(value string) error {
			if data, err := os.ReadFile(value); err == nil {
				value = string(data)
			}
			decoder := json.NewDecoder(strings.NewReader(value))
			decoder.DisallowUnknownFields()
			if err := decoder.Decode(&o.settings); err != nil || givenSettings != "" {
				die(1, "bad settings: %v", err)
			}
			givenSettings = value
			return nil
		})
	}
	if slices.Contains(os.Args, "--help") {
		logCall("")
	}
	_ = flags.Parse(os.Args[1:])
	if o.input != "" && o.prompt != "" {
		die(2, "-p cannot be used with stream input")
	}
	return o, flags.Args()
}

// workspaces are sorted by path, whatever the order of the flags.
func (o options) workspaces() []string {
	dirs := slices.Clone(o.dirs)
	// Up to 1.2.9 the working directory was a workspace only if --add-dir named it.
	if variant != "old" {
		dirs = append(dirs, workDir)
	} else if len(dirs) == 0 {
		dirs = []string{geminiFile("scratch")}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

func readMessage() string {
	var line struct {
		Event   string `json:"event"`
		Message struct {
			Content string `json:"content"`
		} `json:"message"`
	}
	if err := json.NewDecoder(os.Stdin).Decode(&line); err != nil || line.Event != "user" {
		die(1, "bad stream input: %v", err)
	}
	const limit = 192_000 // agy cuts a longer prompt, and does not say so
	return line.Message.Content[:min(len(line.Message.Content), limit)]
}

func logCall(prompt string) {
	f, err := os.OpenFile(geminiFile("calls"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		die(1, "%v", err)
	}
	defer f.Close()
	_ = json.NewEncoder(f).Encode(object{"Args": os.Args[1:], "Prompt": prompt, "Dir": workDir, "Settings": givenSettings})
}

func die(code int, format string, args ...any) {
	fmt.Fprintf(os.Stderr, "error: "+format+"\n", args...)
	os.Exit(code)
}

func geminiFile(name string) string {
	dir := filepath.Join(os.Getenv("HOME"), ".gemini")
	_ = os.MkdirAll(dir, 0o700)
	return filepath.Join(dir, name)
}

// readJSON reports whether the file could be read into value.
func readJSON(file string, value any) bool {
	data, err := os.ReadFile(file)
	return err == nil && json.Unmarshal(data, value) == nil
}
