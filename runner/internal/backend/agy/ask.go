package agy

import (
	"context"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/policy"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// Headless agy answers its own ask_question tool with nothing, and does not show the question. So the model is
// told to end its run on one instead.
const (
	questionHeading = "QUESTION FOR THE USER:"
	questionAdvice  = "\nYour ask_question tool reaches nobody. If you need the user to decide something, end your turn " +
		"with a paragraph that starts with " + questionHeading + " and you will be sent the answer."
)

var lastQuestion = text.Pattern(`(?sm).*^[*#> ]*` + questionHeading + `\**(.*)`)

func (agy) Question(o backend.Outcome) string {
	match := lastQuestion().FindStringSubmatch(o.Answer)
	if match == nil || o.Reason != task.Completed {
		return ""
	}
	return strings.TrimSpace(match[1])
}

func (a agy) CanGrant(ctx context.Context, r backend.Request, d task.DeniedAction) bool {
	if cli, err := a.probe(ctx); err != nil || !cli.has("settings") {
		return false
	}
	switch d.Action {
	case backend.CommandAction:
		return !r.Sandbox || r.ReadOnly // a rule would let it leave the sandbox
	case backend.ReadAction, backend.WriteAction:
		return filepath.IsAbs(d.Target) && !strings.Contains(d.Target, "*")
	}
	return false // the stream does not give the names that a rule would need
}

// grantedFiles has a rule for each path that an answer has allowed.
func grantedFiles(p policy.Policy) (rules []string) {
	for _, path := range p.Granted(task.RequestRead) {
		rules = append(rules, "read_file("+path+")")
	}
	for _, path := range p.Granted(task.RequestEdit) {
		rules = append(rules, "write_file("+path+")")
	}
	return rules
}

// leadingWrappers is all that agy strips from a command before it matches it.
var leadingWrappers = text.Pattern(`^(?:(?:timeout +\S+|nohup|nice|env|\w+=\S*) +)+`)

// bareCommands returns the granted commands in the form in which agy matches them, where that differs.
func bareCommands(grants ...task.Grant) (commands []string) {
	for _, line := range (policy.Policy{Grants: grants}).ExactLines() {
		if bare := leadingWrappers().ReplaceAllString(line, ""); bare != line {
			commands = append(commands, bare)
		}
	}
	return commands
}

func (agy) AlsoGrants(d task.DeniedAction) []string {
	if d.Action != backend.CommandAction {
		return nil
	}
	return bareCommands(task.Grant{Kind: task.RequestCommand, Target: strings.TrimSpace(d.Target)})
}

// grantedBareCommands has a rule for each of the policy's bareCommands.
func grantedBareCommands(p policy.Policy) (rules []string) {
	for _, bare := range bareCommands(p.Grants...) {
		rules = append(rules, regexRule(regexp.QuoteMeta(bare)))
	}
	return rules
}
