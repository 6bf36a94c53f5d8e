package secret

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/text"
)

// A value is looked for only if it has shortestValue bytes, and by its last longestValue.
const shortestValue, longestValue = 8, 64

var (
	// secretSetting has the last word of a name, and then the value: API_KEY=value, or "password": "value".
	secretSetting = text.Pattern(`(?i)(secret|pass(?:w(?:or)?d|phrase)?|pwd|token|key|auth)` +
		`(?:_(?:base|\d+|prod\w*|live|dev|staging|test|old|new))?["']?[ \t]*[=:][ \t]*` +
		`(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"',;&]+))`)
	urlPassword = text.Pattern(`://(?:[^\s/:@]*:([^\s/"']+)|(\w{16,}))@`)
	longWord    = text.Pattern(`[A-Za-z0-9]{20,}`)

	placeholder = text.Pattern(`(?i)example|change|your|dummy|fake|placeholder|replace|xxxx|0000|` +
		`^((pass(word)?|secret|super|key|token|api|jwt|my|dev(elopment)?|local|test|admin|root|user|app|default|` +
		`postgres|mysql|redis|minio|insecure|here|123\d*)[-_.! ]*)+$`)
	// reference is a variable, a template, code or a path, which only says where the secret is.
	reference = text.Pattern(`^(\$[{(]|\$[A-Z_][A-Z0-9_]*$|<.*>$|\{\{|[\w.]+(\($|\(.*\)$|\[$)|[~.]*/[a-z.]+/|\./)|\benv\.`)
)

// secretValues returns the passwords, keys and tokens that a text sets. In a credential file, less is needed to be
// taken for one.
func secretValues(content string, credential bool) (values []string) {
	add := func(value string, shortest int) {
		telling := strings.ContainsAny(value, digits) || credential && len(value) >= 12
		if telling && len(value) >= shortest && !placeholder().MatchString(value) && !reference().MatchString(value) {
			values = append(values, value[max(0, len(value)-longestValue):])
		}
	}
	for line := range strings.Lines(content) {
		start := strings.IndexAny(line, "=:")
		if start < 0 || strings.ContainsRune(line, 0) {
			continue
		}
		for _, match := range secretSetting().FindAllStringSubmatch(line, -1) {
			shortest := shortestValue
			if slices.Contains([]string{"key", "token", "auth"}, strings.ToLower(match[1])) {
				shortest = 16 // these words also name harmless things, such as a cache's key
			}
			add(cmp.Or(match[2:]...), shortest)
		}
		for _, match := range urlPassword().FindAllStringSubmatch(line, -1) {
			add(cmp.Or(match[1:]...), shortestValue)
		}
		for _, word := range longWord().FindAllString(line[start:], -1) {
			if credential && looksRandom(word) {
				add(word, shortestValue)
			}
		}
	}
	return values
}

const digits = "0123456789"

func looksRandom(word string) bool {
	return strings.ContainsAny(word, digits) && word != strings.ToLower(word) && word != strings.ToUpper(word)
}

// A valueIndex finds any number of values in one pass over a text.
type valueIndex struct {
	// source has each value's file, and lengths the lengths of the values that begin alike.
	source  map[string]string
	lengths map[[shortestValue]byte][]int
}

func (x *valueIndex) add(value, source string) {
	if x.source == nil {
		x.source, x.lengths = map[string]string{}, map[[shortestValue]byte][]int{}
	}
	x.source[value] = cmp.Or(x.source[value], source)
	if start := [shortestValue]byte([]byte(value)); !slices.Contains(x.lengths[start], len(value)) {
		x.lengths[start] = append(x.lengths[start], len(value))
	}
}

// A ValueFinder looks for the secrets of Originals in a text of any length, which is written to it piece by piece.
type ValueFinder struct {
	index *valueIndex
	found map[string]bool
	tail  []byte
}

// Finder returns a ValueFinder that has seen no text.
func (o *Originals) Finder() *ValueFinder {
	return &ValueFinder{index: &o.values, found: map[string]bool{}}
}

// SourceOf returns the original that has a value which a ValueFinder found.
func (o *Originals) SourceOf(value string) string { return o.values.source[value] }

// Write never fails.
func (f *ValueFinder) Write(piece []byte) (int, error) {
	if len(f.index.source) == 0 {
		return len(piece), nil
	}
	f.tail = append(f.tail, piece...)
	for rest := f.tail; len(rest) >= shortestValue; rest = rest[1:] {
		for _, length := range f.index.lengths[[shortestValue]byte(rest)] {
			if length <= len(rest) && f.index.source[string(rest[:length])] != "" {
				f.found[string(rest[:length])] = true
			}
		}
	}
	f.tail = append(f.tail[:0], f.tail[max(0, len(f.tail)-longestValue):]...)
	return len(piece), nil
}

// Values returns the secrets that were found, sorted.
func (f *ValueFinder) Values() []string { return slices.Sorted(maps.Keys(f.found)) }

// Has reports whether a secret was found.
func (f *ValueFinder) Has(value string) bool { return f.found[value] }
