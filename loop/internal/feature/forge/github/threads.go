package github

import (
	"context"

	"taskwarden/loop/internal/feature/forge/hub"
)

// threadsQuery asks what only GraphQL tells. A thread's first comment has the id by which REST knows it.
const threadsQuery = `query($owner: String!, $name: String!, $number: Int!, $after: String) {
	repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
		pageInfo { hasNextPage endCursor }
		nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
	} } }
}`

type threadsAnswer struct {
	Data struct {
		Repository struct {
			PullRequest struct {
				ReviewThreads struct {
					PageInfo struct {
						HasNextPage bool
						EndCursor   string
					}
					Nodes []thread
				}
			}
		}
	}
}

type thread struct {
	IsResolved bool
	Comments   struct {
		Nodes []struct {
			ID int64 `json:"fullDatabaseId,string"`
		}
	}
}

func (t thread) id() int64 {
	if len(t.Comments.Nodes) == 0 {
		return 0
	}
	return t.Comments.Nodes[0].ID
}

// resolved tells of each thread whether it is. Where the server will not say, none is: an agent then hears too much, and nothing is lost.
func (f forge) resolved(ctx context.Context, number int) (map[int64]bool, error) {
	request := graphRequest{threadsQuery, variables{Owner: f.Owner, Name: f.Name, Number: number}}
	threads, err := hub.All(thread.id, func(int) ([]thread, bool, error) {
		answer, err := hub.Query[threadsAnswer](ctx, f.transport, f.graphAddress(), request)
		page := answer.Data.Repository.PullRequest.ReviewThreads
		request.Variables.After = page.PageInfo.EndCursor
		return page.Nodes, page.PageInfo.HasNextPage, err
	})
	if hub.Refused(err) {
		return nil, nil
	}
	resolved := map[int64]bool{}
	for _, t := range threads {
		resolved[t.id()] = t.IsResolved
	}
	return resolved, err
}
