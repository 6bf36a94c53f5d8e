package agy

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/coppice/coppice/runner/internal/backend"
	"github.com/coppice/coppice/runner/text"
)

func (a agy) Inspect(ctx context.Context) backend.Inspection {
	found := a.Program.Inspect(ctx)
	if found.Problem != nil {
		return found
	}
	if _, found.Problem = a.probe(ctx); found.Problem != nil {
		return found
	}
	if _, found.Problem = readSettings(a.Program); found.Problem != nil {
		return found
	}
	_, err := a.Models(ctx, os.TempDir())
	found = found.WithListing(err)
	found.Credential = Credential(a.Program)
	if err == nil && hasFreeUsage(found.Version) {
		found.Quota = a.quota(ctx)
	}
	return found
}

var versionNumber = text.Pattern(`\d+\.\d+\.\d+`)

// hasFreeUsage is false before 1.1.11, where /usage would be sent to the model as a prompt.
func hasFreeUsage(version string) bool {
	v := make([]int, 3)
	_, _ = fmt.Sscanf(versionNumber().FindString(version), "%d.%d.%d", &v[0], &v[1], &v[2])
	return slices.Compare(v, []int{1, 1, 11}) >= 0
}

// quota describes the allowance that is nearest to running out.
func (a agy) quota(ctx context.Context) string {
	var reply struct {
		Command struct {
			Data struct {
				Groups []struct {
					Buckets []struct {
						Window string  `json:"window"`
						Left   float64 `json:"remaining_fraction"`
						Resets string  `json:"reset_time"`
					} `json:"buckets"`
				} `json:"groups"`
			} `json:"data"`
		} `json:"command"`
	}
	out, _ := a.Ask(ctx, os.TempDir(), "", "-p", "/usage", "--output-format", "json")
	_ = json.Unmarshal([]byte(out), &reply)
	least, words := 2.0, ""
	for _, group := range reply.Command.Data.Groups {
		for _, b := range group.Buckets {
			if b.Left < least {
				least, words = b.Left, fmt.Sprintf("%.0f%% of the %s quota left until %s", 100*b.Left, b.Window, b.Resets)
			}
		}
	}
	return text.Line(words, 100)
}
