package opencode

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/coppice/coppice/runner/internal/policy"
	"github.com/coppice/coppice/runner/text"
)

// A rule gives an action (allow, ask or deny) to the calls of a tool that match a pattern.
// The tool and the pattern are both wildcards.
type rule struct{ tool, pattern, action string }

// rules are a permission setting. The last that matches wins, so their JSON is ordered.
type rules []rule

// rulesFor translates the policy. The gate judges commands, so the rules need only keep
// what the user denies.
//
// Each tool's name gets a * so that it is a new key, which OpenCode merges in last.
func rulesFor(p policy.Policy, user rules, asks bool) rules {
	action, outside := "allow", "deny"
	if asks {
		action, outside = "ask", "ask"
	}
	// A sub-agent would have rules of its own, and its requests would never arrive.
	all := slices.Concat(rules{{"task*", "*", "deny"}}, user.denying("bash", action))
	for _, pattern := range user.deniedPatterns("read") {
		all = append(all, rule{"bash*", "* " + pattern + " *", "deny"}) // or cat would get round it
	}
	if p.ReadOnly && !asks {
		all = append(all, rule{"edit*", "*", "deny"})
	} else {
		all = append(all, user.denying("edit", action)...)
	}
	all = append(all, user.denying("external_directory", outside)...)
	for _, dir := range p.AddDirs {
		all = append(all, rule{"external_directory*", dir + "/*", "allow"})
	}
	for _, pattern := range user.deniedPatterns("external_directory") {
		all = append(all, rule{"external_directory*", pattern, "deny"})
	}
	return all
}

func (rs rules) of(tool string) rules {
	return slices.DeleteFunc(slices.Clone(rs), func(r rule) bool {
		matches, _ := path.Match(r.tool, tool)
		return !matches
	})
}

// deniedPatterns returns the patterns other than "*" that rs deny to a tool.
func (rs rules) deniedPatterns(tool string) (patterns []string) {
	for _, r := range rs.of(tool) {
		if r.action == "deny" && r.pattern != "*" {
			patterns = append(patterns, r.pattern)
		}
	}
	return patterns
}

// denying returns rules for a tool that deny just what rs deny, and give all else one action.
func (rs rules) denying(tool, otherwise string) rules {
	kept := rules{{tool + "*", "*", otherwise}}
	for _, r := range rs.of(tool) {
		if r.action != "deny" {
			r.action = otherwise
		}
		kept = append(kept, rule{tool + "*", r.pattern, r.action})
	}
	return kept
}

// MarshalJSON groups each tool's rules. Of two with one pattern it keeps the later.
func (rs rules) MarshalJSON() ([]byte, error) {
	var tools []string
	members := map[string][]string{}
	for i, r := range rs {
		if slices.ContainsFunc(rs[i+1:],
			func(later rule) bool { return later.tool == r.tool && later.pattern == r.pattern }) {
			continue
		}
		if members[r.tool] == nil {
			tools = append(tools, r.tool)
		}
		members[r.tool] = append(members[r.tool], string(text.JSON(r.pattern))+":"+string(text.JSON(r.action)))
	}
	for i, tool := range tools {
		value := "{" + strings.Join(members[tool], ",") + "}"
		// Some tools take only a bare action.
		if action, bare := strings.CutPrefix(members[tool][0], `"*":`); bare && len(members[tool]) == 1 {
			value = action
		}
		tools[i] = string(text.JSON(tool)) + ":" + value
	}
	return []byte("{" + strings.Join(tools, ",") + "}"), nil
}

// UnmarshalJSON reads each level as an object, or as an action that stands for {"*": action}.
func (rs *rules) UnmarshalJSON(data []byte) error {
	parsed, err := hujson.Parse(data)
	if err != nil {
		return err
	}
	for _, tool := range membersOf(parsed) {
		for _, pattern := range membersOf(tool.Value) {
			r := rule{tool: stringOf(tool.Name), pattern: stringOf(pattern.Name), action: stringOf(pattern.Value)}
			*rs = append(*rs, r)
		}
	}
	return nil
}

func membersOf(v hujson.Value) []hujson.ObjectMember {
	if object, ok := v.Value.(*hujson.Object); ok {
		return object.Members
	}
	return []hujson.ObjectMember{{Name: hujson.Value{Value: hujson.String("*")}, Value: v}}
}

func stringOf(v hujson.Value) (s string) {
	_ = json.Unmarshal(v.Pack(), &s)
	return s
}
