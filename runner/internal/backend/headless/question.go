package headless

import "github.com/coppice/coppice/runner/internal/backend"

// A Question is one that an agent puts to the user, under the names that the agents use.
type Question struct {
	ID      string `json:"id"`
	Text    string `json:"question"`
	Options []struct {
		Label string `json:"label"`
	} `json:"options"`
}

// Askings returns questions as Turn.Ask takes them.
func Askings(questions []Question) (all []backend.Asking) {
	for _, question := range questions {
		asking := backend.Asking{Question: question.Text}
		for _, option := range question.Options {
			asking.Choices = append(asking.Choices, option.Label)
		}
		all = append(all, asking)
	}
	return all
}
