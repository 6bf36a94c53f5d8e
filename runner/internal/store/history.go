package store

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/internal/transcript"
)

// History returns what was asked and answered in each turn that leads to the end of one, for an agent that starts a
// new conversation. A fork's begins with that of its source. The worktree is named as it is now.
func (s *Store) History(t *state.Task, number int) (history []string) {
	asked := transcript.ByTurn(t.TranscriptFile)
	for _, inherited := range asked[1].Inherited {
		history = append(history, movedHere(t, inherited, asked[1].Cwd))
	}
	numbers := slices.DeleteFunc(t.HistoryTo(number), func(n int) bool {
		return len(t.Turns[n-1].Messages) > 0 && len(asked[n].Messages) == 0 // they were never delivered
	})
	for i, n := range numbers {
		turn, ask := t.Turns[n-1], asked[n]
		if ask.Prompt == "" { // the transcript has been deleted
			continue
		}
		var answer string
		if turn.Result != nil && turn.Result.Answer != nil {
			answer = turn.Result.Response
		}
		// A prompt that the agent never took went again in the next turn.
		if answer == "" && i+1 < len(numbers) && (!turn.Ran() || t.Turns[numbers[i+1]-1].FollowsOn) &&
			strings.HasPrefix(asked[numbers[i+1]].Prompt, ask.Prompt) {
			continue
		}
		history = append(history, movedHere(t, exchange(ask, turn, answer), ask.Cwd))
	}
	return history
}

func exchange(ask transcript.Told, turn *state.Turn, answer string) string {
	parts := []string{ask.Prompt}
	for _, m := range ask.Messages {
		if !slices.Contains(turn.Messages, m.ID) {
			parts = append(parts, "The user added during the work:\n"+m.Text)
		}
	}
	for _, q := range ask.Questions {
		parts = append(parts, "The user was asked:\n"+q.Question+"\nThey answered:\n"+q.Answer)
	}
	if answer != "" {
		parts = append(parts, "The answer to it:\n"+answer)
	}
	return strings.Join(parts, "\n\n")
}

// Prompt returns the whole prompt of a turn, with the worktree named as it is now; or "" if the transcript lacks it.
func (s *Store) Prompt(t *state.Task, number int) string {
	ask := transcript.ByTurn(t.TranscriptFile)[number]
	return movedHere(t, ask.Prompt, ask.Cwd)
}

// movedHere renames the worktree in words from a turn that ran in cwd.
func movedHere(t *state.Task, words, cwd string) string {
	if root := strings.TrimSuffix(cwd, filepath.FromSlash("/"+t.Subdir)); t.Worktree != nil && root != "" {
		return strings.ReplaceAll(words, root, t.Worktree.Path)
	}
	return words
}
