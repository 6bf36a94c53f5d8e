package config

import (
	"reflect"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/textfile"
)

// checkKeys finds the mistakes that the decoder would let through or word badly: a setting that is unknown or under the
// wrong table, and one that is repeated in another letter case. root is the struct that the file is read into.
func checkKeys(keys textfile.Keys, root reflect.Type) error {
	seen := map[string]textfile.Key{}
	for _, key := range keys {
		table, path := follow(root, key.Path[:len(key.Path)-1])
		if table.Type == nil {
			continue // a dotted key's unknown table, which the decoder names
		}
		if home := homeOf(root, strings.ToLower(key.Name())); home != "" && isMisplaced(root, key, keys) {
			return key.Errorf("%s is misplaced: it belongs %s", key.Name(), home)
		}
		value, name := table.enter(key.Name())
		if value.Type == nil && table.Kind() == reflect.Struct {
			return key.Errorf("unknown key %.100q; the keys here are %s", strings.Join(key.Path, "."), settingsOf(table.Type))
		}
		id := strings.Join(append(path, name), "\x00")
		if first, repeated := seen[id]; repeated {
			return key.Errorf("the key %.100q is repeated from line %d", strings.Join(key.Path, "."), first.Line)
		}
		seen[id] = key
	}
	return nil
}

func settingsOf(table reflect.Type) string {
	var names []string
	for field := range table.Fields() {
		names = append(names, field.Tag.Get("toml"))
	}
	return strings.Join(names, ", ")
}

// A place is what a key's value is read into. Its Type is nil for an unknown key.
type place struct {
	reflect.Type
	// anyCase marks a map whose keys mean the same in any letter case.
	anyCase bool
}

// enter returns the place of a key in p, and one spelling for all the names that mean that key.
func (p place) enter(name string) (inner place, spelling string) {
	switch {
	case p.Type == nil:
	case p.Kind() == reflect.Struct:
		for field := range p.Fields() {
			if tag := field.Tag.Get("toml"); strings.EqualFold(tag, name) {
				return place{field.Type, field.Tag.Get("keys") == "anycase"}, tag
			}
		}
	case p.anyCase:
		return place{Type: p.Elem()}, strings.ToLower(name)
	case p.Kind() == reflect.Map, p.Kind() == reflect.Slice:
		return place{Type: p.Elem()}, name
	}
	return place{}, name
}

// follow is enter for a whole path.
func follow(root reflect.Type, path []string) (p place, spellings []string) {
	p.Type = root
	for _, name := range path {
		p, name = p.enter(name)
		spellings = append(spellings, name)
	}
	return p, spellings
}

// isMisplaced reports whether a key that has the name of a setting is in a table that has no such setting.
func isMisplaced(root reflect.Type, key textfile.Key, keys textfile.Keys) bool {
	table, _ := follow(root, key.Path[:len(key.Path)-1])
	value, name := table.enter(key.Name())
	if table.Kind() == reflect.Struct {
		return value.Type == nil
	}
	if table.Kind() != reflect.Map || !key.UnderHeader || hasKeysBelow(keys, key) {
		return false
	}
	// A map takes any name, so the decoder would take the setting for a client, a back end, a variable or an alias.
	parent, _ := follow(root, key.Path[:len(key.Path)-2])
	return hasSetting(root, name) || hasSetting(parent.Type, name) || hasSetting(value.Type, name)
}

func hasKeysBelow(keys textfile.Keys, key textfile.Key) bool {
	return slices.ContainsFunc(keys, func(other textfile.Key) bool {
		return len(other.Path) > len(key.Path) && slices.Equal(other.Path[:len(key.Path)], key.Path)
	})
}

// homeOf says where the settings of that name belong, or returns "" if there is none.
func homeOf(root reflect.Type, name string) string {
	var homes []string
	if hasSetting(root, name) {
		homes = append(homes, "at the top of the file, above the first [table]")
	}
	for field := range root.Fields() {
		switch tag := field.Tag.Get("toml"); {
		case field.Type.Kind() == reflect.Map && hasSetting(field.Type.Elem(), name):
			homes = append(homes, "directly under ["+tag+".NAME]")
		case field.Type.Kind() == reflect.Slice && hasSetting(field.Type.Elem(), name):
			homes = append(homes, "directly under [["+tag+"]]")
		}
	}
	return strings.Join(homes, ", or ")
}

func hasSetting(table reflect.Type, name string) bool {
	if table.Kind() != reflect.Struct {
		return false
	}
	setting, spelling := place{Type: table}.enter(name)
	return setting.Type != nil && spelling == name
}
