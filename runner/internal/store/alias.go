package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/coppice/coppice/runner/internal/state"
)

// An Alias is another key for a task, which finds it without reading every record.
type Alias string

// NameAlias is the key of a task's name, which is per project.
func NameAlias(project, name string) Alias { return Alias("name\x00" + project + "\x00" + name) }

// BranchAlias is the key of the branch that a task works on.
func BranchAlias(project, branch string) Alias {
	return Alias("branch\x00" + project + "\x00" + branch)
}

// ConversationAlias is the key of an agent's conversation.
func ConversationAlias(id string) Alias { return Alias("conversation\x00" + id) }

// HistoryName is the document of a conversation that its back end does not keep.
func HistoryName(id string) string {
	return filepath.Join("conversations", digest(string(ConversationAlias(id))))
}

func (s *Store) aliasFile(a Alias) string { return s.path("aliases", digest(string(a))) }

// SetAlias points a at a task.
func (s *Store) SetAlias(a Alias, id string) error { return replaceFile(s.aliasFile(a), []byte(id)) }

// Aliased returns the id that a points at, or "".
func (s *Store) Aliased(a Alias) (string, error) {
	id, err := os.ReadFile(s.aliasFile(a))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(id), err
}

// deleteAliases leaves a worktree task's conversation pointing at nothing, so that
// it can never be resumed in the user's checkout by mistake.
func (s *Store) deleteAliases(t *state.Task) {
	for _, history := range s.Documents("conversations") { // a task can have had many
		if id, _ := os.ReadFile(s.path("aliases", filepath.Base(history))); string(id) == t.ID {
			_ = s.DeleteDocument(history)
		}
	}
	aliases := []Alias{NameAlias(t.Project(), t.Name)}
	if t.Worktree == nil {
		aliases = append(aliases, ConversationAlias(t.ConversationID))
	} else {
		aliases = append(aliases, BranchAlias(t.Project(), t.Worktree.Branch))
	}
	for _, a := range aliases {
		if id, _ := s.Aliased(a); id == t.ID {
			_ = os.Remove(s.aliasFile(a))
		}
	}
}
