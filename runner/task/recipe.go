package task

import "fmt"

// Ask is what the read-only recipes share. Each runs as an ordinary explore task.
type Ask struct {
	Cwd        string `json:"cwd,omitempty" short:"Repo folder" help:"The folder to work in. Default: the server's."`
	Backend    string `json:"backend,omitempty" max:"256" short:"Agent CLI" help:"The agent to run: agy, claude, codex, gemini, opencode, or a configured name."`
	Model      string `json:"model,omitempty" max:"256" short:"Model id" help:"Id or label from list_models."`
	Effort     string `json:"effort,omitempty" enum:"low medium high xhigh max" short:"Reasoning" help:"How hard the model reasons."`
	Background bool   `json:"background,omitempty" short:"Don't wait" help:"Return the task's id at once, and do not wait for its end."`
	WaitMS     *int   `json:"wait_ms,omitempty" max:"86400000" short:"Max wait" help:"Wait at most this long; the task goes on."`
}

// A PlanRequest asks for a plan that a BatchRequest takes.
type PlanRequest struct {
	Goal         string   `json:"goal" is:"required" max:"100000" short:"What to achieve" help:"What the work is to achieve."`
	ContextFiles []string `json:"context_files,omitempty" short:"To attach" help:"Text files to add to the prompt."`
	Constraints  string   `json:"constraints,omitempty" max:"32000" short:"To respect" help:"What the plan must respect."`
	Acceptance   []string `json:"acceptance,omitempty" short:"Criteria" help:"Criteria that the finished work must meet."`
	Format       string   `json:"format,omitempty" enum:"json markdown" short:"Of the plan" help:"The form of the answer. markdown adds a document to the plan."`
	Ask
}

// A ReviewRequest asks for a review of one change: by default, the uncommitted one.
type ReviewRequest struct {
	TaskID string `json:"task_id,omitempty" short:"Task to review" help:"Review this task's unmerged work. Default: the uncommitted changes."`
	Commit string `json:"commit,omitempty" max:"256" short:"Or one commit" help:"Review this one commit."`
	Base   string `json:"base,omitempty" max:"256" short:"Or HEAD since" help:"Review all commits since HEAD left this revision."`
	Focus  string `json:"focus,omitempty" max:"8000" short:"Main concern" help:"What to look at most."`
	Ask
}

// A DigestRequest asks a question over files.
type DigestRequest struct {
	Question        string   `json:"question" is:"required" max:"8000" short:"What to learn" help:"What to find out."`
	Paths           []string `json:"paths" is:"required" short:"Files, folders, globs" help:"Files, folders or globs."`
	Extensions      []string `json:"extensions,omitempty" short:"Only these" help:"Only these file types."`
	Exclude         []string `json:"exclude,omitempty" short:"Globs to skip" help:"Names or globs to leave out."`
	Shape           string   `json:"shape,omitempty" enum:"qa summary detailed" short:"Of the answer" help:"The form of the answer. Default: qa."`
	MaxBytesPerFile int      `json:"max_bytes_per_file,omitempty" max:"8388608" short:"Read limit" help:"The most to read of one file. Default: 200000."`
	MaxTotalBytes   int      `json:"max_total_bytes,omitempty" max:"8388608" short:"Read limit" help:"The most to read of all files. Default: 2000000."`
	Ask
}

// A BrainstormRequest asks for ideas.
type BrainstormRequest struct {
	Prompt      string `json:"prompt" is:"required" max:"100000" short:"The problem" help:"The problem to find ideas for."`
	Methodology string `json:"methodology,omitempty" enum:"auto divergent convergent scamper design-thinking lateral" short:"Approach" help:"How to look for ideas. Default: auto."`
	Domain      string `json:"domain,omitempty" short:"Its field" help:"The field that the problem is in."`
	Constraints string `json:"constraints,omitempty" max:"32000" short:"To respect" help:"What the ideas must respect."`
	IdeaCount   int    `json:"idea_count,omitempty" max:"50" short:"Default 12" help:"How many ideas to ask for. Default: 12."`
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
