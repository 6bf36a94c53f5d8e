package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

// A githubPost has the fields that comments and reviews share. They are read with REST, because GraphQL gives an app
// a login that a person could also have.
type githubPost struct {
	ID          int64  `json:"id"`
	NodeID      string `json:"node_id"`
	Association string `json:"author_association"`
	Body        string `json:"body"`
	User        struct {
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
	knownWriters := sync.OnceValues(func() (map[string]bool, error) { return g.knownWriters(ctx, number, reviews, plain) })
	return finishRemarks(posted, func(login string) (bool, error) {
		var access struct {
			// Permission is "write" for the role maintain too, and "read" for triage.
			Permission string `json:"permission"`
		}
		err := g.api.get(ctx, g.path("collaborators/%s/permission", url.PathEscape(login)), &access)
		if refusedWith(err, http.StatusForbidden) { // only those who can push may ask
			writers, err := knownWriters()
			return writers[login], err
		}
		return access.Permission == "admin" || access.Permission == "write", err
	})
}

// knownWriters returns the logins whose write access any reader can see: the owner's, and reviewers'.
func (g *github) knownWriters(ctx context.Context, number int, reviews []githubReview, plain []githubPost) (map[string]bool, error) {
	type review struct {
		ID                        string
		AuthorCanPushToRepository bool
	}
	nodes, err := connection[review](ctx, g, number, "reviews", "id authorCanPushToRepository")
	byWriter, writers := map[string]bool{}, map[string]bool{}
	for _, node := range nodes {
		byWriter[node.ID] = node.AuthorCanPushToRepository
	}
	for _, r := range reviews {
		writers[r.User.Login] = writers[r.User.Login] || byWriter[r.NodeID]
	}
	for _, c := range plain {
		writers[c.User.Login] = writers[c.User.Login] || c.Association == "OWNER"
	}
	return writers, err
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

// resolvedThreads returns the node id of each resolved thread's first comment. Only GraphQL tells of resolution.
func (g *github) resolvedThreads(ctx context.Context, number int) (map[string]bool, error) {
	type thread struct {
		IsResolved bool
		Comments   struct{ Nodes []struct{ ID string } }
	}
	threads, err := connection[thread](ctx, g, number, "reviewThreads", "isResolved comments(first: 1) { nodes { id } }")
	resolved := map[string]bool{}
	for _, t := range threads {
		if t.IsResolved && len(t.Comments.Nodes) > 0 {
			resolved[t.Comments.Nodes[0].ID] = true
		}
	}
	return resolved, err
}

const connectionQuery = `query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      %s(first: 100, after: $after) { nodes { %s } pageInfo { hasNextPage endCursor } }
    }
  }
}`

// connection reads some fields of every node in one of a pull request's GraphQL lists.
func connection[Node any](ctx context.Context, g *github, number int, list, fields string) (nodes []Node, _ error) {
	type page struct {
		Nodes    []Node
		PageInfo struct {
			HasNextPage bool
			EndCursor   string
		}
	}
	owner, name, _ := strings.Cut(g.target, "/")
	variables := graphQLVariables{Owner: owner, Name: name, Number: number}
	for range maxPages {
		var reply struct {
			Data struct {
				Repository struct{ PullRequest map[string]page }
			}
		}
		if err := g.graphQL(ctx, fmt.Sprintf(connectionQuery, list, fields), variables, &reply); err != nil {
			return nil, err
		}
		got := reply.Data.Repository.PullRequest[list]
		if nodes = append(nodes, got.Nodes...); !got.PageInfo.HasNextPage {
			return nodes, nil
		}
		variables.After = got.PageInfo.EndCursor
	}
	return nil, g.api.tooManyPages()
}
