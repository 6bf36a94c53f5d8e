package task

import "fmt"

// Ask is what the read-only recipes share. Each runs as an ordinary explore task.
type Ask struct {
	Cwd        string `json:"cwd,omitempty" help:"Folder to work in. Default: the server's."`
	Backend    string `json:"backend,omitempty" max:"256" help:"Which agent."`
	Model      string `json:"model,omitempty" max:"256" help:"Id or label from list_models."`
	Effort     string `json:"effort,omitempty" enum:"low medium high xhigh max" help:"Reasoning effort."`
	Background bool   `json:"background,omitempty" help:"Return a handle at once."`
	WaitMS     *int   `json:"wait_ms,omitempty" max:"86400000" help:"Wait at most this long; the task goes on."`
}

// A PlanRequest asks for a plan that a BatchRequest takes.
type PlanRequest struct {
	Goal         string   `json:"goal" is:"required" max:"100000" help:"What the work is to achieve."`
	ContextFiles []string `json:"context_files,omitempty" help:"Text files to add to the prompt."`
	Constraints  string   `json:"constraints,omitempty" max:"32000" help:"What the plan must respect."`
	Acceptance   []string `json:"acceptance,omitempty" help:"Criteria that the finished work must meet."`
	Format       string   `json:"format,omitempty" enum:"json markdown" help:"markdown adds a document."`
	Ask
}

// A ReviewRequest asks for a review of one change: by default, the uncommitted one.
type ReviewRequest struct {
	TaskID string `json:"task_id,omitempty" help:"A task's unmerged work."`
	Commit string `json:"commit,omitempty" max:"256" help:"One commit."`
	Base   string `json:"base,omitempty" max:"256" help:"All commits since HEAD left this revision."`
	Focus  string `json:"focus,omitempty" max:"8000" help:"What to look at most."`
	Ask
}

// A DigestRequest asks a question over files.
type DigestRequest struct {
	Question        string   `json:"question" is:"required" max:"8000" help:"What to find out."`
	Paths           []string `json:"paths" is:"required" help:"Files, folders or globs."`
	Extensions      []string `json:"extensions,omitempty" help:"Only these file types."`
	Exclude         []string `json:"exclude,omitempty" help:"Names or globs to leave out."`
	Shape           string   `json:"shape,omitempty" enum:"qa summary detailed" help:"Default: qa."`
	MaxBytesPerFile int      `json:"max_bytes_per_file,omitempty" max:"8388608" help:"Default: 200000."`
	MaxTotalBytes   int      `json:"max_total_bytes,omitempty" max:"8388608" help:"Default: 2000000."`
	Ask
}

// A BrainstormRequest asks for ideas.
type BrainstormRequest struct {
	Prompt      string `json:"prompt" is:"required" max:"100000" help:"The problem."`
	Methodology string `json:"methodology,omitempty" enum:"auto divergent convergent scamper design-thinking lateral" help:"Default: auto."`
	Domain      string `json:"domain,omitempty" help:"The field that it is in."`
	Constraints string `json:"constraints,omitempty" max:"32000" help:"What the ideas must respect."`
	IdeaCount   int    `json:"idea_count,omitempty" max:"50" help:"Default: 12."`
	Ask
}

// RecipeOutput is what a recipe adds to a Result.
type RecipeOutput struct {
	Plan *Plan `json:"plan,omitempty"`
	// Verdict is ship, ship_with_fixes or block, of the tree ReviewedRevision.
	Verdict          string    `json:"verdict,omitempty"`
	Findings         []Finding `json:"findings,omitzero"`
	ReviewedRevision string    `json:"reviewed_revision,omitempty"`
	// FindingsFile has all FindingsCount of them, where Findings cannot.
	FindingsCount int    `json:"findings_count,omitempty"`
	FindingsFile  string `json:"findings_file,omitempty"`
	Ideas         []Idea `json:"ideas,omitzero"`
	// Parts is set where the material did not fit in one prompt.
	Parts int `json:"parts,omitempty"`

	// The lists may be shorter than their counts.
	Ingested      []Ingested `json:"ingested,omitzero"`
	IngestedCount int        `json:"ingested_count,omitempty"`
	Withheld      []Omitted  `json:"withheld,omitzero"`
	WithheldCount int        `json:"withheld_count,omitempty"`
	Skipped       []Omitted  `json:"skipped,omitzero"`
	SkippedCount  int        `json:"skipped_count,omitempty"`
}

// A Plan has tasks that go into a BatchRequest as they are.
type Plan struct {
	Summary       string      `json:"summary"`
	Tasks         []BatchTask `json:"tasks"`
	Risks         []string    `json:"risks"`
	OpenQuestions []string    `json:"open_questions"`
}

// A Finding is one fault that a reviewer saw.
type Finding struct {
	File Path `json:"file"`
	// Line is in the new version, and 0 for the file as a whole.
	Line int `json:"line"`
	// Severity is critical, major, minor or nit.
	Severity string `json:"severity"`
	Problem  string `json:"problem"`
	Fix      string `json:"fix"`
	// InChange is false where the diff does not show that place.
	InChange bool `json:"in_change"`
}

// An AgentReview is a review of a task, as its diff shows it.
type AgentReview struct {
	// ReviewTaskID is the reviewer's task, whose result has all the findings.
	ReviewTaskID string `json:"review_task_id"`
	Backend      string `json:"backend"`
	Revision     string `json:"revision"`
	// Stale says that the work has changed since.
	Stale         bool      `json:"stale,omitempty"`
	Verdict       string    `json:"verdict"`
	Findings      []Finding `json:"findings"`
	FindingsCount int       `json:"findings_count"`
	// Unseen counts the changed files that the reviewer was not shown.
	Unseen int `json:"unseen,omitempty"`
}

func (o AgentReview) String() string {
	words := fmt.Sprintf("%s, findings: %d", o.Verdict, o.FindingsCount)
	if o.Unseen > 0 {
		words += fmt.Sprintf(", files not seen: %d", o.Unseen)
	}
	if o.Stale {
		words += ", of an older revision"
	}
	return words
}

// An Idea has scores from 1 to 5.
type Idea struct {
	Title       string `json:"title"`
	Description string `json:"description"`
	Feasibility int    `json:"feasibility"`
	Impact      int    `json:"impact"`
	Novelty     int    `json:"novelty"`
}

// An Ingested is a file that went into a prompt.
type Ingested struct {
	Path      Path `json:"path"`
	Bytes     int  `json:"bytes"`
	Truncated bool `json:"truncated"`
}

// An Omitted is a file that did not.
type Omitted struct {
	Path   Path   `json:"path"`
	Reason string `json:"reason"`
}
