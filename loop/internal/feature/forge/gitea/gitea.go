// Package gitea serves hub.Forge for Gitea and Forgejo.
package gitea

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"taskwarden/loop/internal/feature/forge/hub"
	"taskwarden/loop/internal/feature/forge/rules"
)

const pageSize = 50

type forge struct {
	hub.Address
	transport *hub.Transport
}

// New returns the repository at an address. It sends nothing.
func New(at hub.Address, transport *hub.Transport) hub.Forge {
	transport.API = at.Site
	return forge{at, transport}
}

// client is made for each call, since the SDK keeps its context in the client.
func (f forge) client(ctx context.Context) *sdk.Client {
	// With no version to ask for, it cannot fail. Forgejo numbers its versions in its own way.
	client, _ := sdk.NewClient(f.Site.String(), sdk.SetGiteaVersion(""), sdk.SetHTTPClient(f.transport.Client()), sdk.SetContext(ctx), sdk.SetUserAgent("taskwarden"))
	return client
}

// address is for what the SDK cannot read.
func (f forge) address(path string) string {
	return fmt.Sprintf("%s/api/v1/repos/%s/%s/%s", f.Site, url.PathEscape(f.Owner), url.PathEscape(f.Name), path)
}

// all reads until a page is empty, as some lists have no Link header and a server may set a smaller size.
func all[T any](id func(T) int64, read func(sdk.ListOptions) ([]T, *sdk.Response, error)) ([]T, error) {
	return hub.All(id, func(page int) ([]T, bool, error) {
		items, _, err := read(sdk.ListOptions{Page: page, PageSize: pageSize})
		return items, true, hub.Plain(err)
	})
}

func login(user *sdk.User) string { return cmp.Or(user, &sdk.User{}).UserName }

func issueOf(i *sdk.Issue) rules.Issue {
	issue := rules.Issue{Number: int(i.Index), URL: i.HTMLURL, Title: i.Title, Body: i.Body, Author: login(i.Poster), Open: i.State == sdk.StateOpen, Updated: i.Updated}
	if i.OriginalAuthor != "" {
		// A migrated issue is filed under whoever moved it, who has not written it.
		issue.Author = ""
	}
	for _, label := range i.Labels {
		issue.Labels = append(issue.Labels, label.Name)
	}
	return issue
}

func (f forge) Issues(ctx context.Context, label string) (issues []rules.Issue, err error) {
	found, err := all(func(i *sdk.Issue) int64 { return i.ID }, func(page sdk.ListOptions) ([]*sdk.Issue, *sdk.Response, error) {
		return f.client(ctx).ListRepoIssues(f.Owner, f.Name, sdk.ListIssueOption{ListOptions: page, State: sdk.StateOpen, Type: sdk.IssueTypeIssue, Labels: []string{label}})
	})
	for _, issue := range found {
		issues = append(issues, issueOf(issue))
	}
	return issues, err
}

func (f forge) Issue(ctx context.Context, number int) (rules.Issue, error) {
	issue, _, err := f.client(ctx).GetIssue(f.Owner, f.Name, int64(number))
	if err != nil {
		return rules.Issue{}, hub.Plain(err)
	}
	return issueOf(issue), nil
}

// event is one of an issue's timeline. The SDK takes its label for a list, and so fails on every event that has one.
type event struct {
	ID         int64
	Type, Body string
	User       *sdk.User
	Label      struct{ Name string }
}

func (f forge) Labeller(ctx context.Context, number int, label string) (string, error) {
	// The body is "1" where the label was put on, and empty where it was taken off.
	return f.lastActor(ctx, number, func(e event) bool {
		return e.Type == "label" && e.Body == "1" && strings.EqualFold(e.Label.Name, label)
	})
}

func (f forge) Closer(ctx context.Context, number int) (string, error) {
	return f.lastActor(ctx, number, func(e event) bool { return e.Type == "close" })
}

func (f forge) lastActor(ctx context.Context, number int, counts func(event) bool) (string, error) {
	events, err := all(func(e event) int64 { return e.ID }, func(page sdk.ListOptions) ([]event, *sdk.Response, error) {
		events, err := hub.JSON[[]event](ctx, f.transport, f.address(fmt.Sprintf("issues/%d/timeline?page=%d&limit=%d", number, page.Page, page.PageSize)))
		return events, nil, err
	})
	var last event
	for _, e := range events {
		if counts(e) && e.ID > last.ID {
			last = e
		}
	}
	return login(last.User), err
}

func (f forge) MayWrite(ctx context.Context, who string) (bool, error) {
	access, _, err := f.client(ctx).CollaboratorPermission(f.Owner, f.Name, who)
	switch {
	case hub.Refused(err, http.StatusNotFound):
		return false, nil
	case hub.Refused(err, http.StatusForbidden):
		// Only an administrator may ask about others. Anyone may ask who can be assigned, which takes write access.
		users, _, err := f.client(ctx).GetAssignees(f.Owner, f.Name)
		return slices.ContainsFunc(users, func(user *sdk.User) bool { return strings.EqualFold(login(user), who) }), hub.Plain(err)
	case err != nil || access == nil:
		return false, hub.Plain(err)
	}
	return slices.Contains([]sdk.AccessMode{sdk.AccessModeWrite, sdk.AccessModeAdmin, sdk.AccessModeOwner}, access.Permission), nil
}

func pullOf(p *sdk.PullRequest) rules.Pull {
	pull := rules.Pull{
		Number: int(p.Index), URL: p.HTMLURL, Title: p.Title, Body: p.Body, Author: login(p.Poster), Draft: p.Draft,
		Base: cmp.Or(p.Base, &sdk.PRBranchInfo{}).Ref, Head: cmp.Or(p.Head, &sdk.PRBranchInfo{}).Sha, Open: p.State == sdk.StateOpen, Merged: p.HasMerged,
	}
	if p.HasMerged && p.MergedCommitID != nil {
		pull.Commit = *p.MergedCommitID
	}
	return pull
}

func (f forge) Pulls(ctx context.Context, branch string, since time.Time) (pulls []rules.Pull, err error) {
	found, err := hub.All(func(p *sdk.PullRequest) int64 { return p.ID }, func(page int) ([]*sdk.PullRequest, bool, error) {
		// The newest come first.
		found, _, err := f.client(ctx).ListRepoPullRequests(f.Owner, f.Name, sdk.ListPullRequestsOptions{ListOptions: sdk.ListOptions{Page: page, PageSize: pageSize}, State: sdk.StateAll})
		return found, !slices.ContainsFunc(found, func(p *sdk.PullRequest) bool { return p.Created != nil && p.Created.Before(since) }), hub.Plain(err)
	})
	for _, p := range found {
		// Once its branch is deleted, only the label has that name.
		if p.Head != nil && p.Base != nil && p.Head.RepoID == p.Base.RepoID && (p.Head.Ref == branch || p.Head.Name == branch) {
			pulls = append(pulls, pullOf(p))
		}
	}
	return pulls, err
}

func (f forge) Pull(ctx context.Context, number int) (rules.Pull, error) {
	p, _, err := f.client(ctx).GetPullRequest(f.Owner, f.Name, int64(number))
	if err != nil {
		return rules.Pull{}, hub.Plain(err)
	}
	return pullOf(p), nil
}

func (f forge) Open(ctx context.Context, d rules.Draft) (rules.Pull, error) {
	p, _, err := f.client(ctx).CreatePullRequest(f.Owner, f.Name, sdk.CreatePullRequestOption{Head: d.Branch, Base: d.Base, Title: d.Title, Body: d.Body})
	if err != nil {
		return rules.Pull{}, hub.Plain(err)
	}
	return pullOf(p), nil
}

func (f forge) Edit(ctx context.Context, number int, d rules.Draft) error {
	change := sdk.EditPullRequestOption{Title: d.Title, Base: d.Base}
	if d.Body != "" {
		change.Body = &d.Body
	}
	if d.Reopen {
		change.State = new(sdk.StateOpen)
	} else if d.Close {
		change.State = new(sdk.StateClosed)
	}
	_, _, err := f.client(ctx).EditPullRequest(f.Owner, f.Name, int64(number), change)
	if d.Base != "" && hub.Refused(err, http.StatusConflict) {
		// After a merge Gitea moves the stacked pull requests itself, and refuses the same move at the same moment.
		if now, unread := f.Pull(ctx, number); unread == nil && now.Base == d.Base {
			d.Base = ""
			return f.Edit(ctx, number, d)
		}
	}
	return hub.Plain(err)
}

func (f forge) Merge(ctx context.Context, pull rules.Pull) error {
	repository, _, err := f.client(ctx).GetRepo(f.Owner, f.Name)
	if err != nil {
		return hub.Plain(err)
	}
	how := sdk.MergePullRequestOption{Style: cmp.Or(repository.DefaultMergeStyle, sdk.MergeStyleMerge), HeadCommitId: pull.Head}
	_, _, err = f.client(ctx).MergePullRequest(f.Owner, f.Name, int64(pull.Number), how)
	if hub.Refused(err) && strings.Contains(strings.ToLower(hub.Plain(err).Error()), "behind") {
		return hub.ErrBehind
	}
	return hub.Plain(err)
}

// Dequeue has nothing to do, as this forge has no merge queue.
func (forge) Dequeue(context.Context, int) error { return nil }

func (f forge) Remarks(ctx context.Context, number int) (remarks []rules.Remark, err error) {
	client, index := f.client(ctx), int64(number)
	comments, err := all(func(c *sdk.Comment) int64 { return c.ID }, func(page sdk.ListOptions) ([]*sdk.Comment, *sdk.Response, error) {
		return client.ListIssueComments(f.Owner, f.Name, index, sdk.ListIssueCommentOptions{ListOptions: page})
	})
	if err != nil {
		return nil, err
	}
	for _, c := range comments {
		remarks = append(remarks, rules.Remark{Key: fmt.Sprint("comment-", c.ID), Author: login(c.Poster), Body: c.Body, URL: c.HTMLURL, At: c.Created})
	}
	reviews, err := all(func(r *sdk.PullReview) int64 { return r.ID }, func(page sdk.ListOptions) ([]*sdk.PullReview, *sdk.Response, error) {
		return client.ListPullReviews(f.Owner, f.Name, index, sdk.ListPullReviewsOptions{ListOptions: page})
	})
	if err != nil {
		return nil, err
	}
	var onLines []rules.Remark
	for _, r := range reviews {
		if r.State == sdk.ReviewStatePending || r.State == sdk.ReviewStateRequestReview {
			continue
		}
		verdict := map[sdk.ReviewStateType]rules.Verdict{sdk.ReviewStateApproved: rules.Approves, sdk.ReviewStateRequestChanges: rules.AsksChanges}[r.State]
		remarks = append(remarks, rules.Remark{
			Key: fmt.Sprint("review-", r.ID), Author: login(r.Reviewer), Body: r.Body, URL: r.HTMLURL, At: r.Submitted, Verdict: verdict, Settled: r.Dismissed,
		})
		if r.CodeCommentsCount == 0 {
			continue
		}
		lines, _, err := client.ListPullReviewComments(f.Owner, f.Name, index, r.ID)
		if err != nil {
			return nil, hub.Plain(err)
		}
		for _, c := range lines {
			onLines = append(onLines, rules.Remark{
				Key: fmt.Sprint("line-", c.ID), Author: login(c.Reviewer), Body: c.Body, URL: c.HTMLURL, At: c.Created, Thread: c.ID,
				File: c.Path, Line: int(cmp.Or(c.LineNum, c.OldLineNum)), Removed: c.LineNum == 0, Commit: r.CommitID, Settled: c.Resolver != nil,
			})
		}
	}
	return append(remarks, threaded(onLines)...), nil
}

// threaded joins the comments on one line, which the forge gives in no order and each with its own id as its Thread.
// A resolved thread takes none about another commit, which would then never be heard.
func threaded(onLines []rules.Remark) []rules.Remark {
	slices.SortFunc(onLines, func(a, b rules.Remark) int { return cmp.Compare(a.Thread, b.Thread) })
	resolved := map[int64]bool{}
	for i, r := range onLines {
		if first := slices.IndexFunc(onLines[:i], func(o rules.Remark) bool {
			return o.File == r.File && o.Line == r.Line && o.Removed == r.Removed && (o.Commit == r.Commit || !resolved[o.Thread])
		}); first >= 0 {
			onLines[i].Thread = onLines[first].Thread
		}
		if r.Settled {
			resolved[onLines[i].Thread] = true
		}
	}
	for i, r := range onLines {
		// The one comment that says so may be a stranger's, and is then left out.
		onLines[i].Settled = resolved[r.Thread]
	}
	return onLines
}

func (f forge) Reply(ctx context.Context, number int, to rules.Remark, body string) error {
	if to.Thread == 0 {
		_, _, err := f.client(ctx).CreateIssueComment(f.Owner, f.Name, int64(number), sdk.CreateIssueCommentOption{Body: body})
		return hub.Plain(err)
	}
	comment := sdk.CreatePullReviewComment{Path: to.File, Body: body, NewLineNum: int64(to.Line)}
	if to.Removed {
		comment.NewLineNum, comment.OldLineNum = 0, int64(to.Line)
	}
	review := sdk.CreatePullReviewOptions{State: sdk.ReviewStateComment, CommitID: to.Commit, Comments: []sdk.CreatePullReviewComment{comment}}
	_, _, err := f.client(ctx).CreatePullReview(f.Owner, f.Name, int64(number), review)
	return hub.Plain(err)
}

func (f forge) Checks(ctx context.Context, commit string) (checks []rules.Check, err error) {
	statuses, err := all(func(s *sdk.Status) int64 { return s.ID }, func(page sdk.ListOptions) ([]*sdk.Status, *sdk.Response, error) {
		return f.client(ctx).ListStatuses(f.Owner, f.Name, commit, sdk.ListStatusesOption{ListOptions: page})
	})
	// The list has every status that was ever set, and the last of each name counts.
	slices.SortFunc(statuses, func(a, b *sdk.Status) int { return cmp.Compare(b.ID, a.ID) })
	for _, s := range statuses {
		if slices.ContainsFunc(checks, func(c rules.Check) bool { return c.Name == s.Context }) {
			continue
		}
		check := rules.Check{Name: s.Context, URL: s.TargetURL, Summary: s.Description, Result: rules.Running}
		switch s.State {
		case sdk.StatusSuccess, sdk.StatusWarning, "skipped":
			check.Result = rules.Passed
		case sdk.StatusFailure, sdk.StatusError:
			check.Result = rules.Failed
		}
		if strings.HasPrefix(check.URL, "/") {
			check.URL = f.Site.Scheme + "://" + f.Site.Host + check.URL
		}
		checks = append(checks, check)
	}
	return checks, err
}

// Log knows only the forge's own Actions, whose runs Gitea before 1.26 lists only for the
// repository's owner. The SDK refuses these calls for servers that have them.
func (f forge) Log(ctx context.Context, commit string, check rules.Check) (string, error) {
	if !strings.Contains(check.URL, "/actions/runs/") {
		return "", nil
	}
	runs, err := hub.JSON[sdk.ActionWorkflowRunsResponse](ctx, f.transport, f.address("actions/runs?head_sha="+url.QueryEscape(commit)))
	if err != nil {
		return "", err
	}
	for _, run := range runs.WorkflowRuns {
		jobs, err := hub.JSON[sdk.ActionWorkflowJobsResponse](ctx, f.transport, f.address(fmt.Sprintf("actions/runs/%d/jobs?status=failure&limit=%d", run.ID, pageSize)))
		if err != nil {
			return "", err
		}
		for _, job := range jobs.Jobs {
			// A status is named "WORKFLOW / JOB (EVENT)".
			if job.HeadSha == commit && strings.Contains(check.Name, " / "+job.Name+" (") {
				return f.transport.End(ctx, f.address(fmt.Sprintf("actions/jobs/%d/logs", job.ID)))
			}
		}
	}
	return "", nil
}
