package propose

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/coppice/coppice/runner/text"
)

// makefileNames are in the order in which make looks for them.
var makefileNames = []string{"GNUmakefile", "makefile", "Makefile"}

// withMake adds a plan for each Makefile that can check something. Where its target runs another plan's tool, it
// replaces that plan's check, since it has the flags that the project wants.
func (d *draft) withMake(plans []plan) []plan {
	var planned []string
	for _, dir := range d.repo.projectFolders(makefileNames...) {
		file := d.repo.firstOf(dir, makefileNames...)
		rules := parseMakefile(d.repo.read(file))
		target, why := rules.first("test", "check"), file+" has this target"
		if target == "" && !slices.ContainsFunc(plans, func(p plan) bool { return len(p.checks) > 0 }) {
			target, why = rules.first("all", "build"), file+" has no test or check target, so this at least builds the code"
		}
		if target == "" || isNested(dir, planned) {
			continue
		}
		words := rules.wordsOf(target)
		for i, other := range plans {
			inReach := other.dir == dir || holds(dir, other.dir) && slices.Contains(words, strings.ToLower(path.Base(other.dir)))
			if inReach && slices.Contains(words, other.tool) && slices.ContainsFunc(words, isTestWord) {
				plans[i].checks = nil
			}
		}
		p := plan{dir: dir, tool: "make", needs: []string{file}}
		p.check("make "+target, why)
		for _, name := range []string{"test", "check", "lint", "fmt", "build"} {
			if rules[name] != nil {
				p.allow("make "+name, "a target of "+file)
			}
		}
		plans, planned = append(plans, p), append(planned, dir)
	}
	return plans
}

func isTestWord(word string) bool {
	return slices.Contains([]string{"test", "pytest", "nextest", "verify"}, word)
}

// A makefile has each target's rule.
type makefile map[string]*makeRule

type makeRule struct{ prerequisites, recipe []string }

// makeRuleLine matches a rule's targets and the rest of its line, and not an assignment with := or ::=.
var makeRuleLine = text.Pattern(`^([^\s:=#][^:=#]*)::?([^:=].*|)$`)

func parseMakefile(content string) makefile {
	rules := makefile{}
	var targets []string
	for line := range strings.SplitSeq(strings.ReplaceAll(content, "\\\n", " "), "\n") {
		var prerequisites string
		recipe, isRecipe := strings.CutPrefix(line, "\t")
		if !isRecipe {
			match := makeRuleLine().FindStringSubmatch(line)
			if match == nil {
				continue
			}
			rest, _, _ := strings.Cut(match[2], "#")
			if prerequisites, recipe, _ = strings.Cut(rest, ";"); strings.Contains(prerequisites, "=") {
				continue // it sets a variable for the targets
			}
			targets = strings.Fields(match[1])
		}
		for _, target := range targets {
			if rules[target] == nil {
				rules[target] = &makeRule{}
			}
			rules[target].prerequisites = append(rules[target].prerequisites, strings.Fields(prerequisites)...)
			rules[target].recipe = append(rules[target].recipe, recipe)
		}
	}
	return rules
}

// first returns the first of the targets that has a rule, or "".
func (m makefile) first(targets ...string) string {
	for _, target := range targets {
		if m[target] != nil {
			return target
		}
	}
	return ""
}

// wordsOf returns the words of the recipes that a target runs. They are in lower case, so that $(GO) counts as go.
func (m makefile) wordsOf(target string) (words []string) {
	isGap := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_' }
	seen := map[string]bool{}
	for queue := []string{target}; len(queue) > 0; queue = queue[1:] {
		if rule := m[queue[0]]; rule != nil && !seen[queue[0]] {
			seen[queue[0]], queue = true, append(queue, rule.prerequisites...)
			words = append(words, strings.FieldsFunc(strings.ToLower(strings.Join(rule.recipe, " ")), isGap)...)
		}
	}
	return words
}
