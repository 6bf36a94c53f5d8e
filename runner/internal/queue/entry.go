package queue

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
)

// An Entry is one unfinished turn. All of it is in its file's name, so that one listing
// of the folder gives the whole line.
type Entry struct {
	Place int    `json:"place"`
	Task  string `json:"task"`
	Turn  int    `json:"turn"`
	// Parent is the task whose agent asked for this one, if any.
	Parent  string `json:"parent,omitempty"`
	Backend Lane   `json:"backend,omitzero"`
	Batch   Lane   `json:"batch,omitzero"`
	// After has a 1 for each entry that must leave first, counting back from this one.
	After string `json:"after,omitempty"`
}

// A Lane is a set of entries of which at most Width run at once. The zero Lane has no limit.
type Lane struct {
	ID    uint32 `json:"id"`
	Width int    `json:"width"`
}

// NewLane returns the lane of a name.
func NewLane(name string, width int) Lane {
	if width == 0 {
		return Lane{}
	}
	return Lane{crc32.ChecksumIEEE([]byte(name)), width}
}

const limitsFormat = "%x+%d+%x+%d+0%s"

func (e Entry) name() string {
	name := fmt.Sprintf("%d-%s-%d-%s", e.Place, e.Task, e.Turn, e.Parent)
	if e.Backend.Width+e.Batch.Width+len(e.After) > 0 {
		name += "-" + fmt.Sprintf(limitsFormat, e.Backend.ID, e.Backend.Width, e.Batch.ID, e.Batch.Width, e.After)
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
		_, _ = fmt.Sscanf(parts[4], limitsFormat, &e.Backend.ID, &e.Backend.Width, &e.Batch.ID, &e.Batch.Width, &e.After)
	}
	return e, e.name() == name
}

func (e *Entry) follow(before []Entry) {
	var after []byte
	for _, earlier := range before {
		back := e.Place - earlier.Place
		after = append(after, strings.Repeat("0", max(0, back-len(after)))...)
		after[back-1] = '1'
	}
	e.After = string(after)
}

func (e Entry) waits(taken map[int]bool) bool {
	for i, mark := range e.After {
		if mark == '1' && taken[e.Place-1-i] {
			return true
		}
	}
	return false
}

// admitted returns the running entries, the first of the rest for which there is room,
// and each task's oldest child. The child borrows the slot of its parent, which may be
// waiting for it; without that, nested tasks could fill the line and deadlock.
func admitted(line []Entry, marks map[Entry]string, parallel int) (may []Entry) {
	abreast, taken, lends := map[Lane]int{}, map[int]bool{}, map[string]bool{}
	take := func(e Entry) {
		parallel--
		abreast[e.Backend]++
		abreast[e.Batch]++
	}
	room := func(lane Lane) bool { return lane.Width == 0 || abreast[lane] < lane.Width }
	for _, e := range line {
		taken[e.Place] = true
		if marks[e] == runningSuffix {
			take(e)
		}
	}
	for _, e := range line {
		begins := marks[e] == "" && !e.waits(taken) && (lends[e.Parent] || parallel > 0 && room(e.Backend) && room(e.Batch))
		if begins {
			take(e)
		}
		if begins || marks[e] == runningSuffix {
			may, lends[e.Task] = append(may, e), true
		}
		lends[e.Parent] = false
	}
	return may
}
