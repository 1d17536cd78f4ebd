package github

import (
	"context"
	"errors"
	"strings"

	"taskwarden/loop/internal/feature/forge/hub"
)

// REST can put a pull request into the merge queue, but only GraphQL can take it out.
const (
	queuedQuery = `query($owner: String!, $name: String!, $number: Int!) {
	repository(owner: $owner, name: $name) { pullRequest(number: $number) { id isInMergeQueue } }
}`
	dequeueMutation = `mutation($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }`
)

type graphRequest struct {
	Query     string    `json:"query"`
	Variables variables `json:"variables"`
}

type variables struct {
	Owner  string `json:"owner,omitempty"`
	Name   string `json:"name,omitempty"`
	Number int    `json:"number,omitempty"`
	After  string `json:"after,omitempty"`
	ID     string `json:"id,omitempty"`
}

func (f forge) graphAddress() string {
	return strings.TrimSuffix(f.transport.API.String(), "v3/") + "graphql"
}

type queueAnswer struct {
	Data struct {
		Repository struct {
			PullRequest struct {
				ID             string
				IsInMergeQueue bool
			}
		}
	}
	Errors []struct{ Message string }
}

func (f forge) askQueue(ctx context.Context, query string, about variables) (queueAnswer, error) {
	answer, err := hub.Query[queueAnswer](ctx, f.transport, f.graphAddress(), graphRequest{query, about})
	if err == nil && len(answer.Errors) > 0 {
		err = errors.New("the forge answers: " + answer.Errors[0].Message)
	}
	return answer, err
}

func (f forge) Dequeue(ctx context.Context, number int) error {
	answer, err := f.askQueue(ctx, queuedQuery, variables{Owner: f.Owner, Name: f.Name, Number: number})
	if pull := answer.Data.Repository.PullRequest; err == nil && pull.IsInMergeQueue {
		_, err = f.askQueue(ctx, dequeueMutation, variables{ID: pull.ID})
	}
	return err
}
