package gemini

import (
	"regexp"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/policy"
	"github.com/coppice/coppice/runner/text"
)

// The CLI matches the whole line to the rules, and then each of its commands. It refuses redirections and
// substitutions by itself. A pattern is matched against the command as a JSON string, and may have no
// repeated group, so an allow rule cannot exclude unsafe flags: deny rules do that.

const shellTool = "run_shell_command"

// planTools are blocked: the CLI leaves plan mode without asking, and then approves everything.
var planTools = []string{"enter_plan_mode", "exit_plan_mode"}

// A rule is one entry of a policy file. Of those that match, the highest priority decides.
type rule struct {
	Tool      string `toml:"toolName"`
	Command   string `toml:"commandRegex,omitempty"`
	Decision  string `toml:"decision"`
	Priority  int    `toml:"priority"`
	Message   string `toml:"denyMessage,omitempty"`
	Redirects bool   `toml:"allowRedirection,omitempty"`
}

const (
	highest = 999
	// The CLI gives the user's tools.allowed setting the priority 300, and tools.exclude 400.
	aboveAllowedTools = 360
)

// The ranks of the shell's rules, from the weakest.
const (
	rankDefault = iota
	rankBuiltIn
	rankBuiltInRedirected
	rankUnsafe
	rankAllowed
	rankAllowedRedirected
)

// shellRules have the priority base plus their rank.
type shellRules struct {
	rules []rule
	base  int
}

func (s *shellRules) add(rank int, decision, pattern string) {
	r := rule{Tool: shellTool, Command: pattern, Decision: decision, Priority: s.base + rank}
	r.Redirects = rank == rankBuiltInRedirected || rank == rankAllowedRedirected
	if decision == "deny" {
		r.Message = backend.Refusal
	}
	s.rules = append(s.rules, r)
}

const (
	anyText    = `[^\x00]*`
	lineEnd    = `"\x00`
	wordEnd    = `[ ";|&]`
	commandEnd = ` *[";|&]`
	// ownArguments matches any start of a command's arguments. It goes past a separator only
	// if that may be quoted: after one single quote, after three, or after a double quote or backslash.
	ownArguments = `(?:[^;|&\x00]*|` + unquoted + `'` + unquoted + `[;|&]` + anyText + `|` +
		unquoted + `'` + unquoted + `'` + unquoted + `'` + anyText + `|[^;|&\x00]*\\` + anyText + `)`
	unquoted = `[^;|&\x00']*`
)

// allow admits any command that begins with start. A second rule, of the next rank, admits a line
// whose only redirections are 2>&1 or 2>/dev/null at the end of up to three commands.
func (s *shellRules) allow(rank int, start string) {
	const rest, harmless = `[^<>\x00]*`, `(?:2>&1|2?>/dev/null)`
	more := strings.Repeat(`(?: *[;|&]`+rest+` `+harmless+`|)`, 2)
	s.add(rank, "allow", start+wordEnd)
	s.add(rank+1, "allow", start+`(?: | `+rest+` )`+harmless+more+`(?:`+lineEnd+`| *[;|&]`+rest+lineEnd+`)`)
}

func (s *shellRules) deny(pattern string) { s.add(rankUnsafe, "deny", pattern) }

// rulesFor translates the policy. With asks, the CLI is an ACP agent, and asks about every
// command; it would otherwise run some that it wrongly takes for safe.
func rulesFor(p policy.Policy, asks bool) []rule {
	blocked := slices.Clone(planTools)
	// An editing task's rules have the lowest priorities, so that the user's come first.
	var s shellRules
	if p.ReadOnly {
		blocked = append(blocked, "write_file", "replace", "mcp_*")
		s.base = aboveAllowedTools
		s.add(rankDefault, "deny", anyText) // without a pattern, the CLI would hide the tool from the model
	}
	decision := "deny"
	switch {
	case asks:
		s.add(rankBuiltIn, "ask_user", anyText)
		decision = "ask_user" // Coppice then refuses the blocked tools itself, and can list the denial
	case p.RunsAnything():
		s.add(rankAllowedRedirected, "allow", anyText)
	default:
		s.addCommands(p)
	}
	for _, tool := range blocked {
		s.rules = append(s.rules, rule{Tool: tool, Decision: decision, Priority: highest - 1})
	}
	return s.rules
}

func (s *shellRules) addCommands(p policy.Policy) {
	for _, b := range p.BuiltIns() {
		s.addBuiltIn(b, p.Root)
	}
	// The CLI does not check assignments, loops or arithmetic.
	s.deny(anyText + `(?:[;&({]|\|\||\\n) *(?:\w+\+?=|\w+\[|(?:for|select|if|while|until|case|time|!) )`)
	s.deny(anyText + `(?:\$[{[]|\(\()`)
	// Its parser and the shell differ on a backslash that continues a line.
	s.deny(anyText + `\\\\\\n`)
	for _, prefix := range p.Prefixes() {
		s.allow(rankAllowed, literal(prefix))
	}
	for _, line := range p.ExactLines() {
		s.add(rankAllowedRedirected, "allow", literal(line)+lineEnd)
	}
}

func (s *shellRules) addBuiltIn(b policy.BuiltIn, root string) {
	name := b.NamePattern()
	switch {
	case b.Paths || b.Enters:
		path := `(?:` + ownRoot(root) + `/|\./|)(?:[\w@+]|\.\w)[\w@+.,=/-]*`
		arguments := upTo(2, b.Only) + " " + path + upTo(7, path)
		if b.Enters {
			arguments = ` (?:` + path + `|` + ownRoot(root) + `)`
		}
		s.add(rankBuiltIn, "allow", name+arguments+commandEnd)
		s.deny(name + ` [^;|&\x00]*(?:\.\.|\.[gG][iI][tT]\W)`)
	case b.Only != "":
		s.add(rankBuiltIn, "allow", name+upTo(3, b.Only)+commandEnd)
	case b.First != "":
		s.allow(rankBuiltIn, name+` (?:`+b.First+`|'`+b.First+`'|\\"`+b.First+`\\")`)
	default:
		s.allow(rankBuiltIn, name)
	}
	if b.Unsafe != nil {
		s.deny(name + ownArguments + unsafeArgument(b.Unsafe))
	}
}

// upTo matches at most n arguments.
func upTo(n int, argument string) string { return strings.Repeat(`(?: (?:`+argument+`)|)`, n) }

var plainPath = text.Pattern(`^[\w@+.,=/-]+$`)

// ownRoot matches the task's folder, or "." if its path would need quotes or make a pattern too long.
func ownRoot(root string) string {
	if !plainPath().MatchString(root) || len(root) > 150 {
		return `\.`
	}
	return regexp.QuoteMeta(root)
}

// unsafeArgument matches one of the flags, or a word that a shell could turn into one.
func unsafeArgument(unsafe []string) string {
	// In JSON every quote and tab starts with a backslash.
	const quotes = `['"\\]*`
	ways := []string{` ` + quotes + `-[\w-]*['\\*?[{$]`, ` [*?[{]`, ` ''`, ` \\"\\"`, `\$[\w'\\]`, `\\[tn]`}
	for _, flag := range unsafe {
		if policy.IsLetterFlag(flag) {
			flag = `-\w*` + flag[1:]
		}
		ways = append(ways, ` `+quotes+flag)
	}
	return "(?:" + strings.Join(ways, "|") + ")"
}

func literal(line string) string {
	encoded := string(text.JSON(line))
	return regexp.QuoteMeta(encoded[1 : len(encoded)-1])
}
