package propose

import (
	"strings"

	"github.com/coppice/coppice/runner/text"
)

var (
	// placeholder matches a script that only prints, as the test script of a new package does.
	placeholder = text.Pattern(`^(echo\s+("[^"]*"|'[^']*'|[^&;|]*)\s*((&&|;)\s*exit \d)?|exit \d|true)$`)
	// watches matches a script that never ends.
	watches = text.Pattern(`--watch(All)?(=true)?(\s|$)|\bvitest (watch|dev)\b|\bnodemon\b`)
)

// runOnce has the flag that keeps each of these test runners from watching for changes, as it does by default.
var runOnce = []struct{ runner, flag string }{{"react-scripts test", "--watchAll=false"}, {"ng test", "--watch=false"}}

// testCommand returns the command that runs a package's tests once, or "".
func (n nodePackage) testCommand(tool string) string {
	script := n.script("test")
	if script == "" || placeholder().MatchString(script) || watches().MatchString(script) {
		if n.script("test:ci") != "" {
			return tool + " run test:ci"
		}
		return ""
	}
	for _, once := range runOnce {
		if strings.HasPrefix(script, once.runner) && !strings.Contains(script, "--watch") && !strings.Contains(script, "&") {
			if tool == "npm" {
				return "npm test -- " + once.flag
			}
			return tool + " test " + once.flag
		}
	}
	return tool + " test"
}

// checkNode takes the root's tests, or else its members', or else a script that at least compiles the code.
func (d *draft) checkNode(p *plan, root nodePackage, members []string) {
	if test := root.testCommand(p.tool); test != "" {
		p.check(test, "runs the tests that "+root.manifest()+" names")
		p.allow(test, "to run the tests, or some of them")
		return
	}
	if d.checkMembers(p, members); len(p.checks) > 0 {
		return
	}
	if script := root.script("test"); script != "" {
		d.warn("the test script of %s is left out, since it tests nothing or never ends: %q", root.manifest(), text.Line(script, 100))
	}
	for _, name := range []string{"check", "typecheck", "build"} {
		if script := root.script(name); script != "" && !watches().MatchString(script) {
			p.check(p.tool+" run "+name, root.manifest()+" has no tests to run, but has this script")
			return
		}
	}
}

// testAllMembers has the commands that run every member's test script, and skip the members that have none.
var testAllMembers = []struct{ tool, command string }{
	{"npm", "npm test --workspaces --if-present"}, {"pnpm", "pnpm --recursive test"},
}

// checkMembers uses one command where it can, since that also covers members that are added later.
func (d *draft) checkMembers(p *plan, members []string) {
	allPlain := true
	for _, dir := range members {
		member, _ := d.readPackage(dir)
		test := member.testCommand(p.tool)
		if test != "" {
			p.checks = append(p.checks, step{dir, test, "runs the tests that " + member.manifest() + " names"})
			p.allow(test, "to run one member's tests")
		}
		allPlain = allPlain && (test == p.tool+" test" || test == "" && member.script("test") == "")
	}
	for _, all := range testAllMembers {
		if all.tool == p.tool && allPlain && len(p.checks) > 0 {
			p.checks = []step{{p.dir, all.command, "runs the tests of every member of the workspace"}}
		}
	}
}
