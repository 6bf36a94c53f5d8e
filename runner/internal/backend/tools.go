package backend

import (
	"cmp"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/task"
)

// ToolInput holds the arguments of a tool call that say what it is about, under the
// names that the agents use.
type ToolInput struct {
	Command      string `json:"command"`
	CommandLine  string `json:"CommandLine"`
	FilePath     string `json:"file_path"`
	FilePathAlt  string `json:"filePath"`
	NotebookPath string `json:"notebook_path"`
	DirPath      string `json:"dir_path"`
	Path         string `json:"path"`
	URL          string `json:"url"`
	Pattern      string `json:"pattern"`
	Query        string `json:"query"`
	Description  string `json:"description"`
	AgentName    string `json:"agent_name"`
	WorkDir      string `json:"workdir"`
	Cwd          string `json:"cwd"`
}

// Folder is where a command is to run, if the call says.
func (in ToolInput) Folder() string { return cmp.Or(in.WorkDir, in.Cwd, in.DirPath) }

// File is the file or folder that the call names, if any.
func (in ToolInput) File() string {
	return cmp.Or(in.FilePath, in.FilePathAlt, in.NotebookPath, in.DirPath, in.Path)
}

// Target is what the call is about.
func (in ToolInput) Target() string {
	return cmp.Or(in.Command, in.Pattern, in.File(), in.URL, in.Query, in.AgentName, in.Description)
}

// The labels of a step that runs a shell line, and of one in which the agent asks for an answer.
const (
	Run      = "Run"
	Question = "Question"
)

// A toolGroup is the names that agents give to one kind of tool call, separated by spaces.
type toolGroup struct {
	kind         task.StepKind
	label, names string
}

var toolGroups = []toolGroup{
	{task.ReadStep, "Read", "read view_file read_file read_many_files"},
	{task.ReadStep, "List", "list list_dir list_directory"},
	{task.ReadStep, "Search", "grep glob grep_search find_by_name search"},
	{task.ReadStep, "Search", "search_web websearch web_search google_web_search"},
	{task.ReadStep, "Fetch", "fetch webfetch web_fetch read_url_content"},
	{task.WriteStep, "Write", "write write_to_file write_file"},
	{task.WriteStep, "Edit", "edit multiedit replace replace_file_content multi_replace_file_content"},
	{task.WriteStep, "Edit", "edit_file sed_file notebook_edit notebookedit apply_patch"},
	{task.WriteStep, "Delete", "delete"},
	{task.WriteStep, "Move", "move"},
	{task.RunStep, Run, "bash execute run_command run_shell_command"},
	{task.RunStep, "Sub-agent", "task agent invoke_agent invoke_subagent spawn_agent"},
	{task.PhaseStep, Question, "question askuserquestion ask_user ask_question request_user_input"},
	{task.PhaseStep, "plan", "think todowrite write_todos update_topic"},
}

// DescribeTool gives the tools of every agent the same kinds and labels. An unknown tool counts as a
// RunStep, since it could do anything.
func DescribeTool(name, target string) StepStart {
	for _, group := range toolGroups {
		if slices.Contains(strings.Fields(group.names), strings.ToLower(name)) {
			return StepStart{Kind: group.kind, Label: group.label, Target: target}
		}
	}
	return StepStart{Kind: task.RunStep, Label: name, Target: target}
}
