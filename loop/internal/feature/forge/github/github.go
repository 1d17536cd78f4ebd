// Package github serves hub.Forge for GitHub and GitHub Enterprise.
package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	sdk "github.com/google/go-github/v93/github"

	"taskwarden/loop/internal/feature/forge/hub"
	"taskwarden/loop/internal/feature/forge/rules"
)

const pageSize = 100

type forge struct {
	hub.Address
	*sdk.Client
	transport *hub.Transport
}

// Hosted reports whether GitHub itself runs a site.
func Hosted(site *url.URL) bool {
	host := strings.ToLower(site.Host)
	return host == "github.com" || host == "api.github.com" || strings.HasSuffix(host, ".ghe.com")
}

// New returns the repository at an address. It sends nothing.
func New(at hub.Address, transport *hub.Transport) (hub.Forge, error) {
	api := *at.Site
	if Hosted(at.Site) {
		api.Host, api.Path = "api."+strings.TrimPrefix(api.Host, "api."), "/"
	} else {
		api.Path = strings.TrimSuffix(api.Path, "/api/v3") + "/api/v3/"
	}
	transport.API = &api
	client, err := sdk.NewClient(sdk.WithHTTPClient(transport.Client()), sdk.WithURLs(new(api.String()), nil), sdk.WithDisableRateLimitCheck(), sdk.WithUserAgent("taskwarden"))
	return forge{at, client, transport}, err
}

type identified interface{ GetID() int64 }

// all follows the Link header.
func all[T identified](read func(*sdk.ListOptions) ([]T, *sdk.Response, error)) ([]T, error) {
	return hub.All(T.GetID, func(page int) ([]T, bool, error) {
		items, answer, err := read(&sdk.ListOptions{Page: page, PerPage: pageSize})
		return items, err == nil && (answer.NextPage != 0 || answer.After != ""), hub.Plain(err)
	})
}

func issueOf(i *sdk.Issue) rules.Issue {
	issue := rules.Issue{
		Number: i.GetNumber(), URL: i.GetHTMLURL(), Title: i.GetTitle(), Body: i.GetBody(), Author: i.GetUser().GetLogin(),
		Open: i.GetState() == "open", Updated: i.GetUpdatedAt().Time,
	}
	for _, label := range i.Labels {
		issue.Labels = append(issue.Labels, label.GetName())
	}
	return issue
}

func (f forge) Issues(ctx context.Context, label string) (issues []rules.Issue, err error) {
	// Oldest first, so that a new issue shifts no page. Long lists go on from a cursor.
	options := sdk.IssueListByRepoOptions{State: "open", Labels: []string{label}, Sort: "created", Direction: "asc"}
	found, err := all(func(page *sdk.ListOptions) ([]*sdk.Issue, *sdk.Response, error) {
		options.ListOptions = *page
		found, answer, err := f.Client.Issues.ListByRepo(ctx, f.Owner, f.Name, &options)
		if err == nil {
			options.After = answer.After
		}
		return found, answer, err
	})
	for _, issue := range found {
		if !issue.IsPullRequest() {
			issues = append(issues, issueOf(issue))
		}
	}
	return issues, err
}

func (f forge) Issue(ctx context.Context, number int) (rules.Issue, error) {
	issue, _, err := f.Client.Issues.Get(ctx, f.Owner, f.Name, number)
	if err != nil {
		return rules.Issue{}, hub.Plain(err)
	}
	return issueOf(issue), nil
}

func (f forge) Labeller(ctx context.Context, number int, label string) (string, error) {
	return f.lastActor(ctx, number, func(e *sdk.IssueEvent) bool {
		return e.GetEvent() == "labeled" && strings.EqualFold(e.GetLabel().GetName(), label)
	})
}

func (f forge) Closer(ctx context.Context, number int) (string, error) {
	return f.lastActor(ctx, number, func(e *sdk.IssueEvent) bool { return e.GetEvent() == "closed" })
}

func (f forge) lastActor(ctx context.Context, number int, counts func(*sdk.IssueEvent) bool) (string, error) {
	events, err := all(func(page *sdk.ListOptions) ([]*sdk.IssueEvent, *sdk.Response, error) {
		return f.Client.Issues.ListIssueEvents(ctx, f.Owner, f.Name, number, page)
	})
	var last *sdk.IssueEvent
	for _, e := range events {
		if counts(e) && e.GetID() > last.GetID() {
			last = e
		}
	}
	return last.GetActor().GetLogin(), err
}

func (f forge) MayWrite(ctx context.Context, login string) (bool, error) {
	level, _, err := f.Repositories.GetPermissionLevel(ctx, f.Owner, f.Name, url.PathEscape(login))
	if hub.Refused(err, http.StatusNotFound) {
		return false, nil
	}
	// The role "maintain" shows as write here, and "triage" as read.
	return level.GetPermission() == "admin" || level.GetPermission() == "write", hub.Plain(err)
}

func pullOf(p *sdk.PullRequest) rules.Pull {
	pull := rules.Pull{
		Number: p.GetNumber(), URL: p.GetHTMLURL(), Title: p.GetTitle(), Body: p.GetBody(), Author: p.GetUser().GetLogin(), Draft: p.GetDraft(),
		Base: p.GetBase().GetRef(), Head: p.GetHead().GetSHA(), Open: p.GetState() == "open", Merged: p.GetMerged() || p.MergedAt != nil,
	}
	if pull.Merged {
		// Until then, it is a trial merge.
		pull.Commit = p.GetMergeCommitSHA()
	}
	return pull
}

func (f forge) Pulls(ctx context.Context, branch string, _ time.Time) (pulls []rules.Pull, err error) {
	found, err := all(func(page *sdk.ListOptions) ([]*sdk.PullRequest, *sdk.Response, error) {
		return f.PullRequests.List(ctx, f.Owner, f.Name, &sdk.PullRequestListOptions{State: "all", Head: f.Owner + ":" + branch, ListOptions: *page})
	})
	for _, p := range found {
		if p.GetHead().GetRef() == branch && p.GetHead().GetRepo().GetID() == p.GetBase().GetRepo().GetID() {
			pulls = append(pulls, pullOf(p))
		}
	}
	return pulls, err
}

func (f forge) Pull(ctx context.Context, number int) (rules.Pull, error) {
	p, _, err := f.PullRequests.Get(ctx, f.Owner, f.Name, number)
	if err != nil {
		return rules.Pull{}, hub.Plain(err)
	}
	return pullOf(p), nil
}

func (f forge) Open(ctx context.Context, d rules.Draft) (rules.Pull, error) {
	p, _, err := f.PullRequests.Create(ctx, f.Owner, f.Name, sdk.CreatePullRequest{Head: d.Branch, Base: d.Base, Title: &d.Title, Body: &d.Body})
	if err != nil {
		return rules.Pull{}, hub.Plain(err)
	}
	return pullOf(p), nil
}

func (f forge) Edit(ctx context.Context, number int, d rules.Draft) error {
	var change sdk.PullRequest
	if d.Title != "" {
		change.Title = &d.Title
	}
	if d.Body != "" {
		change.Body = &d.Body
	}
	if d.Base != "" {
		change.Base = &sdk.PullRequestBranch{Ref: &d.Base}
	}
	if d.Reopen {
		change.State = new("open")
	} else if d.Close {
		change.State = new("closed")
	}
	_, _, err := f.PullRequests.Edit(ctx, f.Owner, f.Name, number, &change)
	return hub.Plain(err)
}

func (f forge) Merge(ctx context.Context, pull rules.Pull) error {
	// An administrator's token would merge past the rules, so the forge is first asked what they say.
	p, _, err := f.PullRequests.Get(ctx, f.Owner, f.Name, pull.Number)
	if err != nil {
		return hub.Plain(err)
	}
	switch state := cmp.Or(p.GetMergeableState(), "unknown"); state {
	case "clean", "has_hooks":
	case "behind":
		return hub.ErrBehind
	default:
		return &hub.Refusal{Status: http.StatusMethodNotAllowed, Message: "its merge state is " + state}
	}
	set, _, err := f.Repositories.ListRulesForBranch(ctx, f.Owner, f.Name, url.PathEscape(pull.Base), &sdk.ListOptions{PerPage: pageSize})
	if err != nil && !hub.Refused(err, http.StatusForbidden, http.StatusNotFound) {
		// Those two mean a plan or a server without rule sets.
		return hub.Plain(err)
	}
	if set = cmp.Or(set, &sdk.BranchRules{}); len(set.MergeQueue) > 0 {
		_, _, err = f.PullRequests.MergeAsync(ctx, f.Owner, f.Name, pull.Number, sdk.PullRequestMergeAsyncRequest{MergeAction: new("merge_queue"), SHA: &pull.Head})
		if _, accepted := errors.AsType[*sdk.AcceptedError](err); accepted {
			return nil
		}
		return hub.Plain(err)
	}
	// The forge refuses a method that the repository or a rule forbids.
	for _, method := range []string{"squash", "merge", "rebase"} {
		_, _, err = f.PullRequests.Merge(ctx, f.Owner, f.Name, pull.Number, "", &sdk.PullRequestOptions{SHA: pull.Head, MergeMethod: method})
		if !hub.Refused(err, http.StatusMethodNotAllowed) || !strings.Contains(hub.Plain(err).Error(), "not allowed") {
			break
		}
	}
	return hub.Plain(err)
}

func (f forge) Remarks(ctx context.Context, number int) (remarks []rules.Remark, err error) {
	comments, err := all(func(page *sdk.ListOptions) ([]*sdk.IssueComment, *sdk.Response, error) {
		return f.Client.Issues.ListComments(ctx, f.Owner, f.Name, number, &sdk.IssueListCommentsOptions{ListOptions: *page})
	})
	if err != nil {
		return nil, err
	}
	for _, c := range comments {
		remarks = append(remarks, rules.Remark{Key: fmt.Sprint("comment-", c.GetID()), Author: c.GetUser().GetLogin(), Body: c.GetBody(), URL: c.GetHTMLURL(), At: c.GetCreatedAt().Time})
	}
	// The lines are read first, so that each one's review is known, and whether that is still a draft.
	lines, err := all(func(page *sdk.ListOptions) ([]*sdk.PullRequestComment, *sdk.Response, error) {
		return f.PullRequests.ListComments(ctx, f.Owner, f.Name, number, &sdk.PullRequestListCommentsOptions{ListOptions: *page})
	})
	if err != nil {
		return nil, err
	}
	reviews, err := all(func(page *sdk.ListOptions) ([]*sdk.PullRequestReview, *sdk.Response, error) {
		return f.PullRequests.ListReviews(ctx, f.Owner, f.Name, number, page)
	})
	var resolved map[int64]bool
	if err == nil && lines != nil {
		resolved, err = f.resolved(ctx, number)
	}
	if err != nil {
		return nil, err
	}
	states := map[int64]string{}
	// A dismissed review no longer tells what it was. It is still its author's last word, so no earlier one stands again.
	verdicts := map[string]rules.Verdict{"APPROVED": rules.Approves, "CHANGES_REQUESTED": rules.AsksChanges, "DISMISSED": rules.AsksChanges}
	for _, r := range reviews {
		if states[r.GetID()] = r.GetState(); r.GetState() != "PENDING" {
			remarks = append(remarks, rules.Remark{
				Key: fmt.Sprint("review-", r.GetID()), Author: r.GetUser().GetLogin(), Body: r.GetBody(), URL: r.GetHTMLURL(), At: r.GetSubmittedAt().Time,
				Verdict: verdicts[r.GetState()], Settled: r.GetState() == "DISMISSED",
			})
		}
	}
	for _, c := range lines {
		if thread := cmp.Or(c.GetInReplyTo(), c.GetID()); states[c.GetPullRequestReviewID()] != "PENDING" {
			remarks = append(remarks, rules.Remark{
				Key: fmt.Sprint("line-", c.GetID()), Author: c.GetUser().GetLogin(), Body: c.GetBody(), URL: c.GetHTMLURL(), At: c.GetCreatedAt().Time,
				Thread: thread, Settled: resolved[thread], File: c.GetPath(), Line: cmp.Or(c.GetOriginalLine(), c.GetLine()), Removed: c.GetSide() == "LEFT", Commit: c.GetOriginalCommitID(),
			})
		}
	}
	return remarks, nil
}

func (f forge) Reply(ctx context.Context, number int, to rules.Remark, body string) (err error) {
	if to.Thread == 0 {
		_, _, err = f.Client.Issues.CreateComment(ctx, f.Owner, f.Name, number, sdk.IssueCommentRequest{Body: body})
		return hub.Plain(err)
	}
	// The client's own call for a reply leaves out fields that the API description requires there.
	request, err := f.NewRequest(ctx, http.MethodPost, fmt.Sprintf("repos/%s/%s/pulls/%d/comments/%d/replies", f.Owner, f.Name, number, to.Thread), sdk.IssueCommentRequest{Body: body})
	if err == nil {
		_, err = f.Do(request, nil)
	}
	return hub.Plain(err)
}

// Checks joins two lists that know nothing of each other: check runs and commit statuses.
func (f forge) Checks(ctx context.Context, commit string) (checks []rules.Check, err error) {
	runs, err := all(func(page *sdk.ListOptions) ([]*sdk.CheckRun, *sdk.Response, error) {
		found, answer, err := f.Client.Checks.ListCheckRunsForRef(ctx, f.Owner, f.Name, commit, &sdk.ListCheckRunsOptions{ListOptions: *page})
		return cmp.Or(found, &sdk.ListCheckRunsResults{}).CheckRuns, answer, err
	})
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		output := run.GetOutput()
		check := rules.Check{Name: run.GetName(), URL: run.GetHTMLURL(), Summary: strings.TrimSpace(output.GetTitle() + "\n" + output.GetSummary() + "\n" + output.GetText()), Result: rules.Running}
		// One that is cancelled, or waits for a person, says nothing about the change.
		switch run.GetConclusion() {
		case "success", "neutral", "skipped":
			check.Result = rules.Passed
		case "failure", "timed_out":
			check.Result = rules.Failed
		}
		if run.GetApp().GetSlug() == "github-actions" {
			check.Job = run.GetID()
		}
		checks = append(checks, check)
	}
	statuses, err := all(func(page *sdk.ListOptions) ([]*sdk.RepoStatus, *sdk.Response, error) {
		found, answer, err := f.Repositories.GetCombinedStatus(ctx, f.Owner, f.Name, commit, page)
		return cmp.Or(found, &sdk.CombinedStatus{}).Statuses, answer, err
	})
	for _, s := range statuses {
		result := map[string]rules.Result{"success": rules.Passed, "failure": rules.Failed, "error": rules.Failed}[s.GetState()]
		checks = append(checks, rules.Check{Name: s.GetContext(), URL: s.GetTargetURL(), Summary: s.GetDescription(), Result: cmp.Or(result, rules.Running)})
	}
	return checks, err
}

func (f forge) Log(ctx context.Context, _ string, check rules.Check) (string, error) {
	if check.Job == 0 {
		return "", nil
	}
	return f.transport.End(ctx, fmt.Sprintf("%srepos/%s/%s/actions/jobs/%d/logs", f.transport.API, f.Owner, f.Name, check.Job))
}
