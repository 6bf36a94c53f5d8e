package task

import "time"

// A Fleet is all the tasks in a Scope, by their latest turn, newest first.
type Fleet struct {
	Tasks []Overview
	// Warnings names the tasks whose records cannot be read.
	Warnings []string
}

// An Overview is a Summary with what a face needs to show a task among others.
type Overview struct {
	Summary
	// Step is what a running agent did last.
	Step  Step
	Total Total
	// Project is the same for the tasks of one repository.
	Project   string
	Target    string
	Folder    string
	InPlace   bool
	DependsOn []string
	AttemptOf string
	// Work changes with the task's turns, work and landings. Version changes with anything but its progress.
	Work, Version string
	// UndoRevision is the revision that an undo would take back, if there is one.
	UndoRevision string
	// Forecast is nil until it has been made.
	Forecast *Forecast
}

// A Need is what a task needs from the user.
type Need int

// The needs, most urgent first.
const (
	NeedsAnswer Need = iota
	NeedsReview
	NeedsLook
	NeedsTime
	NeedsNothing
)

// Need says what the task needs. A failure needs a look until it is acknowledged, or for as long as it has work.
func (s Summary) Need() Need {
	switch {
	case len(s.Requests) > 0:
		return NeedsAnswer
	case s.Status == Running && s.Attention != "":
		return NeedsLook
	case !s.Status.Finished() || s.Job.Running():
		return NeedsTime
	case s.Review == Pending && s.Status == Success:
		return NeedsReview
	case s.Review == Pending, s.Review == NoReview && s.Status != Success && s.Attention != "":
		return NeedsLook
	}
	return NeedsNothing
}

// Waiting counts the tasks that wait for the user.
func (f *Fleet) Waiting() (count int) {
	for _, t := range f.Tasks {
		if t.Need() < NeedsTime {
			count++
		}
	}
	return count
}

// MayCollide reports whether both tasks could land in one repository. Of the attempts at one task, only one does.
func (o Overview) MayCollide(other Overview) bool {
	rivals := o.AttemptOf != "" && o.AttemptOf == other.AttemptOf && o.BatchID == other.BatchID
	return o.TaskID != other.TaskID && o.Project == other.Project && o.Review == Pending && other.Review == Pending && !rivals
}

// A Forecast has the conflicts that a task's work would have with its target, and with other tasks.
type Forecast struct {
	Conflicts     []Path
	ConflictsWith []Clash
	// Unknown says that the conflicts could not be worked out.
	Unknown bool
}

// News says which tasks have changed, by their ids.
type News struct {
	// Saved have another Version or forecast. Stepped have taken a step, Wrote have new output, and Busy have a job
	// that runs.
	Saved   []string `json:"saved,omitempty"`
	Stepped []string `json:"stepped,omitempty"`
	Wrote   []string `json:"wrote,omitempty"`
	Busy    []string `json:"busy,omitempty"`
}

// A TranscriptPage is part of a task's transcript. Only the last page can change.
type TranscriptPage struct {
	// Number counts from 0.
	Number  int
	Entries []Entry
}

// An EntryKind says what an Entry is.
type EntryKind string

// The kinds of entry. Speech is the agent's, and output is that of a setup command or a check.
const (
	EntryPrompt  EntryKind = "prompt"
	EntrySpeech  EntryKind = "speech"
	EntryOutput  EntryKind = "output"
	EntryStep    EntryKind = "step"
	EntryNote    EntryKind = "note"
	EntryMessage EntryKind = "message"
	EntryRequest EntryKind = "request"
	EntryAnswer  EntryKind = "answer"
	EntryEnd     EntryKind = "end"
)

// An Entry is one thing that was said or done in a task.
type Entry struct {
	Kind EntryKind
	// Offset is its place in the transcript, which never changes.
	Offset int64
	Time   time.Time
	Text   string
	// Turn and Comments are a prompt's.
	Turn     int
	Comments []Comment
	// Step has no label if it began on an earlier page. Ended and Failed are a step's too.
	Step          Step
	Ended, Failed bool
	// Request is what an agent asked, and Decision is an answer's.
	Request  AgentRequest
	Decision Decision
	// Result is how a turn ended.
	Result *Result
}

// A FileRequest names a file in one of the trees of a task's Diff.
type FileRequest struct {
	TaskID, Tree string
	Path         Path
}
