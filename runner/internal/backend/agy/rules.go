package agy

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/config"
	"github.com/coppice/coppice/runner/internal/policy"
	"github.com/coppice/coppice/runner/text"
)

// settingsFor translates the policy, and keeps the user's rules.
func settingsFor(p policy.Policy, sandbox bool, user permissions) settings {
	var s settings
	allow, deny := slices.Clone(user.Allow), slices.Clone(user.Deny)
	if p.ReadOnly {
		// An empty agentMode turns off Auto, which edits without asking.
		s.AgentMode, s.ToolPermission, s.ArtifactReviewPolicy = new(""), "request-review", "always-proceed"
		allow = slices.DeleteFunc(allow, func(rule string) bool { return !strings.HasPrefix(rule, "read_") })
		deny = append(deny, "write_file(*)", "mcp(*)")
		if p.AutoApprove {
			allow = append(allow, "read_file(*)", "read_url(*)")
		}
	}
	// These get rules and not --add-dir: agy runs commands in the workspace that sorts first, which must be Dir.
	for _, dir := range p.Dirs() {
		allow = append(allow, "read_file("+dir+")")
		if !p.ReadOnly {
			allow = append(allow, "write_file("+dir+")")
		}
	}
	allow = append(allow, grantedFiles(p)...)
	switch {
	case sandbox && !p.ReadOnly:
		// A rule that allows a command would let it leave the sandbox.
		allow = slices.DeleteFunc(allow, func(rule string) bool { return strings.HasPrefix(rule, "command(") })
		s.ToolPermission = "proceed-in-sandbox"
	case p.RunsAnything():
		allow = append(allow, "command(*)")
	default:
		allow = slices.Concat(allow, commandRules(p), grantedBareCommands(p))
		for _, pattern := range loopholes(p.Root) {
			deny = append(deny, regexRule(pattern))
		}
	}
	deny = slices.Concat(deny, deniedCommands(user.Deny), deniedFiles(p, user.Deny))
	s.Permissions = permissions{Allow: text.List(allow), Deny: text.List(deny), Ask: user.Ask}
	return s
}

func regexRule(pattern string) string { return "command(regex:" + pattern + ")" }

var (
	plainPrefix = text.Pattern(`^[\w./+=@, -]+$`)
	// agy strips these from a command before it matches it.
	leadingVariables = text.Pattern(`^(?:(?:env|\w+=\S*) +)+`)
)

// commandRules allow one command each, since agy splits pipes and chains. The last rule is for a line
// with 2>&1, which agy may match only as a whole.
func commandRules(p policy.Policy) (rules []string) {
	for _, prefix := range p.Prefixes() {
		if bare := leadingVariables().ReplaceAllString(prefix, ""); plainPrefix().MatchString(bare) {
			rules = append(rules, "command("+bare+")")
		}
	}
	patterns := commandPatterns(p)
	for _, pattern := range append(patterns, chainOf(patterns)) {
		rules = append(rules, regexRule(pattern))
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
)

// builtInNames matches the names of the built-in commands, or only of those that change files.
func builtInNames(onlyChanging bool) string {
	var names []string
	for _, b := range (policy.Policy{Worktree: true}).BuiltIns() {
		if b.Paths || !onlyChanging {
			names = append(names, b.NamePattern())
		}
	}
	return either(names...)
}

// loopholes match the harmful lines that agy's allow rules would let through.
func loopholes(root string) []string {
	// Parsers and shells differ on a backslash that continues a line inside a word, a comment or a here-document.
	const continuation = `(?s).*(?:[^ ]|(?:#|<<).*)\\\n.*`
	return []string{redirectionIntoFile(), builtInWithVariable(), fileCommandAfterLeaving(root), continuation}
}

// redirectionIntoFile matches "ls >made" and "ls >&made", but not "ls 2>&1" or "ls >/dev/null".
func redirectionIntoFile() string {
	const moreOfAWord = `[^\s;&|)]`
	descriptor := `&(?:[^12]|[12]` + moreOfAWord + `)`
	file := `\s*` + either(`[^\s&/]`, "/"+differingFrom("dev/null", moreOfAWord))
	return `(?s)` + outsideQuotes + `>` + either(descriptor, file) + `.*`
}

// builtInWithVariable matches "GIT_PAGER=program git log" and "env -C / rm file".
func builtInWithVariable() string {
	return commandStart + wrappers + `(?:env|\w+=\S*)\s(?:[^;&|]*\s)?` + builtInNames(false) + wordEnd
}

// fileCommandAfterLeaving matches "cd .. && rm file", since agy allows every cd. It does not
// match a cd to one plain path that is in root.
func fileCommandAfterLeaving(root string) string {
	const separator = `[;&|)}\n]`
	leaving := either(
		`[ \t]*`+separator, // to the home folder
		`[ \t]+[^\w\s./]`,
		`[ \t]+/`+differingFrom(strings.TrimPrefix(root, "/"), `[^/\s;&|]`),
		`[ \t][^;&|\n]*(?:\.\.|\.git|[$'"\\<>*?[{])`,
	)
	return commandStart + `cd` + leaving + `(?:.*[;&|({\n])?\s*` + wrappers + builtInNames(true) + `\s.*`
}

// differingFrom matches up to the first character that differs from literal, or literal and then after.
func differingFrom(literal, after string) string {
	for _, r := range slices.Backward([]rune(literal)) {
		after = fmt.Sprintf(`(?:[^\x{%x}]|%s%s)`, r, regexp.QuoteMeta(string(r)), after)
	}
	return after
}

var commandRule = text.Pattern(`^command\((regex:)?(.+)\)$`)

// deniedCommands extends the user's deny rules to a line that agy matches only as a whole.
func deniedCommands(userDeny []string) (rules []string) {
	for _, rule := range userDeny {
		match := commandRule().FindStringSubmatch(rule)
		switch {
		case match == nil:
		case match[1] != "":
			pattern := strings.TrimSuffix(strings.TrimPrefix(match[2], "^"), "$")
			rules = append(rules, regexRule(commandStart+either(pattern)+harmlessRedirections+` *(?:[;&|].*)?`))
		default:
			rules = append(rules, regexRule(commandStart+policy.BuiltIn{Names: match[2:]}.NamePattern()+wordEnd))
		}
	}
	return rules
}

var fileRule = text.Pattern(`^(read_file|write_file)\((.+)\)$`)

// deniedFiles keeps the built-in commands away from the files that the user's rules deny, since agy
// applies those rules only to its file tools.
func deniedFiles(p policy.Policy, userDeny []string) (rules []string) {
	for _, rule := range userDeny {
		match := fileRule().FindStringSubmatch(rule)
		if match == nil {
			continue
		}
		programs := builtInNames(match[1] == "write_file")
		arguments := wordEnd
		if match[2] != "*" {
			arguments = `\s(?:[^;&|]*[\s/'"=<:])?` + spellings(p, match[2]) + `(?:[\s/'";&|)*?].*)?`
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
	return strings.ReplaceAll(either(names...), `\*`, `[^\s/]*`)
}
