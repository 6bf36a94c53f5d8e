package queue

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
)

// An Entry is one unfinished turn. All of it is in its file's name, so that one listing of the folder
// gives the whole queue.
type Entry struct {
	Place int    `json:"place"`
	Task  string `json:"task"`
	Turn  int    `json:"turn"`
	// Parent is the task whose agent asked for this one, if any.
	Parent  string `json:"parent,omitempty"`
	Backend Limit  `json:"backend,omitzero"`
	Batch   Limit  `json:"batch,omitzero"`
	// After has the entries that must leave first, as a string of 0s and 1s: the first digit is for the
	// place before this one, the second for the place before that, and so on.
	After string `json:"after,omitempty"`
}

// A Limit lets at most Max of the entries that share it run at once. The zero Limit lets all run.
type Limit struct {
	ID  uint32 `json:"id"`
	Max int    `json:"width"`
}

// NewLimit returns the limit of a name, or the zero Limit if most is 0.
func NewLimit(name string, most int) Limit {
	if most == 0 {
		return Limit{}
	}
	return Limit{crc32.ChecksumIEEE([]byte(name)), most}
}

func (e Entry) name() string {
	name := strconv.Itoa(e.Place) + "-" + e.Task + "-" + strconv.Itoa(e.Turn) + "-" + e.Parent
	if e.Backend.Max+e.Batch.Max+len(e.After) > 0 {
		name += fmt.Sprintf("-%x+%d+%x+%d+0%s", e.Backend.ID, e.Backend.Max, e.Batch.ID, e.Batch.Max, e.After)
	}
	return name
}

func parseEntry(name string) (e Entry, ok bool) {
	parts := strings.Split(name, "-")
	if len(parts) < 4 {
		return e, false
	}
	e.Place, _ = strconv.Atoi(parts[0])
	e.Turn, _ = strconv.Atoi(parts[2])
	e.Task, e.Parent = parts[1], parts[3]
	if len(parts) > 4 {
		if limits := strings.Split(parts[4], "+"); len(limits) == 5 {
			e.Backend, e.Batch = parseLimit(limits[0], limits[1]), parseLimit(limits[2], limits[3])
			e.After = strings.TrimPrefix(limits[4], "0")
		}
	}
	return e, e.name() == name
}

func parseLimit(id, most string) (l Limit) {
	number, _ := strconv.ParseUint(id, 16, 32)
	l.ID = uint32(number)
	l.Max, _ = strconv.Atoi(most)
	return l
}

func (e *Entry) setAfter(before []Entry) {
	var after []byte
	for _, earlier := range before {
		back := e.Place - earlier.Place
		after = append(after, strings.Repeat("0", max(0, back-len(after)))...)
		after[back-1] = '1'
	}
	e.After = string(after)
}

// blocked reports whether an entry that must leave first is still in the queue.
func (e Entry) blocked(occupied map[int]bool) bool {
	for i, digit := range e.After {
		if digit == '1' && occupied[e.Place-1-i] {
			return true
		}
	}
	return false
}

// admitted returns the entries that run, and those that may begin: the first ones for which there is room,
// and each admitted task's oldest child. The child borrows the slot of its parent, which may be waiting for
// it; otherwise nested tasks could take every slot and deadlock.
func admitted(entries []Entry, marks map[Entry]string, free int) (result []Entry) {
	running, occupied, canLend := map[Limit]int{}, make(map[int]bool, len(entries)), map[string]bool{}
	take := func(e Entry) {
		free--
		running[e.Backend]++
		running[e.Batch]++
	}
	hasRoom := func(limit Limit) bool { return limit.Max == 0 || running[limit] < limit.Max }
	for _, e := range entries {
		occupied[e.Place] = true
		if marks[e] == runningSuffix {
			take(e)
		}
	}
	for _, e := range entries {
		hasSlot := canLend[e.Parent] || free > 0 && hasRoom(e.Backend) && hasRoom(e.Batch)
		begins := marks[e] == "" && !e.blocked(occupied) && hasSlot
		if begins {
			take(e)
		}
		if begins || marks[e] == runningSuffix {
			result, canLend[e.Task] = append(result, e), true
		}
		canLend[e.Parent] = false
	}
	return result
}
