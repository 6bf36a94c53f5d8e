package cli

import (
	"slices"

	"github.com/spf13/cobra"
)

type command struct {
	name string
	make func() *cobra.Command
}

// A commandGroup is one part of the help.
type commandGroup struct {
	title    string
	commands []command
}

func (a *app) commandGroups() []commandGroup {
	return []commandGroup{
		{"Get started:", []command{
			{"demo", a.demoCommand}, {"setup", a.setupCommand}, {"init", a.initCommand}, {"trust", a.trustCommand}, {"doctor", a.doctorCommand},
		}},
		{"Hand out tasks and follow them:", []command{
			{"run", a.runCommand}, {"batch", a.batchCommand}, {"web", a.webCommand}, {"ui", a.uiCommand},
			{"list", a.listCommand}, {"watch", a.watchCommand}, {"wait", a.waitCommand}, {"cancel", a.cancelCommand},
		}},
		{"Steer an agent:", []command{
			{"message", a.messageCommand}, {"answer", a.answerCommand}, {"rewind", a.rewindCommand}, {"fork", a.forkCommand},
			{"attach", a.attachCommand},
		}},
		{"Review and land the work:", []command{
			{"show", a.showCommand}, {"diff", a.diffCommand}, {"comment", a.commentCommand}, {"drop", a.dropCommand},
			{"sync", a.syncCommand}, {"merge", a.mergeCommand}, {"publish", a.publishCommand}, {"undo", a.undoCommand},
			{"discard", a.discardCommand}, {"restore", a.restoreCommand}, {"path", a.pathCommand},
		}},
		{"Ask an agent, changing nothing:", []command{
			{"plan", a.planCommand}, {"review", a.reviewCommand}, {"digest", a.digestCommand}, {"brainstorm", a.brainstormCommand},
		}},
		{"Serve and maintain:", []command{
			{"serve", a.serveCommand}, {"models", a.modelsCommand}, {"agents", a.agentsCommand}, {"gc", a.gcCommand},
			{"warm", a.warmCommand}, {"metrics", a.metricsCommand}, {"version", a.versionCommand},
		}},
	}
}

// addCommands adds just the command named only, if there is one: making them all is a tenth of a short call.
func (a *app) addCommands(root *cobra.Command, only string) {
	groups, isNamed := a.commandGroups(), func(c command) bool { return c.name == only }
	all := !slices.ContainsFunc(groups, func(g commandGroup) bool { return slices.ContainsFunc(g.commands, isNamed) })
	for _, group := range groups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, c := range group.commands {
			if all || isNamed(c) {
				cmd := c.make()
				cmd.GroupID, cmd.Args = group.title, refuseEmpty(cmd.Args)
				addCompletion(cmd)
				root.AddCommand(cmd)
			}
		}
	}
}
