package text

import (
	"regexp"
	"sync"
)

// Pattern compiles on first use, since the binary starts three times for each task.
func Pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
