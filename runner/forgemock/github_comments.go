package forgemock

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

func githubComment(c *comment, kind string) object {
	return object{
		"id": c.id, "node_id": fmt.Sprint(kind, "_", c.id), "body": c.Body, "created_at": c.createdAt(),
		"user": object{"id": c.author.id, "login": c.author.name},
		// A member of the organization need not have write access.
		"author_association": "MEMBER",
	}
}

func (g github) listIssueComments(w http.ResponseWriter, r *http.Request, found *request) {
	var comments []object
	for _, c := range found.comments {
		if c.first.Path == "" && c.Review == "" {
			comments = append(comments, githubComment(c, "IC"))
		}
	}
	reply(w, http.StatusOK, page(w, r, comments))
}

// listReviews includes a review with no body for each comment on a file, as GitHub does.
func (g github) listReviews(w http.ResponseWriter, r *http.Request, found *request) {
	var reviews []object
	for _, c := range found.comments {
		if c.first.Path == "" && c.Review == "" {
			continue
		}
		review := githubComment(c, "PRR")
		delete(review, "created_at")
		review["state"], review["commit_id"] = cmp.Or(c.Review, "COMMENTED"), c.commit
		if c.Review != "PENDING" {
			review["submitted_at"] = c.createdAt()
		}
		if c.first.Path != "" {
			review["body"] = ""
		}
		reviews = append(reviews, review)
	}
	reply(w, http.StatusOK, page(w, r, reviews))
}

func (g github) listReviewComments(w http.ResponseWriter, r *http.Request, found *request) {
	var comments []object
	for _, c := range found.comments {
		first := c.first
		if first.Path == "" {
			continue
		}
		o := githubComment(c, "PRRC")
		o["pull_request_review_id"], o["path"], o["original_commit_id"] = c.id, first.Path, first.commit
		o["subject_type"], o["side"] = "line", "RIGHT"
		o["original_line"], o["original_start_line"] = max(first.Line, first.EndLine), nil
		if first.EndLine > first.Line {
			o["original_start_line"] = first.Line
		}
		if first.Line == 0 {
			o["subject_type"], o["original_line"] = "file", 1
		}
		if first.OldSide {
			o["side"] = "LEFT"
		}
		if c != first {
			o["in_reply_to_id"] = first.id
		}
		comments = append(comments, o)
	}
	reply(w, http.StatusOK, page(w, r, comments))
}

// getPermission takes whoever opened a request from a fork to have no push access.
func (g github) getPermission(w http.ResponseWriter, r *http.Request) {
	if slices.ContainsFunc(g.requests, func(other *request) bool { return other.FromFork }) {
		reply(w, http.StatusForbidden, object{"message": "Must have push access to view collaborator permission."})
		return
	}
	for _, u := range g.users {
		if u.name != r.PathValue("user") {
			continue
		}
		if u.canWrite {
			reply(w, http.StatusOK, object{"permission": "write", "role_name": "maintain"})
		} else {
			reply(w, http.StatusOK, object{"permission": "read", "role_name": "triage"})
		}
		return
	}
	notFound(w, r)
}

// graphQL knows two queries and two mutations, by name. It does not check them against GitHub's schema.
func (g github) graphQL(w http.ResponseWriter, r *http.Request) {
	var in struct {
		Query     string
		Variables struct {
			Number    int
			ID, After string
		}
	}
	if !decode(w, r, &in) {
		return
	}
	found := g.request(cmp.Or(in.Variables.Number, atoi(strings.TrimPrefix(in.Variables.ID, "PR_"))))
	fail := func(kind, message string) {
		reply(w, http.StatusOK, object{"errors": []object{{"type": kind, "message": message}}})
	}
	setDraft := func(mutation string, draft bool) {
		found.Draft = draft
		reply(w, http.StatusOK, object{"data": object{mutation: object{"clientMutationId": nil}}})
	}
	switch {
	case found == nil:
		fail("NOT_FOUND", "Could not resolve to a PullRequest.")
	case strings.Contains(in.Query, "reviewThreads("):
		pull := object{"reviewThreads": reviewThreads(found, atoi(in.Variables.After))}
		reply(w, http.StatusOK, object{"data": object{"repository": object{"pullRequest": pull}}})
	case strings.Contains(in.Query, "reviews("):
		pull := object{"reviews": reviewNodes(found, atoi(in.Variables.After))}
		reply(w, http.StatusOK, object{"data": object{"repository": object{"pullRequest": pull}}})
	case found.State != "open":
		fail("UNPROCESSABLE", "The pull request is closed.")
	case strings.Contains(in.Query, "convertPullRequestToDraft("):
		setDraft("convertPullRequestToDraft", true)
	case strings.Contains(in.Query, "markPullRequestReadyForReview("):
		setDraft("markPullRequestReadyForReview", false)
	default:
		fail("UNPROCESSABLE", "The mock does not know this query.")
	}
}

func reviewThreads(r *request, from int) object {
	threads := []object{}
	for _, c := range r.comments {
		if c == c.first && c.Path != "" {
			comments := object{"nodes": []object{{"id": fmt.Sprint("PRRC_", c.id)}}}
			threads = append(threads, object{"isResolved": c.Resolved, "comments": comments})
		}
	}
	return connection(threads, from)
}

func reviewNodes(r *request, from int) object {
	reviews := []object{}
	for _, c := range r.comments {
		if c.first.Path != "" || c.Review != "" {
			reviews = append(reviews, object{"id": fmt.Sprint("PRR_", c.id), "authorCanPushToRepository": c.author.canWrite})
		}
	}
	return connection(reviews, from)
}

func connection(nodes []object, from int) object {
	to := min(from+pageSize, len(nodes))
	return object{
		"nodes":    nodes[from:to],
		"pageInfo": object{"hasNextPage": to < len(nodes), "endCursor": strconv.Itoa(to)},
	}
}
