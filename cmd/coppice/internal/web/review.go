package web

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"

	"github.com/coppice/coppice/runner/task"
)

const filesPerPage = 200

type reviewView struct {
	// Task or Batch is set. ID is that one's id, and Argument the name that a call gives it.
	Task         *Heading
	Batch        *BatchHeading
	ID, Argument string
	*task.Diff
	// Turn is 0 unless one turn is shown.
	Turn int
	// MayLand says that the work on screen can be merged, MayComment that it takes drafts, and MayDrop that it is
	// the whole pending work of a task at rest.
	MayLand, MayComment, MayDrop bool
	Added, Deleted               int
	Files                        []file
	Tree                         []*branch
	Collisions                   []task.Clash
	Drafts                       []draft
	Pager                        pager
	// SyncStep hands a conflict with the target to the agent.
	SyncStep step
	// Answer is what the agent said last, and Check the command that last checked its work.
	Answer, Check string
}

// A file is one change, with the addresses of its content.
type file struct {
	task.Change
	// ID is the element's, and Key changes with the change.
	ID, Key string
	// Lines is "" for a binary file. Before and After are set for an image.
	Lines, Before, After string
	// Rows is a guess of how many lines it shows.
	Rows int
	// Flags are the reasons to look at it twice.
	Flags []string
}

// A draft is a comment, with the ids of its file's element and of its last line's.
type draft struct {
	task.Comment
	File, Anchor, Link string
}

func (s *Server) reviewPage(r *http.Request, fleet *task.Fleet) (string, view, error) {
	t, err := s.namedTask(r)
	if err != nil {
		return "", view{}, err
	}
	v := reviewView{Task: &Heading{t, "review"}, ID: t.TaskID, Argument: "task_id", Turn: number(r, "turn")}
	v.Diff, err = s.runner.Diff(r.Context(), task.DiffRequest{
		TaskID: t.TaskID, Turn: v.Turn, Since: r.URL.Query().Get("since"), StatOnly: true, Compact: true,
	})
	if err != nil {
		return "", view{}, withWayBack(err, task.ActionWait, t.TaskID)
	}
	v.MayComment = v.Turn == 0 && t.Review != task.Discarded
	v.MayLand = v.Turn == 0 && t.Review == task.Pending && t.Status.Finished() && !t.Job.Running()
	v.MayDrop = v.MayLand && v.Since == ""
	v.Collisions = directoryOf(fleet).collisions(t, v.ConflictsWith)
	v.SyncStep = s.actionStep(task.NextStep{Action: task.ActionSync, TaskID: t.TaskID})
	v.SyncStep.Recommended = true
	watched, err := s.runner.Watch(r.Context(), task.WatchRequest{TaskID: t.TaskID, TailLines: new(1)}, nil)
	if err != nil {
		return "", view{}, err
	}
	if result := watched.Result; result != nil && result.Answer != nil && v.Turn == 0 {
		v.Answer, v.Check = result.Response, cmp.Or(result.Verify, &task.Verify{}).Command
	}
	s.addFiles(r, &v, t.TaskID)
	return "Review " + nameOf(t.Summary), view{"review", v}, nil
}

func (s *Server) batchReviewPage(r *http.Request, _ *task.Fleet) (string, view, error) {
	h, batch, err := s.namedBatch(r, "review")
	if err != nil {
		return "", view{}, err
	}
	v := reviewView{Batch: &h, ID: h.BatchID, Argument: "batch_id"}
	if v.Diff, err = s.runner.Diff(r.Context(), task.DiffRequest{BatchID: h.BatchID, StatOnly: true, Compact: true}); err != nil {
		return "", view{}, withWayBack(err, task.ActionWait, h.BatchID)
	}
	v.MayLand = batch.Finished && len(v.Changes) > 0
	s.addFiles(r, &v, batch.Tasks[0].TaskID)
	return "Review " + h.BatchID, view{"review", v}, nil
}

// addFiles adds one page of the diff's files, and the drafts. The trees are read through a task of the diff.
func (s *Server) addFiles(r *http.Request, v *reviewView, taskID string) {
	for _, c := range v.Changes {
		v.Added, v.Deleted = v.Added+c.Added, v.Deleted+c.Deleted
	}
	var shown []task.Change
	shown, v.Pager = pageOf(s, r, v.Changes, filesPerPage)
	for _, c := range shown {
		v.Files = append(v.Files, s.fileOf(taskID, v.Diff, c, ""))
	}
	v.Tree = treeOf(v.Files)
	for _, c := range v.Comments {
		v.Drafts = append(v.Drafts, s.draftOf(v, c))
	}
}

// fileOf takes a column's name on a page that shows a path more than once.
func (s *Server) fileOf(taskID string, diff *task.Diff, c task.Change, column string) file {
	const contextRows = 7
	f := file{Change: c, ID: fileID(c.Path + task.Path(column)), Rows: c.Added + c.Deleted + contextRows}
	f.Key = digest(fmt.Sprint(c.Version, c.NewMode, c.OldPath))
	at := s.pathOfEnds(ends{taskID, diff.From, diff.To})
	if !c.Binary && c.Added+c.Deleted > 0 {
		f.Lines = s.link(at+"/lines", "path", quoted(c.Path), "old", quoted(c.OldPath), "id", f.ID)
	}
	if old := cmp.Or(c.OldPath, c.Path); imageType(old) != "" && c.Status != "added" {
		f.Before = s.link(at+"/file", "path", quoted(old), "side", task.OldSide)
	}
	if imageType(c.Path) != "" && c.Status != "deleted" {
		f.After = s.link(at+"/file", "path", quoted(c.Path))
	}
	if slices.Contains(diff.Conflicts, c.Path) {
		f.Flags = append(f.Flags, "conflict")
	}
	if slices.Contains(diff.ScopeViolations, c.Path) {
		f.Flags = append(f.Flags, "out of scope")
	}
	if slices.ContainsFunc(diff.UnsafeFiles, func(u task.UnsafeFile) bool { return u.Path == c.Path }) {
		f.Flags = append(f.Flags, "unsafe")
	}
	return f
}

func (s *Server) draftOf(v *reviewView, c task.Comment) draft {
	d := draft{Comment: c}
	at := slices.IndexFunc(v.Changes, func(change task.Change) bool {
		return change.Path == c.Path || c.Side == task.OldSide && change.OldPath == c.Path
	})
	// The old side of a diff since some revision is not the one that drafts are on.
	if at < 0 || c.Outdated || c.Side == task.OldSide && v.Since != "" {
		return d
	}
	d.File = fileID(v.Changes[at].Path)
	if d.Anchor = d.File; c.Line > 0 {
		d.Anchor = lineID(d.File, c.Side, max(c.Line, c.EndLine))
	}
	if page := at/filesPerPage + 1; page != v.Pager.Number {
		d.Link = s.link(pathOf(v.ID)+"/review", "since", v.Since, "page", page)
	}
	d.Link += "#" + d.Anchor
	return d
}

func digest(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }

func fileID(path task.Path) string { return "f" + digest(string(path)) }

func lineID(fileID string, side task.Side, line int) string {
	return fmt.Sprintf("%s-%s-%d", fileID, side, line)
}

// Included returns the tasks of a batch whose work is in the diff.
func (v reviewView) Included() []task.BatchPart {
	return slices.DeleteFunc(slices.Clone(v.Tasks), func(part task.BatchPart) bool { return !part.Included })
}
