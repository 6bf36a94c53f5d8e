package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/coppice/coppice/runner/text"
)

var (
	wrongType     = text.Pattern(`cannot (?:decode TOML (.+?) into (?:struct field \S+ of type )?|store an? (.+?) in a )(.+)`)
	bareText      = text.Pattern(`^[^="']+=\s*[\pL“”‘’]`)
	webhookSecret = text.Pattern(`whsec_[\w+/=]*`)
)

// maxTOMLKeys bounds the decoder's time, since it compares each key with all the earlier ones.
const maxTOMLKeys = 20_000

// TOML reads text into v, and refuses a key that v lacks. Its errors name the line.
func TOML(content []byte, v any) error {
	if keys := TOMLKeys(content); len(keys) > maxTOMLKeys {
		return keys[maxTOMLKeys].Errorf("it is over the limit of %d keys", maxTOMLKeys)
	}
	err := toml.NewDecoder(bytes.NewReader(content)).DisallowUnknownFields().Decode(v)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return fmt.Errorf("line %d: unknown key %q", line, strings.Join(unknown.Errors[0].Key(), "."))
	}
	if malformed, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := malformed.Position()
		lines := strings.Split(string(content), "\n")
		source := webhookSecret().ReplaceAllString(lines[min(line, len(lines))-1], "whsec_…")
		problem := malformed.Error()
		if match := wrongType().FindStringSubmatch(problem); match != nil {
			problem = WrongType("this key", match[1]+match[2], match[3])
		} else if bareText().MatchString(source) {
			problem += `; text goes in straight quotes, as in "this"`
		}
		// Quoting makes a stray carriage return or no-break space visible.
		return fmt.Errorf("line %d: %s, in %.120q", line, strings.TrimPrefix(problem, "toml: "), source)
	}
	return err
}

// TOMLKeys lists the headers and keys of text, up to its first syntax error.
func TOMLKeys(content []byte) Keys {
	var parser unstable.Parser
	parser.Reset(content)
	list := keyList{content: content}
	var table []string
	items := map[string]int{} // how many tables each [[list]] has so far
	for parser.NextExpression() {
		expression := parser.Expression()
		if expression.Kind == unstable.KeyValue {
			list.addTOML(table, expression, len(table) > 0)
			continue
		}
		names, offset := tomlKey(expression)
		table = nil
		for i, name := range names {
			table = append(table, name)
			id := strings.Join(table, "\x00")
			if expression.Kind == unstable.ArrayTable && i == len(names)-1 {
				items[id]++
			}
			if items[id] > 0 {
				table = append(table, strconv.Itoa(items[id]-1))
			}
		}
		list.add(table, offset)
	}
	return list.keys
}

// addTOML adds the key of a key and value, and the keys inside the value.
func (l *keyList) addTOML(table []string, pair *unstable.Node, underHeader bool) {
	names, offset := tomlKey(pair)
	key := l.add(below(table, names...), offset)
	l.keys[len(l.keys)-1].UnderHeader = underHeader && len(names) == 1
	l.addTOMLValue(key.Path, pair.Value())
}

func (l *keyList) addTOMLValue(path []string, value *unstable.Node) {
	for i, children := 0, value.Children(); children.Next(); i++ {
		switch child := children.Node(); child.Kind {
		case unstable.KeyValue:
			l.addTOML(path, child, false)
		case unstable.InlineTable:
			l.addTOMLValue(below(path, strconv.Itoa(i)), child)
		}
	}
}

// tomlKey returns the parts of a dotted key, and where it starts.
func tomlKey(node *unstable.Node) (names []string, offset int) {
	for parts := node.Key(); parts.Next(); {
		if len(names) == 0 {
			offset = int(parts.Node().Raw.Offset)
		}
		names = append(names, string(parts.Node().Data))
	}
	return names, offset
}
