package agy

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/policy"
)

// This file writes the policy's commands as RE2 patterns. What they match, the policy allows
// too, except that a pattern cannot see scopes or links.

const (
	harmlessRedirections = `(?: +(?:2?> ?/dev/null|2>&1))*`
	// shellCharacters mean something to a shell wherever they stand unquoted.
	shellCharacters = `\x00-\x20'"\\;&|<>()$#\x60`
	escaped         = `\\[^\x00-\x1f]`
	// These match what follows an opening quote.
	restOfSingleQuotes = `[^\x00-\x1f']*'`
	restOfDoubleQuotes = `(?:[^\x00-\x1f"\\$\x60]|` + escaped + `)*\$?"`
	// piece is a character or a quoted part of an argument that has no expansion.
	piece = `(?:[^` + shellCharacters + `]|` + escaped + `|'` + restOfSingleQuotes + `|"` + restOfDoubleQuotes + `)`
	// operandStart is a first piece that can become no flag.
	operandStart = `(?:[^` + shellCharacters + `*?[{-]|\\[()]|'[^\x00-\x1f'-]` + restOfSingleQuotes +
		`|"(?:[^\x00-\x1f"\\$\x60-]|` + escaped + `)` + restOfDoubleQuotes + `)`
)

func either(patterns ...string) string { return "(?:" + strings.Join(patterns, "|") + ")" }

func each(argument string) string { return "(?: +" + argument + ")*" }

// commandPatterns match the commands that a task may run.
func commandPatterns(p policy.Policy) (patterns []string) {
	for _, prefix := range p.Prefixes() {
		patterns = append(patterns, regexp.QuoteMeta(prefix)+each(piece+"+")+harmlessRedirections)
	}
	for _, line := range p.ExactLines() {
		patterns = append(patterns, regexp.QuoteMeta(line))
	}
	for _, b := range p.BuiltIns() {
		patterns = append(patterns, builtInPattern(b, p.Root))
	}
	return patterns
}

// chainOf matches a pipe or a chain of commands. To stay short it lists the commands only once, so it also
// matches a line that ends in a separator, which is harmless.
func chainOf(commands []string) string {
	return "(?:" + either(commands...) + `(?: *(?:\|\|?|&&|;) *|$))+`
}

func builtInPattern(b policy.BuiltIn, root string) string {
	var arguments string
	switch {
	case b.Enters:
		arguments = " +" + ownPath(root, true)
	case b.Paths:
		arguments = each(either(b.Only, ownPath(root, false)))
	case b.Only != "":
		arguments = each(either(b.Only))
	case b.First != "":
		arguments = " +" + either(b.First, "'"+b.First+"'", `"`+b.First+`"`) + each(safeArgument(b.Unsafe))
	case b.Unsafe != nil:
		arguments = each(safeArgument(b.Unsafe))
	default:
		arguments = each(piece + "+")
	}
	return b.NamePattern() + arguments + harmlessRedirections
}

// safeArgument matches an argument that cannot be one of the unsafe flags: either it starts with a literal
// character other than a dash, or it is a flag whose name is literal and safe.
func safeArgument(unsafe []string) string {
	if slices.Contains(unsafe, policy.AnyFlag) {
		return operandStart + piece + "*"
	}
	flag := safeFlag(unsafe)
	return either(flag, either(operandStart, flag+`[=:,./%+]`)+piece+"*")
}

func safeFlag(unsafe []string) string {
	var letters string
	var oneDash, twoDashes []string
	for _, flag := range unsafe {
		if policy.IsLetterFlag(flag) {
			letters += flag[1:]
		} else {
			oneDash, twoDashes = append(oneDash, flag[1:]), append(twoDashes, flag[2:])
		}
	}
	if letters == "" {
		return "-" + notStartingWith(oneDash)
	}
	return either(`-[^\W`+letters+`]*`, "--"+notStartingWith(twoDashes))
}

// notStartingWith matches a run of word characters and dashes that starts with none of
// the prefixes. RE2 has no lookahead, so this spells out each way to differ from them.
func notStartingWith(prefixes []string) string {
	rests := map[string][]string{}
	for _, prefix := range prefixes {
		rests[prefix[:1]] = append(rests[prefix[:1]], prefix[1:])
	}
	firsts := slices.Sorted(maps.Keys(rests))
	other := `[^\W` + strings.ReplaceAll(strings.Join(firsts, ""), "-", "") + `]`
	if rests["-"] == nil {
		other = either(other, "-")
	}
	ways := []string{other + `[\w-]*`}
	for _, first := range firsts {
		if !slices.Contains(rests[first], "") {
			ways = append(ways, first+notStartingWith(rests[first]))
		}
	}
	return either(ways...) + "?"
}

// ownPath matches a path below root, absolute or relative, that has no "..", ".git" or
// wildcard. With orRoot it matches root too.
func ownPath(root string, orRoot bool) string {
	path := func(moreCharacters, notInRoot string) string {
		first := `\w@+\x{a0}-\x{10ffff}` + moreCharacters
		name := either(`[`+first+`]`, `\.[^\WgG]`, `\.g[^\WiI]`, `\.git\w`) + `[` + first + `.,=-]*`
		below := name + "(?:/" + name + ")*/?"
		switch {
		case regexp.MustCompile("[" + notInRoot + "]").MatchString(root):
			return `(?:\./)?` + below
		case orRoot:
			return either(`(?:\./)?`+below, regexp.QuoteMeta(root)+"(?:/|/"+below+")?")
		}
		return either(`\./`, regexp.QuoteMeta(root)+"/") + "?" + below
	}
	quoted := path(` ()[\]`, `\x00-\x1f'"\\$\x60`)
	return either(path("", shellCharacters+`*?[{`), "'"+quoted+"'", `"`+quoted+`"`)
}
