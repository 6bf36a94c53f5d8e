package web

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/task"
)

func fields(pairs ...string) url.Values {
	values := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		values.Set(pair[0], pair[1])
	}
	return values
}

// actionStep leads to the review for whatever needs the work on screen.
func (s *Server) actionStep(next task.NextStep) step {
	id, page := next.TaskID, s.link(pathOf(next.TaskID))
	if id == "" {
		page = s.link("/")
	}
	cancel := step{Label: "Cancel it", Action: "cancel", Fields: fields("task_id", id)}
	if task.IsBatchID(id) {
		cancel.Fields = fields("batch_id", id)
	}
	st := map[task.Action]step{
		task.ActionContinue: {
			Label: "Tell the agent", Action: "start", Fields: fields("continue_task", id),
			Input: &input{Name: "prompt", Label: "What to do", Lines: true},
		},
		task.ActionSync: {
			Label: "Sync and continue", Action: "start", Fields: fields("continue_task", id, "sync", "true"),
			Input: &input{Name: "prompt", Label: "What to do", Value: "Resolve the conflicts, and keep what both sides meant.", Lines: true},
		},
		task.ActionSyncAlone:  {Label: "Sync", Action: "revise", Fields: fields("task_id", id, "sync", "true")},
		task.ActionReview:     {Label: "Get a second opinion", Action: "review", Fields: fields("task_id", id)},
		task.ActionDiscard:    {Label: "Discard it", Action: "discard", Fields: fields("task_id", id), Confirm: "Discard this task?"},
		task.ActionRestore:    {Label: "Restore it", Action: "discard", Fields: fields("task_id", id, "restore", "true")},
		task.ActionListModels: {Label: "List the models", Action: "models", Fields: fields()},
		task.ActionCancel:     cancel,
		task.ActionComment:    {Label: "Comment on the diff", Link: page + "/review"},
		task.ActionDiff:       {Label: "Show the diff", Link: page + "/review"},
		task.ActionMerge:      {Label: "Review and merge", Link: page + "/review#merge"},
		task.ActionPublish:    {Label: "Review and publish", Link: page + "/review#publish"},
		task.ActionUndo:       {Label: "Go there to undo it", Link: page},
		task.ActionWait:       {Label: "Watch it", Link: page},
		task.ActionPath:       {Label: "Show its folder", Link: page + "#folder"},
		task.ActionExplore:    {Label: "Ask a question", Link: s.link("/") + "#new-task"},
		task.ActionInit:       {Label: "Run coppice init in a terminal", Link: page},
		task.ActionTrust:      {Label: "Run coppice trust in a terminal", Link: page},
		task.ActionList:       {Label: "Show all tasks", Link: s.link("/")},
	}[next.Action]
	if next.Argument != "" && st.Fields != nil {
		st.Fields.Set(next.Argument, next.Value)
	}
	return st
}

// repeatLabels has the buttons that repeat a call with an argument and its value.
var repeatLabels = map[string]string{
	"allow_scope_violations true": "Allow the files out of scope", "allow_unfinished true": "Allow unfinished work",
	"allow_files ": "Allow these files", "keep_task_side ": "Keep the task's side", "paths ": "Land only these",
	"worktree true": "Use a worktree", "auto_approve true": "Approve every action", "sync true": "Sync first",
	"strategy apply": "Apply to my files", "strategy branch": "Put it on a new branch", "strategy squash": "Squash it",
	"pull_request true": "Open a pull request", "decision deny": "Deny it",
}

// repeatStep is the same call with one more argument. Where that is a list of paths, it offers the problem's.
func repeatStep(c call, next task.NextStep, paths []task.Path) step {
	label := cmp.Or(repeatLabels[next.Argument+" "+next.Value], "Try again")
	st := step{Label: label, Action: c.action, Fields: maps.Clone(c.fields), Repeats: true}
	if next.Value != "" {
		if st.Fields.Set(next.Argument, next.Value); label == "Try again" {
			st.Label += " with " + strings.ToLower(labelOf(next.Argument)) + ": " + next.Value
		}
		return st
	}
	st.Fields.Del(next.Argument)
	st.Input = &input{Name: next.Argument, Label: labelOf(next.Argument)}
	switch next.Argument {
	case "allow_files", "keep_task_side":
		st.Input.Value = c.fields.Get(next.Argument)
		for _, path := range paths {
			st.Input.Value = strings.TrimSpace(st.Input.Value + "\n" + path.String())
		}
		fallthrough
	case "paths", "allow_commands", "add_dirs":
		st.Input.Lines, st.Input.Label = true, st.Input.Label+", one on each line"
	}
	return st
}

// labelOf returns what the forms call an argument.
func labelOf(argument string) string {
	own := map[string]string{"backend": "Agent", "verify": "Check", "edit_scope": "Files it may change", "from_turn": "Turn"}
	return cmp.Or(own[argument], strings.ToUpper(argument[:1])+strings.ReplaceAll(argument[1:], "_", " "))
}

// resumeStep returns nil where there is no further turn to offer.
func (s *Server) resumeStep(r *task.Resume) *step {
	if r == nil || r.Kind == task.ResumeRepeat {
		return nil
	}
	st := &step{Label: "Carry on", Action: "start", Fields: fields("continue_task", r.Call.ContinueTask, "prompt", r.Call.Prompt)}
	st.Fields["allow_commands"], st.Fields["add_dirs"] = r.Call.AllowCommands, r.Call.AddDirs
	if granted := slices.Concat(r.Call.AllowCommands, r.Call.AddDirs); r.Kind == task.ResumeGrant {
		st.Label, st.Confirm = "Allow that, and carry on", "Allow these for the rest of the task? "+task.Verbatim(strings.Join(granted, ", "))
	}
	if r.Call.AutoApprove {
		st.Fields.Set("auto_approve", "true")
		st.Label, st.Confirm = "Approve everything, and carry on", "Approve every action of this agent from now on?"
	}
	if r.ReadOnly {
		st.Action = "explore"
	}
	return st
}
