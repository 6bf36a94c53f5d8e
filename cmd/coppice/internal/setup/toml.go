package setup

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// A table is TOML whose keys are the client's business.
type table = map[string]any

// addToTOML rewrites only Coppice's own tables, and proves that the rest reads as before.
func (r *Registration) addToTOML(config []byte) ([]byte, error) {
	before, after, addition := table{}, table{}, table{}
	var old struct {
		Servers struct {
			Coppice earlier `toml:"coppice"`
		} `toml:"mcp_servers"`
	}
	err := cmp.Or(toml.Unmarshal(config, &before), toml.Unmarshal(config, &old))
	if broken, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := broken.Position()
		return nil, fmt.Errorf("line %d: %w", line, err)
	}
	ours, refusal := r.respecting(old.Servers.Coppice)
	encoded, _ := toml.Marshal(map[string]map[string]entry{r.section: {serverName: ours}})
	if err := cmp.Or(err, refusal, toml.Unmarshal(encoded, &addition)); err != nil {
		return nil, err
	}
	overlayTable(before, addition)
	own, _ := toml.Marshal(table{r.section: table{serverName: before[r.section].(table)[serverName]}})
	changed := []byte(replaceOwnTables(string(config), strings.TrimPrefix(string(own), "["+r.section+"]\n")))
	if err := toml.Unmarshal(changed, &after); err != nil || !reflect.DeepEqual(before, after) {
		return nil, errors.New("its servers are not written as [mcp_servers.NAME] tables")
	}
	return changed, nil
}

// overlayTable keeps the variables that the user passes on already.
func overlayTable(into, from table) {
	for key, value := range from {
		inner, isTable := value.(table)
		if existing, wasTable := into[key].(table); isTable && wasTable {
			overlayTable(existing, inner)
		} else if had, wasList := into[key].([]any); wasList && key == "env_vars" {
			into[key] = append(had, slices.DeleteFunc(value.([]any), func(name any) bool { return slices.Contains(had, name) })...)
		} else {
			into[key] = value
		}
	}
}
