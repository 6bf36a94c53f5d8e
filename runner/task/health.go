package task

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A HealthRequest checks this installation.
type HealthRequest struct {
	Backend string `json:"backend,omitempty" max:"256" short:"Only this one" help:"Check only this back end. Default: the default one and those in the config."`

	// Version is the calling program's, for the result.
	Version string `json:"-"`
}

// Level is how a check went.
type Level string

// The levels. With LevelError, tasks cannot run.
const (
	LevelOK      Level = "ok"
	LevelWarning Level = "warning"
	LevelError   Level = "error"
)

// Health is the state of this installation.
type Health struct {
	// Status is that of the worst check.
	Status        Level           `json:"status"`
	Version       string          `json:"version"`
	Checks        []Check         `json:"checks"`
	Queue         Queue           `json:"queue"`
	DiskFreeBytes uint64          `json:"disk_free_bytes"`
	Backends      []BackendHealth `json:"backends"`
	Counters      []Counters      `json:"counters"`
}

// A Queue counts the unfinished turns of every process.
type Queue struct {
	Running     int `json:"running"`
	Waiting     int `json:"waiting"`
	MaxParallel int `json:"max_parallel"`
}

// A Check is one thing that was looked at. Unless its level is ok, it has a Fix.
type Check struct {
	Name   string `json:"name"`
	Status Level  `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
	// Next is set where the fix is an action. A face writes Fix from it, with Worded.
	Next NextStep `json:"-"`
}

// Worded returns a copy in which each Next has become a Fix, given a face's words for a step.
func (h Health) Worded(word func(NextStep) string) *Health {
	h.Checks = slices.Clone(h.Checks)
	for i, c := range h.Checks {
		if c.Next.Action != "" {
			h.Checks[i].Fix = word(c.Next) + " " + c.Next.Purpose
		}
	}
	return &h
}

// BackendHealth is what an agent says of itself for free.
type BackendHealth struct {
	Backend string `json:"backend"`
	Default bool   `json:"default"`
	Found   bool   `json:"found"`
	Version string `json:"version,omitempty"`
	// SignedIn is nil where only a task would tell.
	SignedIn *bool  `json:"signed_in,omitempty"`
	Quota    string `json:"quota,omitempty"`
	// Credential names what would pay: a variable or a sign-in, never a value.
	Credential string `json:"credential,omitempty"`
}

// Counters add up one back end's tasks that have not expired.
type Counters struct {
	Backend string         `json:"backend"`
	Tasks   map[Status]int `json:"tasks"`
	// Turns counts those that have ended, which took Seconds in all.
	Turns   int     `json:"turns"`
	Seconds float64 `json:"seconds"`
	Usage   Usage   `json:"usage"`
	// Merges counts landings by strategy, and Undos those taken back.
	Merges map[Strategy]int `json:"merges"`
	Undos  int              `json:"undos"`
}

// Metrics are all back ends' counters.
type Metrics struct {
	Counters []Counters `json:"counters"`
}

var gauges = []struct{ name, help string }{
	{"tasks", "Tasks by their latest turn's status."},
	{"turns", "Turns that have ended."},
	{"turn_duration_seconds", "The time that those turns took in all."},
	{"tokens", "Tokens that those turns used."},
	{"cost_usd", "Their cost, where the agent gives it."},
	{"merges", "Landings by strategy."},
	{"undos", "Landings that were taken back."},
}

// Prometheus returns the text format. All are gauges, since tasks expire.
func (m Metrics) Prometheus() (text string) {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	samples := map[string]string{}
	for _, c := range m.Counters {
		add := func(gauge, label string, value float64) {
			samples[gauge] += fmt.Sprintf("coppice_%s{backend=\"%s\"%s} %s\n",
				gauge, escape.Replace(c.Backend), label, strconv.FormatFloat(value, 'f', -1, 64))
		}
		for _, status := range []Status{Queued, Running, Success, Error, Timeout, QuotaError} {
			add("tasks", `,status="`+string(status)+`"`, float64(c.Tasks[status]))
		}
		add("turns", "", float64(c.Turns))
		add("turn_duration_seconds", "", c.Seconds)
		add("tokens", `,kind="input"`, float64(c.Usage.InputTokens))
		add("tokens", `,kind="output"`, float64(c.Usage.OutputTokens))
		add("tokens", `,kind="thinking"`, float64(c.Usage.ThinkingTokens))
		add("tokens", `,kind="cache_read"`, float64(c.Usage.CacheReadTokens))
		add("cost_usd", "", c.Usage.CostUSD)
		for _, strategy := range []Strategy{StrategySquash, StrategyMerge, StrategyApply, StrategyBranch} {
			add("merges", `,strategy="`+string(strategy)+`"`, float64(c.Merges[strategy]))
		}
		add("undos", "", float64(c.Undos))
	}
	for _, g := range gauges {
		text += fmt.Sprintf("# HELP coppice_%s %s\n# TYPE coppice_%[1]s gauge\n%[3]s", g.name, g.help, samples[g.name])
	}
	return text
}
