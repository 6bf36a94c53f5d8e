package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"
)

// A githubPost has the fields that comments and reviews share. They are read with REST, because GraphQL gives an app
// a login that a person could also have.
type githubPost struct {
	ID   int64  `json:"id"`
	Body string `json:"body"`
	User struct {
		Login string `json:"login"`
	} `json:"user"`
	CreatedAt time.Time `json:"created_at"`
}

func (p githubPost) remark(kind string) postedRemark {
	r := Remark{ID: fmt.Sprintf("%s-%d", kind, p.ID), Author: cmp.Or(p.User.Login, "ghost"), Body: p.Body}
	return postedRemark{Remark: r, at: p.CreatedAt, account: p.User.Login}
}

type githubReview struct {
	githubPost
	State       string    `json:"state"`
	CommitID    string    `json:"commit_id"`
	SubmittedAt time.Time `json:"submitted_at"`
}

type githubReviewComment struct {
	githubPost
	NodeID      string `json:"node_id"`
	ReviewID    int64  `json:"pull_request_review_id"`
	InReplyTo   int64  `json:"in_reply_to_id"`
	Path        string `json:"path"`
	SubjectType string `json:"subject_type"`
	Commit      string `json:"original_commit_id"`
	StartLine   int    `json:"original_start_line"`
	Line        int    `json:"original_line"`
	StartSide   string `json:"start_side"`
	Side        string `json:"side"`
}

// thread is the id of the comment that started the thread.
func (c githubReviewComment) thread() int64 { return cmp.Or(c.InReplyTo, c.ID) }

func (c githubReviewComment) placed() postedRemark {
	r := c.remark("line")
	r.Path, r.Commit = c.Path, c.Commit
	if c.SubjectType == "file" {
		return r
	}
	r.Line, r.EndLine, r.OldSide = c.Line, c.Line, c.Side == "LEFT"
	// A range that starts on the other side has no start in this version of the file.
	if c.StartLine > 0 && cmp.Or(c.StartSide, c.Side) == c.Side {
		r.Line = min(c.StartLine, c.Line)
	}
	return r
}

func (g *github) Remarks(ctx context.Context, number int) ([]Remark, error) {
	reviews, err := list[githubReview](ctx, g.api, g.path("pulls/%d/reviews", number))
	if err != nil {
		return nil, err
	}
	onFiles, err := g.unresolvedComments(ctx, number)
	if err != nil {
		return nil, err
	}
	plain, err := list[githubPost](ctx, g.api, g.path("issues/%d/comments", number))
	if err != nil {
		return nil, err
	}
	var posted []postedRemark
	pending := map[int64]bool{}
	for _, review := range reviews {
		pending[review.ID] = review.State == "PENDING"
		if (review.State == "CHANGES_REQUESTED" || review.State == "COMMENTED") && strings.TrimSpace(review.Body) != "" {
			r := review.remark("review")
			r.at, r.Commit = review.SubmittedAt, review.CommitID
			posted = append(posted, r)
		}
	}
	for _, c := range onFiles {
		if !pending[c.ReviewID] {
			posted = append(posted, c.placed())
		}
	}
	for _, c := range plain {
		posted = append(posted, c.remark("comment"))
	}
	return finishRemarks(posted, func(login string) (bool, error) {
		var access struct {
			// Permission is "write" for the role maintain too, and "read" for triage.
			Permission string `json:"permission"`
		}
		err := g.api.get(ctx, g.path("collaborators/%s/permission", url.PathEscape(login)), &access)
		return access.Permission == "admin" || access.Permission == "write", err
	})
}

func (g *github) unresolvedComments(ctx context.Context, number int) (unresolved []githubReviewComment, err error) {
	comments, err := list[githubReviewComment](ctx, g.api, g.path("pulls/%d/comments", number))
	if err != nil || len(comments) == 0 {
		return nil, err
	}
	startsResolved, err := g.resolvedThreads(ctx, number)
	if err != nil {
		return nil, err
	}
	resolved := map[int64]bool{}
	for _, c := range comments {
		if startsResolved[c.NodeID] {
			resolved[c.thread()] = true
		}
	}
	for _, c := range comments {
		if !resolved[c.thread()] {
			unresolved = append(unresolved, c)
		}
	}
	return unresolved, nil
}

const threadsQuery = `query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        nodes { isResolved comments(first: 1) { nodes { id } } }
        pageInfo { hasNextPage endCursor }
      }
    }
  }
}`

type githubThreads struct {
	Nodes []struct {
		IsResolved bool
		Comments   struct{ Nodes []struct{ ID string } }
	}
	PageInfo struct {
		HasNextPage bool
		EndCursor   string
	}
}

// resolvedThreads returns the node id of each resolved thread's first comment. Only GraphQL tells of resolution.
func (g *github) resolvedThreads(ctx context.Context, number int) (map[string]bool, error) {
	owner, name, _ := strings.Cut(g.target, "/")
	variables := graphQLVariables{Owner: owner, Name: name, Number: number}
	resolved := map[string]bool{}
	for range maxPages {
		var reply struct {
			Data struct {
				Repository struct {
					PullRequest struct{ ReviewThreads githubThreads }
				}
			}
		}
		if err := g.graphQL(ctx, threadsQuery, variables, &reply); err != nil {
			return nil, err
		}
		threads := reply.Data.Repository.PullRequest.ReviewThreads
		for _, thread := range threads.Nodes {
			if thread.IsResolved && len(thread.Comments.Nodes) > 0 {
				resolved[thread.Comments.Nodes[0].ID] = true
			}
		}
		if !threads.PageInfo.HasNextPage {
			return resolved, nil
		}
		variables.After = threads.PageInfo.EndCursor
	}
	return nil, g.api.tooManyPages()
}
