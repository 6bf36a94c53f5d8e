package setup

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/tailscale/hujson"
)

func toJSON(value any) json.RawMessage {
	data, _ := json.Marshal(value) // only plain data comes here
	return data
}

// addToJSON keeps the file's comments and layout, and what the user added to an earlier entry.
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
	var old earlier
	if found := root.Find("/" + r.section + "/" + serverName); found != nil {
		plain := found.Clone()
		plain.Standardize()
		err = json.Unmarshal(plain.Pack(), &old)
	}
	ours, refusal := r.respecting(old)
	if err := cmp.Or(err, refusal); err != nil {
		return nil, err
	}
	var wanted bytes.Buffer
	_ = json.Indent(&wanted, toJSON(map[string]map[string]entry{r.section: {serverName: ours}}), "", "  ")
	addition, _ := hujson.Parse(wanted.Bytes())
	overlay(&root, addition)
	return root.Pack(), nil
}

// overlay sets in an object each member of another, at any depth.
func overlay(target *hujson.Value, source hujson.Value) {
	into, intoObject := target.Value.(*hujson.Object)
	from, fromObject := source.Value.(*hujson.Object)
	if !intoObject || !fromObject {
		target.Value = source.Value
		return
	}
	name := func(m hujson.ObjectMember) string { return m.Name.Value.(hujson.Literal).String() }
	for _, member := range from.Members {
		if i := slices.IndexFunc(into.Members, func(m hujson.ObjectMember) bool { return name(m) == name(member) }); i >= 0 {
			overlay(&into.Members[i].Value, member.Value)
		} else {
			// A comment after the last member stays with that one.
			member.Name.BeforeExtra = slices.Concat(bytes.TrimRight(into.AfterExtra, " \t\n"), member.Name.BeforeExtra)
			into.Members, into.AfterExtra = append(into.Members, member), from.AfterExtra
		}
	}
}
