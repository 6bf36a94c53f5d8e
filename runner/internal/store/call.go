package store

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/coppice/coppice/runner/internal/state"
	"github.com/coppice/coppice/runner/task"
	"github.com/coppice/coppice/worktree/mkdir"
)

const (
	// callMemory is how long a call can be repeated after its connection was last known to be up.
	callMemory = time.Hour
	// dropDelay is how long a call waits to see whether the connection of an identical one has dropped.
	dropDelay = 2 * time.Second
)

// A Started names the turn that a call started, or the first turn of its batch.
type Started struct {
	TaskID string `json:"task_id"`
	Turn   int    `json:"turn"`
	// Submitted tells the turn from another that took its number, if it was never admitted.
	Submitted int64  `json:"submitted"`
	BatchID   string `json:"batch_id,omitempty"`
}

// In reports whether a task has the turn.
func (s Started) In(t *state.Task) bool {
	return s.Turn >= 1 && s.Turn <= len(t.Turns) && t.Turns[s.Turn-1].Submitted.UnixNano() == s.Submitted
}

// A CallNote says what a call has done. Started and Sending are written before they come true.
type CallNote struct {
	Version int                  `json:"version"`
	Dropped bool                 `json:"dropped,omitempty"`
	Started Started              `json:"started,omitzero"`
	Sending bool                 `json:"sending,omitempty"`
	Receipt *task.MessageReceipt `json:"receipt,omitempty"`
}

// A Call is one whose client has had no reply. It is a document, locked by the process that serves it. The lock
// ends when the connection drops or the process dies, and then an identical call can take it over.
//
// The zero Call stores nothing.
type Call struct {
	store      *Store
	name       string
	connection context.Context

	mu   sync.Mutex
	note CallNote
	// lock is nil once the call has been given up.
	lock     *flock.Flock
	unlocked chan struct{}
}

// OpenCall takes over a dropped call with the same key, or else makes a new one. With started, it takes
// only a call that started that. connection ends when the client's does.
func (s *Store) OpenCall(connection context.Context, key string, started Started) (*Call, error) {
	if err := s.Init(); err != nil {
		return nil, err
	}
	if err := mkdir.All(s.path("calls"), 0o700); err != nil {
		return nil, err
	}
	s.expireCalls()
	c := &Call{store: s, connection: connection, unlocked: make(chan struct{})}
	prefix := filepath.Join("calls", digest(key))
	if err := c.takeOverAny(prefix, started); err != nil {
		return nil, err
	}
	if c.lock == nil {
		c.name, c.note = prefix+"-"+rand.Text(), CallNote{Version: Version, Started: started}
		c.lock = flock.New(s.path(c.name + ".lock"))
		if err := c.lock.Lock(); err != nil {
			return nil, err
		}
	}
	if err := c.Update(func(n *CallNote) { n.Dropped = false }); err != nil {
		c.Close()
		return nil, err
	}
	go c.followConnection()
	return c, nil
}

// takeOverAny waits briefly for calls that seem connected, and as long as it takes for one that has dropped
// and is still starting its task.
func (c *Call) takeOverAny(prefix string, started Started) error {
	for began := time.Now(); ; {
		waits := false
		for _, name := range c.store.Documents("calls") {
			var note CallNote
			if !strings.HasPrefix(name, prefix) || c.store.ReadDocument(name, &note) != nil ||
				started != (Started{}) && note.Started != started {
				continue
			}
			if err := c.takeOver(name); err != nil || c.lock != nil {
				return err
			}
			waits = waits || note.Dropped || time.Since(began) < dropDelay
		}
		if !waits {
			return nil
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// takeOver does nothing if the call is locked, or has been answered.
func (c *Call) takeOver(name string) error {
	lock := flock.New(c.store.path(name + ".lock"))
	if locked, err := lock.TryLock(); !locked {
		return err
	}
	err := c.store.ReadDocument(name, &c.note)
	if err == nil {
		c.name, c.lock = name, lock
		return nil
	}
	_ = lock.Close()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// followConnection keeps the document from expiring until the connection drops.
func (c *Call) followConnection() {
	for {
		select {
		case <-c.unlocked:
			return
		case <-c.connection.Done():
			_ = c.Update(func(n *CallNote) { n.Dropped = true })
			return
		case <-time.After(time.Minute):
			_ = os.Chtimes(c.store.path(c.name+".json"), time.Now(), time.Now())
		}
	}
}

// Note returns what the call has done, perhaps over an earlier connection.
func (c *Call) Note() CallNote {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.note
}

// Update changes the note. A call that has dropped is given up as soon as the note says what it did.
func (c *Call) Update(change func(*CallNote)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.note)
	if c.lock == nil {
		return nil
	}
	if err := c.store.WriteDocument(c.name, c.note); err != nil {
		return err
	}
	if c.note.Dropped && c.note.hasEffect() {
		c.unlock()
	}
	return nil
}

func (n CallNote) hasEffect() bool { return n.Started != Started{} || n.Receipt != nil }

func (c *Call) unlock() {
	if c.lock != nil {
		_ = c.lock.Close()
		c.lock = nil
		close(c.unlocked)
	}
}

// Close forgets the call, unless it did something that its client has not heard of.
func (c *Call) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lock != nil && (c.connection.Err() == nil || !c.note.hasEffect()) {
		c.delete()
	}
	c.unlock()
}

// Forget makes the next identical call a new one.
func (c *Call) Forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.store != nil {
		c.delete()
	}
	c.unlock()
}

func (c *Call) delete() {
	_ = c.store.DeleteDocument(c.name)
	_ = os.Remove(c.store.path(c.name + ".lock"))
}

// expireCalls deletes the calls that nobody repeated in time.
func (s *Store) expireCalls() {
	entries, _ := os.ReadDir(s.path("calls"))
	for _, entry := range entries {
		path := s.path("calls", entry.Name())
		if call, isLock := strings.CutSuffix(path, ".lock"); isLock && !missing(call+".json") {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > callMemory {
			_ = os.Remove(path)
		}
	}
}
