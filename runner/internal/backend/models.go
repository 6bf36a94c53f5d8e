package backend

import (
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/runner/text"
)

// A Model is one entry of an agent's listing.
type Model struct {
	ID, Label string
	Efforts   []string
}

var tierSuffix = text.Pattern(`(?i)(?:-| \()(low|medium|high|xhigh|max)\)?$`)

// SplitTier cuts the effort off an id or a label that ends in one.
func SplitTier(model string) (family, tier string) {
	match := tierSuffix().FindStringSubmatch(model)
	if match == nil {
		return model, ""
	}
	return strings.TrimSuffix(model, match[0]), strings.ToLower(match[1])
}

// Listing prints models as agy does: an id, a tab and a label on each line.
func Listing(models []Model) string {
	var lines []string
	for _, m := range models {
		lines = append(lines, strings.TrimSpace(m.ID+"\t"+m.Label))
	}
	return strings.Join(lines, "\n")
}

// Families groups the models that differ only in their tier.
func Families(models []Model) []task.Family {
	families := []task.Family{}
	for _, m := range models {
		name, label := m.ID, m.Label
		if family, tier := SplitTier(m.ID); tier != "" && m.Efforts == nil {
			name, m.Efforts = family, []string{tier}
			label, _ = SplitTier(label)
		}
		i := slices.IndexFunc(families, func(f task.Family) bool { return f.Family == name })
		if i < 0 {
			i, families = len(families), append(families, task.Family{Family: name, Label: label, Efforts: []string{}})
		}
		families[i].ModelIDs = append(families[i].ModelIDs, m.ID)
		families[i].Efforts = append(families[i].Efforts, m.Efforts...)
	}
	return families
}
