package backend

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var commandSeparator = regexp.MustCompile(`&&|\|\|?|;|\n`)

// Commands returns the prefixes that the agent may run unasked, with those of the
// check. The prefix "*" is any command.
func (r Request) Commands() ([]string, error) {
	for _, prefix := range r.AllowCommands {
		if prefix != "*" && strings.ContainsAny(prefix, "()*\n") {
			return nil, fmt.Errorf("allow_commands: %q must be a plain prefix such as \"go test\", without ( ) or *", prefix)
		}
	}
	return slices.Concat(r.AllowCommands, checkPrefixes(r.Check)), nil
}

// MayRun reports whether the agent may run a shell line. Each of its commands must be
// allowed, and a line that redirects or substitutes is not taken apart at all.
func (r Request) MayRun(line string) bool {
	prefixes, _ := r.Commands()
	line = strings.TrimSpace(line)
	if r.AutoApprove || slices.Contains(prefixes, "*") || line != "" && line == r.Check {
		return true
	}
	for _, command := range commandSeparator.Split(strings.ReplaceAll(line, " 2>&1", ""), -1) {
		starts := func(prefix string) bool {
			return strings.HasPrefix(strings.TrimSpace(command)+" ", strings.TrimSpace(prefix)+" ")
		}
		if strings.ContainsAny(command, "`$<>()&\\") || !slices.ContainsFunc(prefixes, starts) {
			return false
		}
	}
	return true
}

// checkPrefixes allows a check only whole: cut at a quote, sh -c '…' would allow anything.
func checkPrefixes(check string) []string {
	if strings.ContainsAny(check, unruly) {
		return nil
	}
	return commandPrefixes(check)
}

// unruly are the characters that a rule cannot hold.
const unruly = "()*\"'`$<>"

// commandPrefixes returns, for each command of a shell line, its words up to the
// first that a rule cannot hold.
func commandPrefixes(line string) (prefixes []string) {
	if quote := strings.IndexAny(line, "\"'`"); quote >= 0 && commandSeparator.MatchString(line[quote:]) {
		return nil // only a shell could say where these commands end
	}
	for _, command := range commandSeparator.Split(line, -1) {
		words := strings.Fields(command)
		if end := slices.IndexFunc(words, func(word string) bool { return strings.ContainsAny(word, unruly) }); end >= 0 {
			words = words[:end]
		}
		if len(words) == 0 && strings.TrimSpace(command) != "" {
			return nil
		}
		if len(words) > 0 {
			prefixes = append(prefixes, strings.Join(words, " "))
		}
	}
	return prefixes
}
