package agy

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/internal/text"
	"github.com/coppice/coppice/runner/task"
)

// These are matched against agy's errors only, never against what the model said.
var (
	complaint  = text.Pattern(`^([Ee]rror: |AGY_ERROR: |\[agy\] print timeout|jetski: no output produced)`)
	timedOut   = text.Pattern(`\[agy\] print timeout`)
	softDenial = text.Pattern(`jetski: no output produced.*required the "(\w+)" permission`)
)

const signInAdvice = "Run agy in a terminal to sign in, then try again"

// outcome judges the turn. Exit 0 with SUCCESS is not enough: agy reports that
// for a denial and for a time-out too.
func (s *stream) outcome(exit proc.Exit) backend.Outcome {
	result := *cmp.Or(s.result, &wireResult{})
	o := backend.Outcome{ExitCode: exit.Code, Answer: s.answer.String(), Usage: s.usage, Turns: result.NumTurns, Denied: s.denied(result)}
	if !s.spoke {
		o.Answer = result.Response
	}
	// The result counts the whole conversation, which is this turn only the first time.
	if o.Usage == (task.Usage{}) && s.resumes == "" {
		o.Usage = result.Usage
	}
	if string(result.StructuredOutput) != "null" {
		o.StructuredOutput = result.StructuredOutput
	}
	o.Reason, o.Error = s.judge(exit, result, o)
	return o
}

func (s *stream) judge(exit proc.Exit, result wireResult, o backend.Outcome) (task.Reason, string) {
	complaints := strings.TrimSpace(s.complaints.String())
	words, cause := text.Head(cmp.Or(result.Error, complaints), 4000), backend.Diagnose(result.Error+"\n"+complaints)
	empty := strings.TrimSpace(o.Answer) == "" && o.StructuredOutput == nil
	failed := !exit.OK() || result.Status != "SUCCESS" || result.FinishedReason != "" || s.misread != nil || strings.Contains(complaints, "AGY_ERROR: ")
	switch {
	case s.lost:
		return task.ConversationLost, backend.DescribeLoss("agy", s.resumes)
	case result.FinishedReason == "print_timeout", timedOut().MatchString(complaints):
		return task.WallTimeout, "agy reached its print timeout before the turn was done"
	case (failed || empty) && cause == task.Auth:
		return cause, words + ". " + signInAdvice
	case (failed || empty) && cause == task.Quota, failed && cause == task.Unreachable:
		return cause, words
	case len(o.Denied) > 0:
		return task.Denied, backend.DescribeDenial("agy", o.Denied[0])
	case failed && words != "":
		return task.Crashed, words
	case failed:
		return task.Crashed, s.unexplained(exit, result)
	case empty:
		return task.EmptyAnswer, "agy ended its turn without an answer"
	}
	return task.Completed, ""
}

func (s *stream) unexplained(exit proc.Exit, result wireResult) string {
	switch {
	case s.result == nil:
		return strings.TrimSuffix(fmt.Sprintf("agy ended with %s and gave no result: %s", exit.How, s.lastStderr), ": ")
	case s.misread != nil:
		return "agy's result could not be read: " + s.misread.Error()
	}
	return fmt.Sprintf("agy ended with %s and status %q", exit.How, text.Head(cmp.Or(result.FinishedReason, result.Status), 100))
}

// denied adds to each denial the step that it ended on, which agy leaves out.
func (s *stream) denied(result wireResult) []task.DeniedAction {
	const most = 20
	denied := result.DeniedActions[:min(len(result.DeniedActions), most)]
	// Before 1.1.27 only stderr tells.
	if match := softDenial().FindStringSubmatch(s.complaints.String()); len(denied) == 0 && match != nil {
		denied = []task.DeniedAction{{Action: match[1], DisplayName: match[1]}}
	}
	kinds := map[string]task.StepKind{"command": task.RunStep, "read_file": task.ReadStep, "read_url": task.ReadStep, "write_file": task.WriteStep}
	for i, d := range denied {
		denied[i] = task.DeniedAction{Action: text.Line(d.Action, 100), DisplayName: text.Line(d.DisplayName, 100), Target: s.lastTarget[kinds[d.Action]]}
	}
	return denied
}
