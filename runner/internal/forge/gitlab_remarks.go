package forge

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"
)

// developerAccess is the lowest of GitLab's access levels that may push.
const developerAccess = 30

type gitlabNote struct {
	ID     int64  `json:"id"`
	Body   string `json:"body"`
	Author struct {
		ID       int64  `json:"id"`
		Username string `json:"username"`
	} `json:"author"`
	CreatedAt time.Time       `json:"created_at"`
	System    bool            `json:"system"`
	Resolved  bool            `json:"resolved"`
	Position  *gitlabPosition `json:"position"`
}

// gitlabLine is one line of a diff. An added line has no old number, and a removed one no new number.
type gitlabLine struct {
	Old int `json:"old_line"`
	New int `json:"new_line"`
}

func (l gitlabLine) on(oldSide bool) int {
	if oldSide {
		return l.Old
	}
	return l.New
}

type gitlabPosition struct {
	gitlabLine
	HeadSHA string `json:"head_sha"`
	OldPath string `json:"old_path"`
	NewPath string `json:"new_path"`
	Range   struct {
		Start gitlabLine `json:"start"`
		End   gitlabLine `json:"end"`
	} `json:"line_range"`
}

func (n gitlabNote) remark() postedRemark {
	r := postedRemark{
		Remark: Remark{ID: fmt.Sprintf("note-%d", n.ID), Author: n.Author.Username, Body: n.Body},
		at:     n.CreatedAt, account: strconv.FormatInt(n.Author.ID, 10),
	}
	p := n.Position
	if p == nil {
		return r
	}
	r.Path, r.Commit, r.OldSide = cmp.Or(p.NewPath, p.OldPath), p.HeadSHA, p.New == 0 && p.Old > 0
	if r.OldSide {
		r.Path = cmp.Or(p.OldPath, p.NewPath)
	}
	r.Line, r.EndLine = p.on(r.OldSide), p.on(r.OldSide)
	// GitLab moves a position to later commits. The range may stay behind, so only its length is used.
	if start, end := p.Range.Start.on(r.OldSide), p.Range.End.on(r.OldSide); r.Line > 0 && start > 0 && end > start {
		r.Line = max(1, r.EndLine-(end-start))
	}
	return r
}

func (g *gitlab) Remarks(ctx context.Context, number int) ([]Remark, error) {
	type discussion struct {
		Notes []gitlabNote `json:"notes"`
	}
	discussions, err := list[discussion](ctx, g.api, g.path("merge_requests/%d/discussions", number))
	if err != nil {
		return nil, err
	}
	var posted []postedRemark
	for _, d := range discussions {
		for _, note := range d.Notes {
			if !note.System && !note.Resolved {
				posted = append(posted, note.remark())
			}
		}
	}
	return finishRemarks(posted, func(id string) (bool, error) {
		var member struct {
			AccessLevel int    `json:"access_level"`
			State       string `json:"state"`
			// MembershipState is "awaiting" for a member whom the group has yet to approve.
			MembershipState string `json:"membership_state"`
		}
		err := g.api.get(ctx, g.path("members/all/%s", id), &member)
		active := member.State == "active" && member.MembershipState != "awaiting"
		return active && member.AccessLevel >= developerAccess, err
	})
}
