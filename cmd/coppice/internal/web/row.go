package web

import (
	"fmt"
	"strings"

	"github.com/coppice/coppice/cmd/coppice/internal/words"
	"github.com/coppice/coppice/runner/task"
)

// A state is where a task stands, as its label shows it.
type state struct {
	Words string
	Tone  words.Tone
}

func stateOf(t task.Summary) state {
	said, tone := words.State(t)
	if job := words.Job(t.Job); job != "" {
		said, tone = job, words.Waiting
	}
	return state{strings.ReplaceAll(said, "_", " "), tone}
}

// costOf is "" where no agent has given a cost, and ends in a plus where only some have.
func costOf(total task.Total) string {
	switch cost := total.Usage.CostUSD; {
	case cost == 0:
		return ""
	case total.CostUnknownTurns > 0:
		return fmt.Sprintf("$%.2f+", cost)
	case cost < 0.005:
		return "<$0.01"
	default:
		return fmt.Sprintf("$%.2f", cost)
	}
}

// A row is a task in a list.
type row struct {
	task.Overview
	// ID is the element's. It has the task's group, so that the page does not follow a row which moves to another.
	ID string
	// Path is that of the page which the task most needs.
	Path string
	// Collisions leaves out other attempts at the same task.
	Collisions []task.Clash
	// After names the tasks that it depends on.
	After []string
}

// A directory has a fleet's tasks by their ids.
type directory map[string]*task.Overview

func directoryOf(fleet *task.Fleet) directory {
	d := make(directory, len(fleet.Tasks))
	for i := range fleet.Tasks {
		d[fleet.Tasks[i].TaskID] = &fleet.Tasks[i]
	}
	return d
}

func (d directory) name(id string) string {
	if t := d[id]; t != nil {
		return nameOf(t.Summary)
	}
	return id
}

func (d directory) row(t task.Overview) row {
	r := row{Overview: t, ID: fmt.Sprint(t.TaskID, "-", t.Need()), Path: pathOf(t.TaskID)}
	if t.Need() == task.NeedsReview {
		r.Path += "/review"
	}
	if t.Forecast != nil {
		r.Collisions = d.collisions(t, t.Forecast.ConflictsWith)
	}
	for _, id := range t.DependsOn {
		r.After = append(r.After, d.name(id))
	}
	return r
}

// collisions names each other task, and leaves out those that cannot land with this one.
func (d directory) collisions(t task.Overview, clashes []task.Clash) (named []task.Clash) {
	for _, clash := range clashes {
		if other := d[clash.TaskID]; other != nil && t.MayCollide(*other) {
			clash.Name = d.name(clash.TaskID)
			named = append(named, clash)
		}
	}
	return named
}
