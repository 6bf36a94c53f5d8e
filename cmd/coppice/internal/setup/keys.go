package setup

import (
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/textfile"
)

// checkLetterCase refuses a key that differs only by case from one that leads to Coppice's entry or is in it.
// Writing ours beside it would leave the user with two servers, or with settings that the client ignores.
func (r *Registration) checkLetterCase(keys textfile.Keys) error {
	levels := [][]string{
		{r.section},
		{serverName},
		{"type", "command", "args", "timeout", "tool_timeout_sec", "env_vars", "env", "environment"},
	}
	for _, key := range keys {
		for depth, name := range key.Path[:min(len(key.Path), len(levels))] {
			i := slices.IndexFunc(levels[depth], func(ours string) bool { return strings.EqualFold(ours, name) })
			if i < 0 {
				break
			}
			if ours := levels[depth][i]; name != ours {
				return key.Errorf("write the key %q as %q", name, ours)
			}
		}
	}
	return nil
}
