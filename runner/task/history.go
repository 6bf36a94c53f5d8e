package task

import (
	"math"
	"time"
)

// A HistoryRequest names a task, or else a batch.
type HistoryRequest struct {
	TaskID  string `json:"task_id,omitempty" help:"Default: the latest."`
	BatchID string `json:"batch_id,omitempty" help:"A batch, in place of task_id."`
}

// A History is what a task was asked, what it did and what that cost. That of a batch has only BatchID, Tasks, Total
// and Warnings.
type History struct {
	TaskID string `json:"task_id,omitempty"`
	Name   string `json:"name,omitempty"`
	Status Status `json:"status,omitempty"`
	Review Review `json:"review,omitempty"`
	Target string `json:"target,omitempty"`
	// ForkOf is the task that it is a fork of.
	ForkOf     string        `json:"fork_of,omitempty"`
	Turns      []PastTurn    `json:"turns,omitzero"`
	Landings   []PastLanding `json:"landings,omitzero"`
	BatchID    string        `json:"batch_id,omitempty"`
	Tasks      []History     `json:"tasks,omitzero"`
	Total      Total         `json:"total"`
	Warnings   []string      `json:"warnings"`
	Clipped    bool          `json:"clipped,omitempty"`
	NextCursor int           `json:"next_cursor,omitempty"`
}

// A TurnKind says who or what took a turn.
type TurnKind string

// The kinds of turn. The last four have no agent.
const (
	EditTurn     TurnKind = "edit"
	QuestionTurn TurnKind = "question"
	AttachTurn   TurnKind = "attach"
	RewindTurn   TurnKind = "rewind"
	DropTurn     TurnKind = "drop"
	// HandTurn keeps edits that were made by hand before a drop or a sync, so that a rewind can stop there.
	HandTurn TurnKind = "by_hand"
	SyncTurn TurnKind = "sync"
)

// A PastTurn is one turn of a History. It may still be under way.
type PastTurn struct {
	Turn   int      `json:"turn"`
	Kind   TurnKind `json:"kind"`
	Prompt string   `json:"prompt"`
	// Comments are the drafts that the prompt sent.
	Comments []Comment `json:"comments,omitempty"`
	// Messages are those that joined it.
	Messages []string `json:"messages,omitempty"`
	Backend  string   `json:"backend,omitempty"`
	Model    string   `json:"model,omitempty"`
	// FromTurn is the turn that it went back to, and Synced says that it began by merging the target in.
	FromTurn *int `json:"from_turn,omitempty"`
	Synced   bool `json:"synced,omitempty"`
	// TakenBack says that a rewind or an undo has since left it out of the work.
	TakenBack      bool   `json:"taken_back,omitempty"`
	Status         Status `json:"status"`
	FinishedReason Reason `json:"finished_reason,omitempty"`
	Error          string `json:"error,omitempty"`
	Response       string `json:"response,omitempty"`
	// Files are those that this turn changed. They are nil if that is not known.
	Files           []Change  `json:"files,omitzero"`
	FilesCount      int       `json:"files_count"`
	Revision        string    `json:"revision,omitempty"`
	Verify          *Verify   `json:"verify,omitempty"`
	Usage           Usage     `json:"usage"`
	CostUnknown     bool      `json:"cost_unknown,omitempty"`
	Started         time.Time `json:"started,omitzero"`
	DurationSeconds float64   `json:"duration_seconds"`
}

// A PastLanding is one merge of a History.
type PastLanding struct {
	Strategy Strategy `json:"strategy"`
	// Target is the branch, or for apply the folder.
	Target string `json:"target"`
	Commit string `json:"commit,omitempty"`
	// Revision is the work that landed.
	Revision   string `json:"revision"`
	FilesCount int    `json:"files_count"`
	Undone     bool   `json:"undone,omitempty"`
	// Found says that Coppice wrote nothing, and found the work on the target.
	Found bool `json:"found,omitempty"`
	// URL is the pull request that it came by.
	URL string `json:"url,omitempty"`
}

// A Total adds up turns, also those that were taken back.
type Total struct {
	Turns           int     `json:"turns"`
	Usage           Usage   `json:"usage"`
	DurationSeconds float64 `json:"duration_seconds"`
	// CostUnknownTurns counts those whose agent gave no cost, so that Usage has only part of it.
	CostUnknownTurns int `json:"cost_unknown_turns"`
}

// Add adds another total.
func (t *Total) Add(other Total) {
	t.Turns, t.CostUnknownTurns = t.Turns+other.Turns, t.CostUnknownTurns+other.CostUnknownTurns
	t.DurationSeconds = math.Round((t.DurationSeconds+other.DurationSeconds)*1e3) / 1e3
	t.Usage.Add(other.Usage)
	t.Usage.CostUSD = math.Round(t.Usage.CostUSD*1e6) / 1e6
}
