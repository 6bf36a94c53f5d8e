package setup

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tailscale/hujson"

	"github.com/coppice/coppice/runner/textfile"
)

// addToJSON keeps the file's comments and layout, and what the user added to an existing entry.
func (r *Registration) addToJSON(config []byte) ([]byte, error) {
	if len(config) > 0 && !bytes.HasSuffix(config, []byte("\n")) { // the parser needs one after a last comment
		changed, err := r.addToJSON(slices.Concat(config, []byte("\n")))
		return bytes.TrimSuffix(changed, []byte("\n")), err
	}
	// A file with only comments and blank lines is the one kind that stays valid with an object after it.
	withObject := slices.Concat(config, []byte("{\n}\n"))
	if _, err := hujson.Parse(withObject); err == nil {
		config = withObject
	}
	_, keys, err := textfile.JSON(config)
	if err != nil {
		return nil, err
	}
	root, err := hujson.Parse(config)
	if err != nil {
		return nil, err
	}
	if _, isObject := root.Value.(*hujson.Object); !isObject {
		return nil, errors.New("it is not a JSON object")
	}
	if servers := root.Find("/" + r.section); servers != nil && servers.Value.Kind() != '{' && servers.Value.Kind() != 'n' {
		return nil, fmt.Errorf("line %d: %s is not an object", keys.Line(r.section), r.section)
	}
	existing := hujson.Value{Value: hujson.Literal("null")}
	if found := root.Find("/" + r.section + "/" + serverName); found != nil {
		existing = found.Clone()
		existing.Standardize()
	}
	ours, err := r.entryOver(existing.Pack(), keys)
	if err != nil {
		return nil, err
	}
	encoded, _ := json.MarshalIndent(map[string]map[string]entry{r.section: {serverName: ours}}, "", "  ")
	addition, _ := hujson.Parse(encoded) // neither step can fail for an entry
	overlay(&root, addition)
	return root.Pack(), nil
}

// overlay copies the members of source into target. Objects that both have are combined.
func overlay(target *hujson.Value, source hujson.Value) {
	into, intoObject := target.Value.(*hujson.Object)
	from, fromObject := source.Value.(*hujson.Object)
	if !intoObject || !fromObject {
		target.Value = source.Value
		return
	}
	name := func(m hujson.ObjectMember) string { return m.Name.Value.(hujson.Literal).String() }
	for _, member := range from.Members {
		i := slices.IndexFunc(into.Members, func(m hujson.ObjectMember) bool { return name(m) == name(member) })
		if i >= 0 {
			overlay(&into.Members[i].Value, member.Value)
		} else {
			// A comment after the last member stays with that one.
			member.Name.BeforeExtra = slices.Concat(bytes.TrimRight(into.AfterExtra, " \t\n"), member.Name.BeforeExtra)
			into.Members, into.AfterExtra = append(into.Members, member), from.AfterExtra
		}
	}
}
