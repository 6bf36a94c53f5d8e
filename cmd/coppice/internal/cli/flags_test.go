package cli

import (
	"regexp"
	"testing"

	"github.com/spf13/pflag"
)

func TestHelpForFlagsNamesNoToolOrServer(t *testing.T) {
	forModels := regexp.MustCompile(`_tasks?\b|\blist_|task_id|edit_scope|server's`)
	for _, cmd := range Commands().Commands() {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if forModels.MatchString(flag.Usage) {
				t.Errorf("%s --%s needs an entry in flagHelp: %s", cmd.Name(), flag.Name, flag.Usage)
			}
		})
	}
}
