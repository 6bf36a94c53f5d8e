package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/runner"
	"github.com/coppice/coppice/runner/task"
)

func (a *app) initCommand() *cobra.Command {
	return calling(a, &cobra.Command{
		Use:   "init",
		Short: "Propose how tasks build and check this repository",
		Long: "Propose a .coppice.toml and a .worktreeinclude from this repository's lock files and\n" +
			"scripts, with the reason for each line. It knows Go, npm, pnpm, Yarn, uv, Poetry, Cargo,\n" +
			"Maven, Gradle and make, and runs none of them. Of a file that is there already, it says\n" +
			"only what that lacks.",
		Example: "  coppice init\n  coppice init --write",
		Args:    noArguments,
	}, &task.InitRequest{}, (*runner.Runner).Init, printInit)
}

func printInit(reply *task.Init) {
	var found []string
	for _, p := range reply.Projects {
		if p.Dir == "." {
			found = append(found, p.Tool)
		} else {
			found = append(found, p.Tool+" in "+p.Dir)
		}
	}
	if len(found) == 0 {
		found = []string{"no project of Go, npm, pnpm, Yarn, uv, Poetry, Cargo, Maven, Gradle or make"}
	}
	say("%s: found %s", task.Path(reply.Root), strings.Join(found, ", "))
	for _, file := range reply.Files {
		say("\n%s", initHeading(file))
		if file.Text != "" {
			say("\n%s", indented(file.Text))
		}
	}
	say("")
	warn(reply.Warnings)
	for _, next := range afterInit(reply) {
		say("next: %s", next)
	}
}

func initHeading(file task.InitFile) string {
	switch {
	case file.State == task.InitWritten:
		return "wrote " + file.Name + ":"
	case file.State == task.InitProposed:
		return "proposed " + file.Name + ":"
	case file.Text == "":
		return "kept " + file.Name + ", and there is nothing to add to it"
	}
	return "kept " + file.Name + " as it is. It lacks these, which you can put in yourself:"
}

func indented(text string) string {
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	for i, line := range lines {
		if line != "" {
			lines[i] = "    " + line
		}
	}
	return strings.Join(lines, "\n")
}

func afterInit(reply *task.Init) (steps []string) {
	if len(reply.Files) == 0 {
		return []string{`if tasks need a setup or a check, write .coppice.toml yourself, as in verify = "./run-tests"`}
	}
	if slices.ContainsFunc(reply.Files, func(file task.InitFile) bool { return file.State == task.InitProposed }) {
		steps = append(steps, "coppice init --write, to write what is proposed")
	}
	if reply.NeedsTrust {
		steps = append(steps, "read the commands, which run with your permissions, and then allow them with coppice trust")
	}
	if len(reply.Uncommitted) > 0 {
		steps = append(steps, "commit "+strings.Join(reply.Uncommitted, " and ")+
			" to share the settings; until then they work here, and each merge warns that they are uncommitted")
	}
	return steps
}
