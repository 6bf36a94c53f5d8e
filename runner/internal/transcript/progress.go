package transcript

import (
	"encoding/json"
	"os"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

const keptSteps = 50

// Progress is a summary of a task's latest steps.
type Progress struct {
	Steps []Step `json:"steps"`
	Count int    `json:"count"`
	// Usage is that of the latest step that reported any.
	Usage task.Usage `json:"usage"`
	// Tokens is the total of the turn that the latest step belongs to.
	Tokens int `json:"tokens"`
}

// A Step is a step with its place in the stream file.
type Step struct {
	task.Step
	ID int `json:"id"`
	// Offset is how long the stream was when the step last changed.
	Offset int64 `json:"offset"`
}

// ReadProgress returns the summary at path, which is empty until the first step.
func ReadProgress(path string) (p Progress) {
	if data, err := os.ReadFile(path); err != nil || json.Unmarshal(data, &p) != nil {
		return Progress{}
	}
	return p
}

// Since returns the steps that changed at or after a place in the stream.
func (p Progress) Since(offset int64) []task.Step {
	steps := []task.Step{}
	for _, step := range p.Steps {
		if step.Offset >= offset {
			steps = append(steps, step.Step)
		}
	}
	return steps
}

type progressFile struct {
	path string
	Progress
}

func (p *progressFile) start(e backend.StepStart, offset int64) {
	p.Count++
	p.Steps = append(p.Steps, Step{task.Step{Kind: e.Kind, Label: e.Label, Target: e.Target}, e.ID, offset})
	p.Steps = p.Steps[max(0, len(p.Steps)-keptSteps):]
	p.save()
}

func (p *progressFile) end(e backend.StepEnd, offset int64) {
	if e.Usage.TotalTokens > 0 {
		p.Usage, p.Tokens = e.Usage, p.Tokens+e.Usage.TotalTokens
	}
	for i, step := range slices.Backward(p.Steps) {
		if step.ID == e.ID {
			step.DurSeconds, step.Output, step.Offset = e.Seconds, text.Line(e.Output, 200), offset
			step.TotalTokens, step.ThinkingTokens = e.Usage.TotalTokens, e.Usage.ThinkingTokens
			p.Steps[i] = step
			break
		}
	}
	p.save()
}

// save runs at every step, so it does not sync. It may fail without harm, since the events file has
// the same steps.
func (p *progressFile) save() {
	if os.WriteFile(p.path+".draft", text.JSON(p.Progress), 0o600) == nil {
		_ = os.Rename(p.path+".draft", p.path)
	}
}
