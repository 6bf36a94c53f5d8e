package transcript

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"time"
	"unicode/utf8"

	"github.com/coppice/coppice/runner/task"
)

const maxTail = 200_000

// A Piece is a run of bytes from a stream file.
type Piece struct {
	Text       string
	Start, End int64
	// Size and Modified are the file's.
	Size     int64
	Modified time.Time
}

// From reads at most limit bytes from offset on. If the file goes on, it stops at the end of a line if it can.
func From(path string, offset int64, limit int) (Piece, error) {
	piece, data, err := read(path, func(size int64) (int64, int64) {
		start := min(offset, size)
		return start, min(start+int64(limit), size)
	})
	if cut := bytes.LastIndexByte(data, '\n'); piece.End < piece.Size && cut >= 0 {
		data = data[:cut+1]
	}
	return piece.withText(data), err
}

// Tail reads the last lines, or as many as fit if lines is 0.
func Tail(path string, lines int) (Piece, error) {
	piece, data, err := read(path, func(size int64) (int64, int64) { return max(0, size-maxTail), size })
	start := 0
	for end := len(data) - 1; lines > 0 && end >= 0; lines-- {
		end = bytes.LastIndexByte(data[:end], '\n')
		start = end + 1
	}
	for start < len(data) && !utf8.RuneStart(data[start]) {
		start++
	}
	piece.Start += int64(start)
	return piece.withText(data[start:]), err
}

// withText sets the piece's text, and leaves an incomplete last character for the next read.
func (p Piece) withText(data []byte) Piece {
	for last := len(data) - 1; last >= max(0, len(data)-utf8.UTFMax); last-- {
		if utf8.RuneStart(data[last]) {
			if !utf8.FullRune(data[last:]) {
				data = data[:last]
			}
			break
		}
	}
	p.Text, p.End = string(data), p.Start+int64(len(data))
	return p
}

func read(path string, span func(size int64) (start, end int64)) (Piece, []byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return Piece{}, nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return Piece{}, nil, err
	}
	piece := Piece{Size: info.Size(), Modified: info.ModTime()}
	piece.Start, piece.End = span(piece.Size)
	data, err := io.ReadAll(io.NewSectionReader(f, piece.Start, piece.End-piece.Start))
	return piece, data, err
}

// A Start is how a turn began.
type Start struct {
	TaskID  string `json:"task_id"`
	Turn    int    `json:"turn"`
	Backend string `json:"backend"`
	Cwd     string `json:"cwd"`
	Prompt  string `json:"prompt"`
	// Comments are the drafts that the prompt sends.
	Comments []task.Comment `json:"comments,omitempty"`
	// Inherited is the history that a fork has from its source.
	Inherited []string `json:"inherited,omitempty"`
}

// Told is all that an agent was told in one turn.
type Told struct {
	Start
	// Messages are those that it took, some of which may be in the prompt.
	Messages  []loggedMessage
	Questions []AnsweredQuestion
}

// An AnsweredQuestion is one that an agent asked.
type AnsweredQuestion struct{ Question, Answer string }

// Starts returns the start of each turn in an events file, as far as it can be read.
func Starts(path string) (starts []Start) {
	for _, told := range readTurns(path) {
		starts = append(starts, told.Start)
	}
	return starts
}

// ByTurn returns what the agent was told in each turn of an events file, by the turn's number.
func ByTurn(path string) map[int]Told {
	byTurn := map[int]Told{}
	for _, told := range readTurns(path) {
		byTurn[told.Turn] = told
	}
	return byTurn
}

func readTurns(path string) (turns []Told) {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	lines := bufio.NewScanner(f)
	lines.Buffer(nil, maxBytes)
	is := func(event string, into any) bool {
		return isEvent(lines.Bytes(), event) && json.Unmarshal(lines.Bytes(), into) == nil
	}
	requests := map[string]task.AgentRequest{}
	for lines.Scan() {
		var start Start
		var message loggedMessage
		var request task.AgentRequest
		var answer loggedAnswer
		switch last := len(turns) - 1; {
		case is("task_start", &start):
			turns = append(turns, Told{Start: start})
		case last < 0:
		case is("message", &message):
			turns[last].Messages = append(turns[last].Messages, message)
		case is("request", &request):
			requests[request.ID] = request
		case is("answer", &answer) && requests[answer.ID].Kind == task.RequestQuestion && answer.Decision == task.Allow:
			turns[last].Questions = append(turns[last].Questions, AnsweredQuestion{requests[answer.ID].Target, answer.Text})
		}
	}
	return turns
}
