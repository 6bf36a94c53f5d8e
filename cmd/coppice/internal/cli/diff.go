package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/coppice/coppice/cmd/coppice/internal/paint"
	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner/task"
)

func (a *app) diffCommand() *cobra.Command {
	var req task.DiffRequest
	cmd := &cobra.Command{
		Use:     "diff TASK",
		Short:   "Show what a task changed",
		Long:    "Show what a task changed, even while it runs. Piped, it is a whole patch that\ngit apply takes.",
		Example: "  coppice diff fix-auth\n  coppice diff latest --stat-only\n  coppice diff --batch latest --compact\n  coppice diff fix-auth > fix.patch",
		Args:    taskOrBatch(&req.TaskID, &req.BatchID),
		RunE: a.withRunner(func(ctx context.Context, _ []string) error {
			diff, err := a.runner.Diff(ctx, req)
			if err != nil {
				return err
			}
			a.busy.hide()
			switch {
			case a.json:
				return printDiffJSON(ctx, diff)
			case req.Comments || req.Commits:
				a.printLists(req, diff)
			case req.StatOnly:
				a.printChanges(diff.Changes)
			case diff.Whole.Size() == 0:
			case a.terminal:
				err = page(ctx, func(ctx context.Context, out io.Writer) error { return paintPatch(ctx, out, diff.Whole) })
			default:
				err = eachPiece(ctx, diff.Whole, os.Stdout, func(piece string) string { return piece })
			}
			printDiffNotes(req, diff)
			return err
		}),
	}
	addFlags(cmd, &req, "task_id")
	return cmd
}

// printDiffNotes says on stderr what the patch does not.
func printDiffNotes(req task.DiffRequest, diff *task.Diff) {
	for _, c := range diff.Changes {
		if c.Folded == task.FoldBinary {
			remark("folded", words.ChangedPath(c)+" (binary)")
		} else if c.Folded != "" {
			remark("folded", fmt.Sprintf("%s (%s, %s)", words.ChangedPath(c), c.Folded, words.ChangedLines(c)))
		}
	}
	if diff.FoldedCount != nil && *diff.FoldedCount == 0 {
		remark("folded", "nothing")
	}
	if diff.Since != "" && diff.ChangesCount == 0 {
		remark("since", "nothing has changed")
	}
	var included []string
	for _, t := range diff.Tasks {
		if t.Included {
			included = append(included, cmp.Or(t.Name, t.TaskID))
		}
	}
	remark("tasks", strings.Join(included, ", "))
	remark("revision", fmt.Sprintf("%.12s", diff.Revision))
	if diff.CommentsCount > 0 && !req.Comments {
		remark("drafts", fmt.Sprintf("%d; --comments shows them", diff.CommentsCount))
	}
	for _, path := range diff.ScopeViolations {
		remark("out of scope", path.String())
	}
	remark("target", diff.Target)
	for _, file := range diff.UnsafeFiles {
		remark("unsafe to land", file.Path.String()+": "+file.Reason)
	}
	for _, path := range diff.Conflicts {
		remark("conflicts with the target", path.String())
	}
	for _, clash := range diff.ConflictsWith {
		remark("conflicts with "+cmp.Or(clash.Name, clash.TaskID), fmt.Sprint(clash.Paths))
	}
	for _, o := range diff.Reviews {
		remark("review by "+o.Backend, o.String()+"; coppice watch "+o.ReviewTaskID+" shows it")
	}
	warn(diff.Warnings)
}

func (a *app) printLists(req task.DiffRequest, diff *task.Diff) {
	if req.Comments {
		for _, c := range diff.Comments {
			say("%s", words.Comment(c))
		}
	}
	if !req.Commits {
		return
	}
	var rows [][]string
	for _, c := range diff.Commits {
		rows = append(rows, []string{fmt.Sprintf("%.12s", c.Commit), words.Plural(len(c.Files), "file"), c.Subject})
	}
	if len(rows) == 0 {
		remark("commits", "the agent has made none")
	} else {
		a.printTable([]string{"COMMIT", "CHANGES", "SUBJECT"}, rows)
	}
}

// eachPiece writes a patch as show turns its pieces, which end between characters.
func eachPiece(ctx context.Context, patch *io.SectionReader, out io.Writer, show func(piece string) string) error {
	buffer := make([]byte, 64<<10)
	for at := int64(0); at < patch.Size() && ctx.Err() == nil; {
		n, err := patch.ReadAt(buffer, at)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if n == len(buffer) { // leave the last character, which may be cut, for the next piece
			for n--; !utf8.RuneStart(buffer[n]) && n > len(buffer)-utf8.UTFMax; {
				n--
			}
		}
		if _, err := io.WriteString(out, show(string(buffer[:n]))); err != nil {
			return err
		}
		at += int64(n)
	}
	return ctx.Err()
}

func paintPatch(ctx context.Context, out io.Writer, patch *io.SectionReader) error {
	return eachPiece(ctx, patch, out, new(paint.Patch).Next)
}

// printDiffJSON is printJSON for a diff, whose last field is the patch.
func printDiffJSON(ctx context.Context, diff *task.Diff) error {
	const end = `"}`
	fmt.Print(strings.TrimSuffix(safeJSON(diff), end))
	err := eachPiece(ctx, diff.Whole, os.Stdout, func(piece string) string {
		quoted := safeJSON(piece)
		return quoted[1 : len(quoted)-1]
	})
	if err == nil { // a patch that is cut short must not parse
		fmt.Println(end)
	}
	return err
}

func (a *app) printChanges(changes []task.Change) {
	var rows [][]string
	for _, c := range changes {
		rows = append(rows, []string{c.Status, words.ChangedLines(c), words.ChangedPath(c)})
	}
	a.printTable([]string{"CHANGE", "LINES", "PATH"}, rows)
}
