package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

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

// ConversationDocument names the document of a conversation that its back end does not keep.
func ConversationDocument(id string) string {
	return filepath.Join("conversations", digest(string(ConversationAlias(id))))
}

func (s *Store) aliasFile(a Alias) string { return s.path("aliases", digest(string(a))) }

// SetAlias points a at a task.
func (s *Store) SetAlias(a Alias, id string) error {
	_ = os.Mkdir(s.path("aliases"), 0o700) // it may have been deleted since Init
	return replaceFile(s.aliasFile(a), []byte(id))
}

// Aliased returns the id that a points at, or "". If aliases were lost, it finds them from the records.
func (s *Store) Aliased(a Alias) (string, error) {
	if id := s.readAlias(a); id != "" || missing(s.aliasFile(a)) && !missing(s.aliasesMark()) {
		return id, nil
	}
	all, err := s.aliasesOfRecords()
	if err != nil {
		return "", err
	}
	_ = s.addAliases(all) // the answer holds even if they cannot be saved
	return all[a], nil
}

func (s *Store) readAlias(a Alias) string {
	if id, _ := os.ReadFile(s.aliasFile(a)); IsID(string(id)) {
		return string(id)
	}
	return ""
}

// aliasesMark is a file that says that the folder has every task's aliases. It is lost when they are.
func (s *Store) aliasesMark() string { return s.path("aliases", "complete") }

// MendAliases adds the aliases that the records have and the folder lacks.
func (s *Store) MendAliases() error {
	all, err := s.aliasesOfRecords()
	if err != nil {
		return err
	}
	return s.addAliases(all)
}

// aliasesOfRecords gives a name or a branch to the newest task that has it, and a conversation to the
// task that had its latest turn. Records that cannot be read are passed over.
func (s *Store) aliasesOfRecords() (map[Alias]string, error) {
	ids, err := s.IDs()
	owners, since := map[Alias]string{}, map[Alias]time.Time{}
	for _, id := range ids {
		t, err := s.Get(id)
		if err != nil {
			continue
		}
		claim := func(key string, a Alias, at time.Time) {
			if key != "" && !at.Before(since[a]) {
				owners[a], since[a] = id, at
			}
		}
		claim(t.Name, NameAlias(t.Project(), t.Name), t.Created)
		claim(t.ConversationID, ConversationAlias(t.ConversationID), t.Turn().Submitted)
		if w := t.Worktree; w != nil {
			claim(w.Branch, BranchAlias(t.Project(), w.Branch), t.Created)
		}
	}
	return owners, err
}

// addAliases replaces no alias that can be read, so it needs no lock against SetAlias.
func (s *Store) addAliases(all map[Alias]string) error {
	if missing(s.path("records")) {
		return nil
	}
	if err := os.Mkdir(s.path("aliases"), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	for a, id := range all {
		if !missing(s.aliasFile(a)) && s.readAlias(a) == "" {
			_ = os.Remove(s.aliasFile(a))
		}
		if err := createFile(s.aliasFile(a), []byte(id)); err != nil {
			return err
		}
	}
	return createFile(s.aliasesMark(), nil)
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
		if s.readAlias(a) == t.ID {
			_ = os.Remove(s.aliasFile(a))
		}
	}
}
