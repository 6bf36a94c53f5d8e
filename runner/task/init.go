package task

// An InitRequest proposes a repository's settings.
type InitRequest struct {
	Cwd   string `json:"cwd,omitempty" help:"A folder of the repository. Default: the server's."`
	Write bool   `json:"write,omitempty" help:"Write the files that are not there yet. None is ever overwritten."`
}

// Init is the settings that a repository's own files suggest.
type Init struct {
	// Root is the checkout, where the files belong.
	Root     string         `json:"root"`
	Projects []FoundProject `json:"projects"`
	// Files has each file that exists, or that something is proposed for.
	Files []InitFile `json:"files"`
	// NeedsTrust says that the settings on disk have commands that the user has yet to trust.
	NeedsTrust bool `json:"needs_trust"`
	// Uncommitted names the files on disk that HEAD lacks and git does not ignore. They work all the same.
	Uncommitted []string `json:"uncommitted"`
	Warnings    []string `json:"warnings"`
}

// A FoundProject is a folder that one tool builds.
type FoundProject struct {
	// Dir is relative to the root, which is ".".
	Dir  string `json:"dir"`
	Tool string `json:"tool"`
}

// An InitFile is what is proposed for one file. If the file was kept, that is only what it lacks.
type InitFile struct {
	Name    string        `json:"name"`
	State   InitFileState `json:"state"`
	Entries []InitEntry   `json:"entries"`
	// Text is the entries in the file's syntax, with their reasons as comments.
	Text string `json:"text"`
}

// An InitFileState says what became of a file.
type InitFileState string

// The states. A file that was there already is kept as it is.
const (
	InitProposed InitFileState = "proposed"
	InitWritten  InitFileState = "written"
	InitKept     InitFileState = "kept"
)

// An InitEntry is one command, folder or pattern, with the reason for it.
type InitEntry struct {
	// Key is the setting that it is part of, or "include" for a pattern of files to copy.
	Key   string `json:"key"`
	Value string `json:"value"`
	Why   string `json:"why"`
}
