package cli

import (
	"runtime/debug"

	"github.com/spf13/cobra"
)

// released is set by the linker in a release's build.
var released string

// version returns the release, or else what the go command stamped on this build.
func version() string {
	if released != "" {
		return released
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  coppice version",
		Args:    noArguments,
		Run: func(*cobra.Command, []string) {
			a.show(map[string]string{"version": version()}, func() { say("coppice %s", version()) })
		},
	}
}
