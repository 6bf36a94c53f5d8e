package agy

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/policy"
	"github.com/coppice/coppice/runner/internal/text"
)

// settingsFor translates the policy, and keeps the user's rules.
func settingsFor(p policy.Policy, sandbox bool, user permissions) settings {
	var s settings
	allow, deny := slices.Clone(user.Allow), slices.Clone(user.Deny)
	if p.ReadOnly {
		// An empty agentMode turns off Auto, which edits unasked.
		s.AgentMode, s.ToolPermission, s.ArtifactReviewPolicy = new(""), "request-review", "always-proceed"
		allow = slices.DeleteFunc(allow, func(rule string) bool { return !strings.HasPrefix(rule, "read_") })
		deny = append(deny, "write_file(*)", "mcp(*)")
		if p.AutoApprove {
			allow = append(allow, "read_file(*)", "read_url(*)")
		}
	}
	// As workspaces these could sort before Dir, and agy would run its commands there.
	for _, dir := range p.Dirs() {
		allow = append(allow, "read_file("+dir+")")
		if !p.ReadOnly {
			allow = append(allow, "write_file("+dir+")")
		}
	}
	switch {
	case sandbox && !p.ReadOnly:
		// A rule that allows a command would let it leave the sandbox.
		s.ToolPermission = "proceed-in-sandbox"
	case p.RunsAnything():
		allow = append(allow, "command(*)")
	default:
		allow = append(allow, commandRules(p)...)
		deny = slices.Concat(deny, loopholes(), deniedFiles(p, user.Deny))
	}
	s.Permissions = permissions{Allow: text.List(allow), Deny: text.List(deny), Ask: user.Ask}
	return s
}

func regexRule(pattern string) string { return "command(regex:" + pattern + ")" }

var plainPrefix = text.Pattern(`^[\w./+=@, -]+$`)

// commandRules allow one command each: agy takes pipes and chains apart.
func commandRules(p policy.Policy) (rules []string) {
	for _, prefix := range p.Prefixes() {
		if plainPrefix().MatchString(prefix) {
			rules = append(rules, "command("+prefix+")")
		} else {
			rules = append(rules, regexRule(prefixPattern(prefix)))
		}
	}
	for _, line := range p.ExactLines() {
		rules = append(rules, regexRule(regexp.QuoteMeta(line)))
	}
	for _, b := range p.BuiltIns() {
		rules = append(rules, regexRule(builtInPattern(b, p.Root)))
	}
	return rules
}

const (
	// outsideQuotes matches any start of a line that does not end inside quotes.
	outsideQuotes = `(?:[^'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")*`
	// commandStart matches up to where one of a line's commands begins.
	commandStart = `(?s)(?:` + outsideQuotes + `[;&|({\n])?\s*`
	wrappers     = `(?:(?:timeout|nohup|nice|env)\s(?:[^;&|]*\s)?)?`
	wordEnd      = `(?:[\s;&|)].*)?`
	// notDevNull spells out each way to differ from /dev/null, since RE2 has no lookahead.
	notDevNull = `(?:[^\s&/]|/(?:[^d]|d(?:[^e]|e(?:[^v]|v(?:[^/]|/(?:[^n]|n(?:[^u]|u(?:[^l]|l(?:[^l]|l[^\s;&|)])))))))))`
)

// namesOf matches the names of some of the built-in commands.
func namesOf(chosen func(policy.BuiltIn) bool) string {
	var names []string
	for _, b := range (policy.Policy{Worktree: true}).BuiltIns() {
		if chosen(b) {
			names = append(names, b.NamePattern())
		}
	}
	return either(names...)
}

func anyBuiltIn(policy.BuiltIn) bool     { return true }
func changesFiles(b policy.BuiltIn) bool { return b.Paths }

// loopholes deny what agy overlooks when it matches a command to a rule that allows it.
func loopholes() []string {
	return []string{
		// A redirection into a file.
		regexRule(`(?s)` + outsideQuotes + `>(?:&(?:[^12]|[12][^\s;&|)])|\s*` + notDevNull + `).*`),
		// A variable can name a program for git to run, and env can change the folder.
		regexRule(commandStart + wrappers + `(?:env|\w+=\S*)\s(?:[^;&|]*\s)?` + namesOf(anyBuiltIn) + wordEnd),
		// agy allows every cd, after which a relative path could be anywhere.
		regexRule(commandStart + `cd(?:\s*[;&|\n]|\s+(?:[^\w\s.]|[^;&|\n]*(?:\.\.|\.git|[$'"\\]))).*\b` + namesOf(changesFiles) + `\s.*`),
	}
}

var fileRule = text.Pattern(`^(read_file|write_file)\((.+)\)$`)

// deniedFiles keeps the built-in commands from the files that the user's rules deny. agy
// holds only its file tools to those.
func deniedFiles(p policy.Policy, userDeny []string) (rules []string) {
	for _, rule := range userDeny {
		match := fileRule().FindStringSubmatch(rule)
		if match == nil {
			continue
		}
		programs := namesOf(changesFiles)
		if match[1] == "read_file" {
			programs = namesOf(anyBuiltIn)
		}
		arguments := wordEnd
		if match[2] != "*" {
			arguments = `\s(?:[^;&|]*[\s/'"=<:])?` + spellings(p, match[2]) + `(?:[\s/'";&|)].*)?`
		}
		rules = append(rules, regexRule(commandStart+wrappers+programs+arguments))
	}
	return rules
}

// spellings matches the ways in which a command line would name a path.
func spellings(p policy.Policy, path string) string {
	path = filepath.Clean(config.ExpandHome(path))
	names := []string{regexp.QuoteMeta(path)}
	for _, base := range []string{config.ExpandHome("~"), p.Root, p.Dir} {
		if relative, inside := config.Within(base, path); inside && relative != "." {
			names = append(names, regexp.QuoteMeta(relative))
		}
	}
	return "(?:" + strings.ReplaceAll(strings.Join(names, "|"), `\*`, `[^\s/]*`) + ")"
}
