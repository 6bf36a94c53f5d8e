package backend

import (
	"cmp"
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

// DescribeTool gives the tools of every agent the same kinds and labels. It counts one
// that it does not know as one that can do anything.
func DescribeTool(name, target string) StepStart {
	step := func(kind task.StepKind, label string) StepStart {
		return StepStart{Kind: kind, Label: label, Target: target}
	}
	switch strings.ToLower(name) {
	case "read", "view_file", "read_file", "read_many_files":
		return step(task.ReadStep, "Read")
	case "list", "list_dir", "list_directory":
		return step(task.ReadStep, "List")
	case "grep", "glob", "grep_search", "find_by_name", "search", "search_web", "websearch", "web_search", "google_web_search":
		return step(task.ReadStep, "Search")
	case "fetch", "webfetch", "web_fetch", "read_url_content":
		return step(task.ReadStep, "Fetch")
	case "write", "write_to_file", "write_file":
		return step(task.WriteStep, "Write")
	case "edit", "multiedit", "replace", "replace_file_content", "multi_replace_file_content", "edit_file", "sed_file", "notebook_edit", "notebookedit", "apply_patch":
		return step(task.WriteStep, "Edit")
	case "delete":
		return step(task.WriteStep, "Delete")
	case "move":
		return step(task.WriteStep, "Move")
	case "bash", "execute", "run_command", "run_shell_command":
		return step(task.RunStep, Run)
	case "task", "agent", "invoke_agent", "invoke_subagent", "spawn_agent":
		return step(task.RunStep, "Sub-agent")
	case "question", "askuserquestion", "ask_user", "ask_question", "request_user_input":
		return step(task.PhaseStep, Question)
	case "think", "todowrite", "write_todos", "update_topic":
		return step(task.PhaseStep, "plan")
	}
	return step(task.RunStep, name)
}
