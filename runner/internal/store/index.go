package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The index and the aliases let a call find tasks without reading every record.

// A Listed is a task's latest line in the index.
type Listed struct {
	ID string
	// Order rises with each submission.
	Order   int64
	project string
}

// Index notes that a task was given a turn. The caller holds the admission lock.
func (s *Store) Index(r *Record) error {
	return appendLine(s.path("index"), Listed{r.ID, time.Now().UnixNano(), digest(r.Project())}.line())
}

func (l Listed) line() []byte { return fmt.Appendf(nil, "%d %s %s", l.Order, l.ID, l.project) }

// Newest yields the tasks of the given projects, or of all, by their latest turn.
// A task that it yields may have been deleted since.
func (s *Store) Newest(projects ...string) (iter.Seq[Listed], error) {
	data, err := os.ReadFile(s.path("index"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var wanted []string
	for _, project := range projects {
		wanted = append(wanted, digest(project))
	}
	return func(yield func(Listed) bool) {
		seen := map[string]bool{}
		for rest := data; len(rest) > 0; {
			start := bytes.LastIndexByte(rest, '\n')
			fields := strings.Fields(string(rest[start+1:]))
			rest = rest[:max(start, 0)]
			if len(fields) != 3 || seen[fields[1]] || len(wanted) > 0 && !slices.Contains(wanted, fields[2]) {
				continue
			}
			seen[fields[1]] = true
			order, _ := strconv.ParseInt(fields[0], 10, 64)
			if !yield(Listed{fields[1], order, fields[2]}) {
				return
			}
		}
	}, nil
}

// CompactIndex drops the lines of deleted tasks. The caller holds the admission lock.
func (s *Store) CompactIndex() error {
	all, err := s.Newest()
	if err != nil {
		return err
	}
	var lines [][]byte
	for listed := range all {
		if _, err := s.LastSaved(listed.ID); !errors.Is(err, fs.ErrNotExist) {
			lines = append(lines, listed.line())
		}
	}
	slices.Reverse(lines)
	return replaceFile(s.path("index"), bytes.Join(lines, []byte("\n")))
}

// An Alias is another key for a task.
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

// dropAliases leaves a worktree task's conversation pointing at nothing, so that
// it can never be resumed in the user's checkout by mistake.
func (s *Store) dropAliases(r *Record) {
	for _, history := range s.Documents("conversations") { // a task can have had many
		if id, _ := os.ReadFile(s.path("aliases", filepath.Base(history))); string(id) == r.ID {
			_ = s.Drop(history)
		}
	}
	aliases := []Alias{NameAlias(r.Project(), r.Name)}
	if r.Worktree == nil {
		aliases = append(aliases, ConversationAlias(r.ConversationID))
	} else {
		aliases = append(aliases, BranchAlias(r.Project(), r.Worktree.Branch))
	}
	for _, a := range aliases {
		if id, _ := s.Aliased(a); id == r.ID {
			_ = os.Remove(s.aliasFile(a))
		}
	}
}
