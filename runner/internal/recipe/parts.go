package recipe

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/coppice/coppice/runner/task"
)

// A piece is a file's text or patch. If it is split, each share repeats head and foot.
type piece struct {
	head, body, foot string
	// resume, if set, says where a later share begins.
	resume func(sent string) string
}

// pack fills parts of about room bytes. It splits a piece only if that is larger than a whole part.
func pack(pieces []piece, room int) (parts []string) {
	var part strings.Builder
	for _, p := range pieces {
		for rest, first := p.body, true; first || rest != ""; first = false {
			share := rest
			if len(rest) > room {
				share = cut(rest, room)
				if end := strings.LastIndexByte(share, '\n'); end > room/2 {
					share = share[:end+1]
				}
			}
			if part.Len() > 0 && part.Len()+len(p.head)+len(share) > room {
				parts = append(parts, part.String())
				part.Reset()
			}
			part.WriteString(p.head)
			if !first {
				part.WriteString("(continued from the last part)\n")
			}
			if !first && p.resume != nil {
				part.WriteString(p.resume(p.body[:len(p.body)-len(rest)]))
			}
			part.WriteString(share + p.foot)
			rest = rest[len(share):]
		}
	}
	return append(parts, part.String())
}

// cut returns at most n bytes from the start of s, ending between characters.
func cut(s string, n int) string {
	for n > 0 && n < len(s) && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:min(n, len(s))]
}

// inParts gives the request the first of the prompts, and the job the rest.
func (j *Job) inParts(req *task.Request, parts []string, note string) {
	lead := req.Prompt
	if len(parts) == 1 {
		req.Prompt = join(lead, parts[0])
		return
	}
	for i, part := range parts {
		parts[i] = join(lead, fmt.Sprintf("This is part %d of %d. %s", i+1, len(parts), note), part)
	}
	req.Prompt, j.MoreParts, j.RecipeOutput.Parts = parts[0], parts[1:], len(parts)
}
