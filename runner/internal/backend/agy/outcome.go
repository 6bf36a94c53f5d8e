package agy

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/internal/proc"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// These are matched against agy's errors only, never against what the model said.
var (
	errorLine  = text.Pattern(`^([Ee]rror: |AGY_ERROR: |\[agy\] print timeout|jetski: no output produced)`)
	timedOut   = text.Pattern(`\[agy\] print timeout`)
	softDenial = text.Pattern(`jetski: no output produced.*required the "(\w+)" permission`)
)

const signInAdvice = "Run agy in a terminal to sign in, then try again"

// outcome judges the turn. Exit 0 with SUCCESS is not enough: agy reports that
// for a denial and for a time-out too.
func (s *stream) outcome(exit proc.Exit) backend.Outcome {
	result := *cmp.Or(s.result, &wireResult{})
	s.addSoftDenials(result)
	o := backend.Outcome{
		ExitCode: exit.Code, Answer: s.answer.String(), Usage: s.usage, Turns: result.NumTurns, Denied: s.denied,
	}
	if !s.spoke {
		o.Answer = result.Response
	}
	// The result's usage covers the whole conversation, so it is right only for a first turn.
	if o.Usage == (task.Usage{}) && s.request.ConversationID == "" {
		o.Usage = withCached(result.Usage)
	}
	if string(result.StructuredOutput) != "null" {
		o.StructuredOutput = result.StructuredOutput
	}
	if o.Reason, o.Error = s.judge(exit, result, o); o.Reason == task.Denied {
		o.StopAt("agy", *cmp.Or(s.stoppedAt, &s.denied[len(s.denied)-1]))
	}
	if o.Reason == task.Quota {
		o.ResetsAt = backend.ResetIn(o.Error+"\n"+s.errorLines.String(), time.Now())
	}
	return o
}

// failure returns what agy said went wrong, and its class.
func (s *stream) failure(result wireResult) (words string, cause task.Reason) {
	errorLines := strings.TrimSpace(s.errorLines.String())
	if s.result == nil && !s.began {
		errorLines = cmp.Or(errorLines, s.lastStderr) // a missing key gets a line with no prefix
	}
	words = text.Head(cmp.Or(result.Error, errorLines), 4000)
	if s.apiError != nil {
		return words, s.apiError.reason(result.Error)
	}
	return words, backend.Diagnose(result.Error + "\n" + errorLines)
}

func (s *stream) judge(exit proc.Exit, result wireResult, o backend.Outcome) (task.Reason, string) {
	words, cause := s.failure(result)
	empty := strings.TrimSpace(o.Answer) == "" && o.StructuredOutput == nil
	failed := !exit.OK() || result.Status != "SUCCESS" || result.FinishedReason != "" ||
		s.misread != nil || s.apiError != nil
	switch {
	case s.lost:
		return task.ConversationLost, backend.DescribeLoss("agy", s.request.ConversationID)
	case result.FinishedReason == "print_timeout", timedOut().MatchString(s.errorLines.String()):
		return task.WallTimeout, "agy reached its print timeout before the turn was done"
	case (failed || empty) && cause == task.Auth:
		return cause, words + ". " + signInAdvice
	case (failed || empty) && cause == task.Quota, failed && cause == task.Unreachable:
		return cause, words
	case s.stoppedAt != nil, len(o.Denied) > 0 && empty && !failed:
		return task.Denied, ""
	case failed:
		return task.Crashed, cmp.Or(words, s.unexplained(exit, result))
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
	return fmt.Sprintf("agy ended with %s and status %q",
		exit.How, text.Head(cmp.Or(result.FinishedReason, result.Status), 100))
}

// addSoftDenials records the denials that ended the turn. The result lists them without their targets,
// so each is matched to the last step of its kind.
func (s *stream) addSoftDenials(result wireResult) {
	defer s.releaseSilent()
	listed := result.DeniedActions
	// Before 1.1.27 they are only on stderr.
	if match := softDenial().FindStringSubmatch(s.errorLines.String()); len(listed) == 0 && match != nil {
		listed = []task.DeniedAction{{Action: match[1]}}
	}
	kinds := map[string]task.StepKind{
		backend.CommandAction: task.RunStep, "unsandboxed": task.RunStep, backend.ReadAction: task.ReadStep,
		"read_url": task.ReadStep, backend.WriteAction: task.WriteStep,
	}
	for _, l := range listed {
		step := s.last[kinds[l.Action]]
		d := s.request.Denial(step, task.ByApproval)
		d.Action, d.DisplayName = text.Line(l.Action, 100), text.Line(cmp.Or(l.DisplayName, l.Action), 100)
		s.denied, s.stoppedAt = backend.AddDenials(s.denied, d), &d
		if s.silent != nil && s.silent.ID == step.ID {
			s.silent.Failed, s.silent.Refused, s.silent.Output = true, true, "not allowed"
		}
	}
}
