package opencode

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/task"
)

// A spending is what one reply of the model cost.
type spending struct {
	Cost   float64 `json:"cost"`
	Tokens struct {
		Input     int `json:"input"`
		Output    int `json:"output"`
		Reasoning int `json:"reasoning"`
		Cache     struct {
			Read  int `json:"read"`
			Write int `json:"write"`
		} `json:"cache"`
	} `json:"tokens"`
}

func (s spending) usage() task.Usage {
	t := s.Tokens
	input, output := t.Input+t.Cache.Read+t.Cache.Write, t.Output+t.Reasoning
	return task.Usage{
		InputTokens: input, OutputTokens: output, ThinkingTokens: t.Reasoning, CacheReadTokens: t.Cache.Read,
		TotalTokens: input + output, CostUSD: s.Cost,
	}
}

// UsageSince reads what a conversation has spent from OpenCode's own records. As an ACP agent it tells only
// the last reply's tokens, and the cost of the whole conversation.
func UsageSince(ctx context.Context, p backend.Program, dir, conversation string, since time.Time) (task.Usage, error) {
	p.Env = slices.Concat(p.Env, []string{"OPENCODE_PURE=1"})
	query := fmt.Sprintf("select json_object('cost', data->'cost', 'tokens', data->'tokens') as spent "+
		"from message where session_id = '%s' and time_created >= %d",
		strings.ReplaceAll(conversation, "'", "''"), since.UnixMilli())
	var total task.Usage
	out, err := p.Ask(ctx, dir, "", "db", "--format=tsv", query)
	if err != nil {
		return total, err
	}
	for _, row := range strings.Split(out, "\n")[1:] {
		var s spending
		if err := json.Unmarshal([]byte(row), &s); err != nil {
			return total, fmt.Errorf("read the records of %s: %w", p.Name, err)
		}
		total.Add(s.usage())
	}
	total.CostUSD = math.Round(total.CostUSD*1e6) / 1e6
	return total, nil
}
