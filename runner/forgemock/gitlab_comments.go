package forgemock

import (
	"fmt"
	"net/http"
)

func (g gitlab) listDiscussions(w http.ResponseWriter, r *http.Request, found *request) {
	var discussions []object
	for _, first := range found.comments {
		var notes []object
		for _, c := range found.comments {
			if c.first == first && c.Review != "PENDING" {
				notes = append(notes, gitlabNote(c))
			}
		}
		if notes != nil {
			discussions = append(discussions, object{"id": fmt.Sprintf("%040x", first.id), "notes": notes})
		}
	}
	reply(w, http.StatusOK, page(w, r, discussions))
}

func gitlabNote(c *comment) object {
	note := object{
		"id": c.id, "type": nil, "body": c.Body, "created_at": c.createdAt(), "system": c.Review == "APPROVED",
		"author": object{"id": c.author.id, "username": c.author.name}, "resolvable": false,
	}
	if c.first.Path != "" || c.first.Resolved {
		note["type"], note["resolvable"], note["resolved"] = "DiscussionNote", true, c.first.Resolved
	}
	if c.first.Path != "" {
		note["type"], note["position"] = "DiffNote", gitlabPosition(c.first)
	}
	return note
}

func gitlabPosition(c *comment) object {
	at := func(line int) object {
		if c.OldSide {
			return object{"old_line": orNull(line), "new_line": nil}
		}
		return object{"old_line": nil, "new_line": orNull(line)}
	}
	position := at(max(c.Line, c.EndLine))
	position["head_sha"], position["old_path"], position["new_path"] = c.commit, c.Path, c.Path
	position["position_type"], position["line_range"] = "text", nil
	if c.Line == 0 {
		position["position_type"] = "file"
	}
	if c.EndLine > c.Line {
		position["line_range"] = object{"start": at(c.Line), "end": at(c.EndLine)}
	}
	return position
}

// getMember makes a Developer of each user who can write. Of the others, "stranger" is no member and the rest are
// Reporters.
func (g gitlab) getMember(w http.ResponseWriter, r *http.Request) {
	for _, u := range g.users {
		if u.id != atoi(r.PathValue("id")) || u.name == "stranger" && !u.canWrite {
			continue
		}
		level := 20
		if u.canWrite {
			level = 30
		}
		reply(w, http.StatusOK, object{"id": u.id, "username": u.name, "state": "active", "access_level": level})
		return
	}
	notFound(w, r)
}
