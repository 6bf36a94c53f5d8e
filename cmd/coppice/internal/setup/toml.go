package setup

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/coppice/coppice/runner/textfile"
)

// A table is a part of a client's config, whose keys Coppice does not know.
type table = map[string]any

// addToTOML rewrites only Coppice's own tables, and checks that the rest reads as before.
func (r *Registration) addToTOML(config []byte) ([]byte, error) {
	wanted, after, addition := table{}, table{}, table{}
	if err := toml.Unmarshal(config, &wanted); err != nil {
		if broken, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := broken.Position()
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		return nil, err
	}
	servers, _ := wanted[r.section].(table)
	existing, _ := json.Marshal(servers[serverName]) // if this fails, so does entryOver
	ours, err := r.entryOver(existing, textfile.TOMLKeys(config))
	if err != nil {
		return nil, err
	}
	encoded, _ := toml.Marshal(table{r.section: table{serverName: ours}})
	if err := toml.Unmarshal(encoded, &addition); err != nil {
		return nil, err
	}
	overlayTable(wanted, addition)
	own, _ := toml.Marshal(table{r.section: table{serverName: wanted[r.section].(table)[serverName]}})
	changed := []byte(replaceOwnTables(string(config), strings.TrimPrefix(string(own), "["+r.section+"]\n")))
	if err := toml.Unmarshal(changed, &after); err != nil || !reflect.DeepEqual(wanted, after) {
		return nil, errors.New("its servers are not written as [mcp_servers.NAME] tables")
	}
	return changed, nil
}

// overlayTable is overlay for TOML. It adds to the list env_vars, and replaces any other.
func overlayTable(into, from table) {
	for key, value := range from {
		inner, isTable := value.(table)
		if existing, wasTable := into[key].(table); isTable && wasTable {
			overlayTable(existing, inner)
		} else if had, wasList := into[key].([]any); wasList && key == "env_vars" {
			missing := slices.DeleteFunc(value.([]any), func(name any) bool { return slices.Contains(had, name) })
			into[key] = append(had, missing...)
		} else {
			into[key] = value
		}
	}
}
