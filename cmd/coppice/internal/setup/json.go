package setup

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"github.com/tailscale/hujson"
)

// addToJSON keeps the file's comments and layout, and what the user added to an existing entry.
func (r *Registration) addToJSON(config []byte) ([]byte, error) {
	if len(bytes.TrimSpace(config)) == 0 {
		config = []byte("{\n}\n")
	}
	root, err := hujson.Parse(config)
	if err != nil {
		return nil, err
	}
	if _, isObject := root.Value.(*hujson.Object); !isObject {
		return nil, errors.New("it is not a JSON object")
	}
	existing := hujson.Value{Value: hujson.Literal("null")}
	if found := root.Find("/" + r.section + "/" + serverName); found != nil {
		existing = found.Clone()
		existing.Standardize()
	}
	ours, err := r.entryOver(existing.Pack())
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
