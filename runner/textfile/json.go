package textfile

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
)

// JSON reads text that may have comments and trailing commas, and returns it as standard JSON.
// It refuses a key that an object has twice. Its errors name the line.
func JSON(content []byte) (standard []byte, keys Keys, err error) {
	// The parser needs a line break after a last comment.
	root, err := hujson.Parse(slices.Concat(bytes.TrimRight(content, "\n"), []byte("\n")))
	if err != nil {
		return nil, nil, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	list := keyList{content: content}
	if err := list.addJSON(nil, root); err != nil {
		return nil, nil, err
	}
	root.Minimize()
	return root.Pack(), list.keys, nil
}

func (l *keyList) addJSON(path []string, value hujson.Value) error {
	switch value := value.Value.(type) {
	case *hujson.Object:
		lines := map[string]int{}
		for _, member := range value.Members {
			key := l.add(below(path, member.Name.Value.(hujson.Literal).String()), member.Name.StartOffset)
			if first, repeated := lines[key.Name()]; repeated {
				return key.Errorf(`the key %.100q is repeated from line %d; remove one, or put "},{" between two objects`,
					key.Name(), first)
			}
			lines[key.Name()] = key.Line
			if err := l.addJSON(key.Path, member.Value); err != nil {
				return err
			}
		}
	case *hujson.Array:
		for i, item := range value.Elements {
			if _, isLiteral := item.Value.(hujson.Literal); isLiteral {
				continue
			}
			if err := l.addJSON(l.add(below(path, strconv.Itoa(i)), item.StartOffset).Path, item); err != nil {
				return err
			}
		}
	}
	return nil
}
