//go:build unix

package e2e

import (
	"fmt"
	"testing"
)

func (c *client) ask(method string, params args) string {
	c.t.Helper()
	reply := c.await(c.send(method, params))
	return fmt.Sprint(string(reply.Result), reply.Error)
}

func TestPromptsResourcesAndTheirCompletion(t *testing.T) {
	w := newWorld(t)
	c := w.serve()
	id := c.work("echo hello >new; echo said", args{"name": "greet"}).TaskID
	contains(t, "the prompts", c.ask("prompts/list", args{}), "parallel_work", "review_task")
	contains(t, "a prompt", c.ask("prompts/get", args{"name": "parallel_work", "arguments": args{"goal": "Paint it."}}), "Paint it.", "batch_tasks")
	contains(t, "one without its argument", c.ask("prompts/get", args{"name": "review_task"}), "-32602 missing required argument: task_id")

	contains(t, "the templates", c.ask("resources/templates/list", args{}), "coppice://tasks/{task_id}/diff")
	contains(t, "a diff", c.ask("resources/read", args{"uri": "coppice://tasks/greet/diff"}), "+hello")
	contains(t, "a transcript", c.ask("resources/read", args{"uri": "coppice://tasks/" + id + "/transcript"}), `\nsaid\n`)
	contains(t, "an unknown task", c.ask("resources/read", args{"uri": "coppice://tasks/nobody/transcript"}), "-32002", "list_tasks")

	complete := func(ref args, name, value string) string {
		return c.ask("completion/complete", args{"ref": ref, "argument": args{"name": name, "value": value}})
	}
	contains(t, "a name", complete(args{"type": "ref/resource", "uri": "coppice://tasks/{task_id}/diff"}, "task_id", "gr"), `["greet"]`)
	contains(t, "a back end", complete(args{"type": "ref/prompt", "name": "review_task"}, "backend", "co"), `["codex"]`)
	contains(t, "the shell's completion", w.coppice("__complete", "merge", "").stdout, "greet\n"+id+"\n")
	contains(t, "that of a flag", w.coppice("__complete", "merge", "greet", "--strategy", "").stdout, "squash\n")
}

func TestToolsetsOfferFewerToolsAndBetweenThemAll(t *testing.T) {
	w := emptyWorld(t)
	names := func(more ...string) (names []string) {
		c := w.connect(w.command("coppice", append([]string{"serve"}, more...)...))
		c.ask("initialize", args{"protocolVersion": "2025-06-18"})
		_, tools := c.tools()
		for _, tool := range tools {
			names = append(names, tool.Name)
		}
		return names
	}
	same(t, "one set", names("--toolsets", "review"), []string{"diff_task", "discard_task", "merge_task", "revise_task", "wait_tasks", "watch_task"})
	same(t, "all sets", names("--toolsets", "tasks,steer,review,publish,batch,recipes,info"), names())
	contains(t, "an unknown set", w.coppice("serve", "--toolsets", "all").stderr, "batch, info, publish, recipes")
}
