package main

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A verdict is what agy does with a tool call.
type verdict int

const (
	approved verdict = iota
	// unapproved ends the turn, since nobody can be asked.
	unapproved
	// forbidden means that a deny rule matches. The turn goes on.
	forbidden
)

// targets returns the X of each rule that has the form action(X).
func targets(rules []string, action string) (named []string) {
	for _, rule := range rules {
		if target, ok := strings.CutPrefix(rule, action+"("); ok {
			named = append(named, strings.TrimSuffix(target, ")"))
		}
	}
	return named
}

func within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

func (o options) judgeFile(action, path string) verdict {
	matches := func(rules []string) bool {
		return slices.ContainsFunc(targets(rules, action), func(target string) bool {
			return target == "*" || within(target, path) || within(filepath.Join(o.workspaces()[0], target), path)
		})
	}
	rules := o.settings.Permissions
	inWorkspace := slices.ContainsFunc(o.workspaces(), func(dir string) bool { return within(dir, path) })
	editsUnasked := o.mode != "" && o.mode != "plan" && o.settings.AgentMode == nil
	switch {
	case matches(rules.Deny):
		return forbidden
	case o.skipPermissions, matches(rules.Allow), inWorkspace && (action == "read_file" || editsUnasked):
		return approved
	}
	return unapproved
}

// judgeCommand judges a shell line. bypass says that the model asks to leave the sandbox.
func (o options) judgeCommand(line string, bypass bool) verdict {
	rules, parts := o.settings.Permissions, splitCommands(line)
	matches := func(rules []string, command string) bool {
		return slices.ContainsFunc(targets(rules, "command"), func(target string) bool {
			if pattern, isRegex := strings.CutPrefix(target, "regex:"); isRegex {
				// A bad pattern is dropped silently.
				matched, _ := regexp.MatchString("^(?:"+pattern+")$", command)
				return matched
			}
			return target == "*" || command == target || parts != nil && strings.HasPrefix(command, target+" ")
		})
	}
	lacksRule := func(part string) bool { return !matches(rules.Allow, part) && strings.Fields(part)[0] != "cd" }
	switch {
	case slices.ContainsFunc(append(parts, line), func(part string) bool { return matches(rules.Deny, part) }):
		return forbidden
	case o.skipPermissions, o.sandbox && o.settings.ToolPermission == "proceed-in-sandbox" && !bypass:
		return approved
	case parts == nil && matches(rules.Allow, line), parts != nil && !slices.ContainsFunc(parts, lacksRule):
		return approved
	}
	return unapproved
}

var wrapper = regexp.MustCompile(`^(?:(?:timeout \S+|nohup|nice|env|\w+=\S*) )+`)

// splitCommands returns a line's commands without their wrappers and their redirections into files,
// as agy matches them. It returns nil for a line that only a rule for all of it can allow.
func splitCommands(line string) (parts []string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return nil
	}
	simple := true
	syntax.Walk(file, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.CallExpr:
			var words []string
			for _, word := range n.Args {
				words = append(words, line[word.Pos().Offset():word.End().Offset()])
				simple = simple && !syntax.SplitBraces(&syntax.Word{Parts: slices.Clone(word.Parts)})
			}
			if simple = simple && words != nil; simple {
				parts = append(parts, wrapper.ReplaceAllString(strings.Join(words, " "), ""))
			}
		case *syntax.Redirect:
			simple = simple && n.Op != syntax.DplOut && n.Op != syntax.DplIn
		case *syntax.ParamExp:
			simple = simple && n.Short
		case *syntax.CmdSubst, *syntax.ProcSubst, *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.DeclClause,
			*syntax.ForClause, *syntax.WhileClause, *syntax.IfClause, *syntax.FuncDecl:
			simple = false
		}
		return true
	})
	if !simple {
		return nil
	}
	return parts
}
