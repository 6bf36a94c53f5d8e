package task

import (
	"io"
	"slices"
	"time"
)

// A Diff is a task's changes. A face may cut it into pages, and then sets NextCursor.
type Diff struct {
	TaskID string `json:"task_id,omitempty"`
	Status Status `json:"status,omitempty"`
	// For a batch, Tasks says whose work is in the diff.
	BatchID string      `json:"batch_id,omitempty"`
	Tasks   []BatchPart `json:"tasks,omitempty"`
	// Target is the branch that a merge lands on unless it is given another.
	Target string `json:"target,omitempty"`
	// From and To are the ids of the trees that the diff leads from and to.
	From, To string `json:"-"`
	// Revision names the work: it is To, or for a batch stands for the revisions of its tasks.
	Revision string `json:"revision"`
	// Guard can be given in place of Revision. It also tells apart two diffs that end in the same files.
	Guard string `json:"-"`
	// Since is the revision that the diff starts from, if it is not of all that is pending.
	Since        string   `json:"since,omitempty"`
	Changes      []Change `json:"changes"`
	ChangesCount int      `json:"changes_count"`
	// FoldedCount is set in a compact diff. It counts the changes that are not in the patch.
	FoldedCount *int `json:"folded_count,omitempty"`
	// ScopeViolations is nil where no scope applies.
	ScopeViolations []Path `json:"scope_violations,omitzero"`
	// UnsafeFiles would stop a merge.
	UnsafeFiles []UnsafeFile `json:"unsafe_files,omitempty"`
	// Conflicts is against the target as it is now, and ConflictsWith against other
	// unmerged tasks. They are nil for one turn, and in place.
	Conflicts     []Path  `json:"conflicts,omitzero"`
	ConflictsWith []Clash `json:"conflicts_with,omitzero"`
	// Reviews has the latest few.
	Reviews []AgentReview `json:"reviews,omitempty"`
	// Comments are the drafts, and Commits those of the agent's that have not landed.
	Comments      []Comment `json:"comments,omitempty"`
	CommentsCount int       `json:"comments_count,omitempty"`
	Commits       []Commit  `json:"commits,omitempty"`
	CommitsCount  int       `json:"commits_count,omitempty"`
	Warnings      []string  `json:"warnings"`
	Patch         string    `json:"patch"`
	NextCursor    string    `json:"next_cursor,omitempty"`
	// Whole is the patch, which may be on disk. A face reads into Patch the part that it shows.
	Whole *io.SectionReader `json:"-"`
}

// Patches returns each change's part of Whole, unread.
func (d *Diff) Patches() (patches []*io.SectionReader) {
	var start int64
	for _, c := range d.Changes {
		patches, start = append(patches, io.NewSectionReader(d.Whole, start, c.PatchSize)), start+c.PatchSize
	}
	return patches
}

// A BatchPart is one task in the diff of a batch. If it is not Included, Note says why.
type BatchPart struct {
	TaskID   string `json:"task_id"`
	Name     string `json:"name,omitempty"`
	Revision string `json:"revision,omitempty"`
	Included bool   `json:"included"`
	Note     string `json:"note,omitempty"`
}

// A Commit is one that an agent made.
type Commit struct {
	Commit  string `json:"commit"`
	Subject string `json:"subject"`
	Message string `json:"message,omitempty"`
	Files   []Path `json:"files,omitempty"`
}

// A Fold is why a compact diff leaves a file out of its patch.
type Fold string

// The reasons to fold.
const (
	FoldLockFile  Fold = "lock_file"
	FoldGenerated Fold = "generated"
	FoldBinary    Fold = "binary"
)

// An UnsafeFile lands only if the merge names it.
type UnsafeFile struct {
	Path   Path   `json:"path"`
	Reason string `json:"reason"`
}

// A Clash is another task that would conflict with this one if it landed first.
type Clash struct {
	TaskID string `json:"task_id"`
	Name   string `json:"name,omitempty"`
	Paths  []Path `json:"paths"`
}

// A Change is what happened to one file.
type Change struct {
	Path    Path `json:"path"`
	OldPath Path `json:"old_path,omitempty"`
	// Status is added, modified, deleted, renamed or type_changed.
	Status  string `json:"status"`
	Added   int    `json:"added"`
	Deleted int    `json:"deleted"`
	Binary  bool   `json:"binary"`
	Folded  Fold   `json:"folded,omitempty"`
	// The modes are set where the mode changed.
	OldMode string `json:"old_mode,omitempty"`
	NewMode string `json:"new_mode,omitempty"`
	// PatchSize is how many bytes of the patch are this change's.
	PatchSize int64 `json:"-"`
	// Version changes with the content of either side.
	Version string `json:"-"`
}

// Strategy is how a MergeRequest lands the work.
type Strategy string

// The strategies.
const (
	StrategySquash Strategy = "squash"
	StrategyMerge  Strategy = "merge"
	StrategyApply  Strategy = "apply"
	StrategyBranch Strategy = "branch"
)

// A Merge is how a MergeRequest ended.
type Merge struct {
	TaskID string `json:"task_id,omitempty"`
	// For a batch or several tasks, Merged says that nothing was refused, and Tasks tells of each.
	BatchID string   `json:"batch_id,omitempty"`
	Tasks   []Landed `json:"tasks,omitzero"`
	Merged  bool     `json:"merged"`
	Undone  bool     `json:"undone,omitempty"`
	// InProgress says that the wait ran out first. A face says in Note what to do, or that the merge is Unchecked.
	InProgress bool   `json:"in_progress,omitempty"`
	Note       string `json:"note,omitempty"`
	Refused    Code   `json:"refused,omitempty"`
	Error      string `json:"error,omitempty"`
	// Problem is the refusal as data, for a face to word.
	Problem *Problem `json:"-"`
	// Paths are those that landed, would land, or caused the refusal.
	Paths      []Path   `json:"paths"`
	PathsCount int      `json:"paths_count"`
	Strategy   Strategy `json:"strategy"`
	// Target is the task's target, the branch that the strategy branch makes, or the folder that apply writes to.
	// For those two, TaskTarget is the task's.
	Target     string `json:"target,omitempty"`
	TaskTarget string `json:"task_target,omitempty"`
	// Branch is the local branch that moves. It differs from a Target such as origin/main.
	Branch string `json:"branch,omitempty"`
	// Commit is empty where no commit was made.
	Commit   string `json:"commit,omitempty"`
	Revision string `json:"revision,omitempty"`
	Review   Review `json:"review,omitempty"`
	// Checks has each check that ran. Verify is the first that failed, or else the last.
	Checks []Verify `json:"checks,omitempty"`
	Verify *Verify  `json:"verify,omitempty"`
	// ChecksRun is how many times the checks ran, for tasks that were verified together.
	ChecksRun *int `json:"checks_run,omitempty"`
	// DiscardedRivals are those of the attempts that landed.
	DiscardedRivals []string `json:"discarded_rivals,omitempty"`
	DryRun          bool     `json:"dry_run,omitempty"`
	Warnings        []string `json:"warnings"`
}

// Failed reports whether the merge was refused.
func (m *Merge) Failed() bool { return m.Refused != "" || m.Error != "" || m.Problem != nil }

// Unchecked reports whether work has just landed, and no check ran.
func (m *Merge) Unchecked() bool {
	justLanded := func(t Landed) bool { return t.Merged && t.Note == "" }
	landed := m.Merged && len(m.Tasks) == 0 || slices.ContainsFunc(m.Tasks, justLanded)
	return landed && len(m.Checks) == 0
}

// Worded returns a copy in which each Problem is written out in a face's words.
func (m *Merge) Worded(word func(error) string) *Merge {
	worded := *m
	if m.Problem != nil {
		worded.Error = word(m.Problem)
	}
	worded.Tasks = slices.Clone(m.Tasks)
	for i, t := range m.Tasks {
		if t.Problem != nil && t.Error != "" {
			worded.Tasks[i].Error = word(t.Problem)
		} else if t.Problem != nil {
			worded.Tasks[i].Note = word(t.Problem)
		}
	}
	return &worded
}

// A Discard is how a DiscardRequest ended.
type Discard struct {
	TaskID    string `json:"task_id"`
	Discarded bool   `json:"discarded"`
	Restored  bool   `json:"restored,omitempty"`
	Refused   Code   `json:"refused,omitempty"`
	Error     string `json:"error,omitempty"`
	// Problem is the refusal as data, for a face to word.
	Problem *Problem `json:"-"`
	Review  Review   `json:"review"`
	// Ref is the git ref that keeps the work.
	Ref string `json:"ref,omitempty"`
	// Expires is when a discarded task may be deleted, with that ref; zero for never.
	Expires time.Time `json:"expires,omitzero"`
	// Path is the worktree's, after a restore.
	Path     string   `json:"path,omitempty"`
	Warnings []string `json:"warnings"`
}

// Failed reports whether the discard was refused.
func (d *Discard) Failed() bool { return d.Refused != "" }

// A GC is what a GCRequest did, or would do.
type GC struct {
	DryRun     bool        `json:"dry_run"`
	Tasks      []Collected `json:"tasks"`
	Pools      []Pool      `json:"pools"`
	FreedBytes int64       `json:"freed_bytes"`
}

// A Pool is a repository's spare worktrees.
type Pool struct {
	Repository string `json:"repository"`
	Spares     int    `json:"spares"`
	Bytes      int64  `json:"bytes"`
}

// GCAction is what a GC does to a task.
type GCAction string

// A task is left alone, loses its worktree, or is deleted.
const (
	GCKept    GCAction = "kept"
	GCFreed   GCAction = "freed"
	GCExpired GCAction = "expired"
)

// A Collected is one task in a GC.
type Collected struct {
	TaskID string   `json:"task_id"`
	Name   string   `json:"name,omitempty"`
	Review Review   `json:"review,omitempty"`
	Action GCAction `json:"action"`
	// Bytes is the size of its worktree.
	Bytes      int64    `json:"bytes"`
	FreedBytes int64    `json:"freed_bytes"`
	Notes      []string `json:"notes"`
	// DroppedIgnored lists all the ignored files and folders that drop_ignored deletes.
	DroppedIgnored []Path `json:"dropped_ignored,omitempty"`
}
