package forge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"taskwarden/loop/internal/feature/forge/gitea"
	"taskwarden/loop/internal/feature/forge/github"
	"taskwarden/loop/internal/feature/forge/hub"
	"taskwarden/loop/internal/feature/forge/rules"
)

// Each list has this many items, on pages that are smaller than the clients ask for.
const listed, perPage = 7, 3

// lists has the item of each list by the end of its path. $N stands for its number. A second text is the key that wraps the page.
var lists = map[string]map[string][2]string{
	"gitea": {
		"issues":             {`{"id": $N, "number": $N, "state": "open"}`},
		"issues/1/timeline":  {`{"id": $N, "type": "EVENT", "body": "1", "label": {"name": "agent"}, "user": {"login": "u$N"}}`},
		"issues/1/comments":  {`{"id": $N}`},
		"pulls":              {`{"id": $N, "number": $N, "head": {"ref": "b"}, "base": {}}`},
		"pulls/1/reviews":    {`{"id": $N, "state": "COMMENT"}`},
		"commits/c/statuses": {`{"id": $N, "context": "s$N", "status": "RESULT"}`},
	},
	"github": {
		"issues":               {`{"id": $N, "number": $N, "state": "open"}`},
		"issues/1/events":      {`{"id": $N, "event": "EVENT", "label": {"name": "agent"}, "actor": {"login": "u$N"}}`},
		"issues/1/comments":    {`{"id": $N}`},
		"pulls":                {`{"id": $N, "number": $N, "head": {"ref": "b"}}`},
		"pulls/1/reviews":      {`{"id": $N, "state": "COMMENTED"}`},
		"pulls/1/comments":     {`{"id": 500000000$N, "in_reply_to_id": 500000000$N}`},
		"commits/c/status":     {`{"id": $N, "context": "s$N", "state": "RESULT"}`, "statuses"},
		"commits/c/check-runs": {`{"id": $N, "name": "r$N", "conclusion": "RESULT"}`, "check_runs"},
	},
}

// paging serves the lists as each forge pages them. Only the last items put the label on, close the issue, fail, or are resolved.
func paging(kind string) http.HandlerFunc {
	events := map[string][2]string{"gitea": {"label", "close"}, "github": {"labeled", "closed"}}[kind]
	return func(w http.ResponseWriter, r *http.Request) {
		_, path, _ := strings.Cut(r.URL.Path, "/repos/o/r/")
		list, known := lists[kind][path]
		page, _ := strconv.Atoi(r.FormValue("page"))
		if r.URL.Path == "/api/graphql" {
			var asked struct{ Variables struct{ After string } }
			_ = json.NewDecoder(r.Body).Decode(&asked)
			page, _ = strconv.Atoi(cmp.Or(asked.Variables.After, "1"))
			list, known = [2]string{`{"isResolved": LAST, "comments": {"nodes": [{"fullDatabaseId": "500000000$N"}]}}`}, true
		}
		if !known || kind == "github" && path == "issues" && page > 1 && r.FormValue("after") != fmt.Sprint("cursor", page) {
			http.NotFound(w, r)
			return
		}
		var items []string
		for n := (page-1)*perPage + 1; n <= min(page*perPage, listed); n++ {
			event, result := events[0], "success"
			if n == listed {
				event, result = events[1], "failure"
			}
			items = append(items, strings.NewReplacer("EVENT", event, "RESULT", result, "LAST", fmt.Sprint(n == listed), "$N", fmt.Sprint(n)).Replace(list[0]))
		}
		body, more := "["+strings.Join(items, ",")+"]", page*perPage < listed
		if more && kind == "github" {
			w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?page=%d&after=cursor%[3]d>; rel="next"`, r.Host, r.URL.Path, page+1))
		}
		if list[1] != "" {
			body = fmt.Sprintf(`{%q: %s}`, list[1], body)
		} else if r.Method == http.MethodPost {
			body = fmt.Sprintf(`{"data": {"repository": {"pullRequest": {"reviewThreads": {"pageInfo": {"hasNextPage": %t, "endCursor": "%d"}, "nodes": %s}}}}}`, more, page+1, body)
		}
		fmt.Fprint(w, body)
	}
}

// clientOf returns a real client, whose token is "old" until it asks for a fresh one.
func clientOf(t *testing.T, kind, address string) hub.Forge {
	site, _ := url.Parse(address)
	at, token := hub.Address{Site: site, Owner: "o", Name: "r"}, "old"
	transport := &hub.Transport{Token: func(_ context.Context, fresh bool) (string, error) {
		if fresh {
			token = "new"
		}
		return token, nil
	}}
	if kind == "gitea" {
		return gitea.New(at, transport)
	}
	client, err := github.New(at, transport)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// readAll says what a client makes of each list.
func readAll(ctx context.Context, f hub.Forge) (said []string, errs []error) {
	note := func(value string, err error) { said, errs = append(said, value), append(errs, err) }
	issues, err := f.Issues(ctx, "agent")
	note(fmt.Sprint(len(issues), " issues"), err)
	note(f.Labeller(ctx, 1, "agent"))
	note(f.Closer(ctx, 1))
	pulls, err := f.Pulls(ctx, "b", time.Time{})
	note(fmt.Sprint(len(pulls), " pulls"), err)
	remarks, err := f.Remarks(ctx, 1)
	note(fmt.Sprint(len(remarks), " remarks, ", len(slices.DeleteFunc(remarks, func(r rules.Remark) bool { return !r.Settled })), " resolved"), err)
	checks, err := f.Checks(ctx, "c")
	note(fmt.Sprint(len(checks), " checks, ", len(rules.Tracked{}.Failures(checks)), " failed"), err)
	return said, errs
}

func TestClientsReadEveryPageWithARenewedToken(t *testing.T) {
	for kind, want := range map[string]string{
		"gitea":  "7 issues; u6; u7; 7 pulls; 14 remarks, 0 resolved; 7 checks, 1 failed",
		"github": "7 issues; u6; u7; 7 pulls; 21 remarks, 1 resolved; 14 checks, 2 failed",
	} {
		said, errs := readAll(t.Context(), clientOf(t, kind, serve(t, func(w http.ResponseWriter, r *http.Request) {
			// The token expires in the middle of the first list.
			if r.FormValue("page") != "1" && r.Header.Get("Authorization") != "token new" {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			paging(kind)(w, r)
		})))
		if got, err := strings.Join(said, "; "), errors.Join(errs...); got != want || err != nil {
			t.Errorf("%s: got %s (%v), want %s", kind, got, err, want)
		}
	}
}

func TestClientsGiveNoPartOfAListForTheWhole(t *testing.T) {
	for kind := range lists {
		_, errs := readAll(t.Context(), clientOf(t, kind, serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.FormValue("page") == "3" {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			paging(kind)(w, r)
		})))
		if slices.Contains(errs, nil) {
			t.Errorf("%s: %v", kind, errs)
		}
	}
}

func TestAGitHubThatTellsOfNoThreadsLosesNoRemark(t *testing.T) {
	for status, body := range map[int]string{http.StatusForbidden: "", http.StatusOK: `{"data": null, "errors": [{"message": "no such field"}]}`} {
		remarks, err := clientOf(t, "github", serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				http.Error(w, body, status)
				return
			}
			paging("github")(w, r)
		})).Remarks(t.Context(), 1)
		if len(remarks) != 3*listed || err != nil || slices.ContainsFunc(remarks, func(r rules.Remark) bool { return r.Settled }) {
			t.Errorf("%d: %+v, %v", status, remarks, err)
		}
	}
}

func TestADismissedApprovalRevivesNoRequestForChanges(t *testing.T) {
	for last, want := range map[string]string{"DISMISSED": rules.AwaitsReview, "COMMENTED": "changes requested"} {
		remarks, err := clientOf(t, "github", serve(t, func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasSuffix(r.URL.Path, "/reviews") {
				fmt.Fprint(w, "[]")
				return
			}
			fmt.Fprintf(w, `[{"id": 1, "state": "CHANGES_REQUESTED"}, {"id": 2, "state": %q}]`, last)
		})).Remarks(t.Context(), 1)
		if state, _ := (rules.Standing{Tracked: rules.Tracked{Shared: "c"}, Remarks: remarks}).State(); state != want || err != nil {
			t.Errorf("after %s: %s, %v", last, state, err)
		}
	}
}

func TestOnlyWhatIsQueuedIsDequeuedAndARefusalIsHeard(t *testing.T) {
	for _, queued := range []bool{false, true} {
		err := clientOf(t, "github", serve(t, func(w http.ResponseWriter, r *http.Request) {
			var asked struct{ Variables struct{ ID string } }
			if _ = json.NewDecoder(r.Body).Decode(&asked); asked.Variables.ID == "PR_1" {
				fmt.Fprint(w, `{"errors": [{"message": "not for you"}]}`)
				return
			}
			fmt.Fprintf(w, `{"data": {"repository": {"pullRequest": {"id": "PR_1", "isInMergeQueue": %t}}}}`, queued)
		})).Dequeue(t.Context(), 1)
		if (err != nil) != queued || queued && !strings.Contains(err.Error(), "not for you") {
			t.Errorf("queued %t: %v", queued, err)
		}
	}
}

func TestEveryCallOfAClientNamesTroubleThatConcernsAll(t *testing.T) {
	for _, c := range []struct {
		says             string
		status           int
		header           http.Header
		lasting, limited bool
	}{
		{"rate limit", 429, http.Header{"Retry-After": {"600"}}, false, true},
		{"rate limit", 403, http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {"9000000000"}}, false, true},
		{"does not accept the token", 401, nil, true, false},
		{"is failing", 503, nil, false, false},
		{"cannot be reached", 0, nil, false, false},
	} {
		for kind := range lists {
			var requests atomic.Int64
			ctx, f := t.Context(), clientOf(t, kind, serve(t, func(w http.ResponseWriter, _ *http.Request) {
				if requests.Add(1); c.status == 0 {
					panic(http.ErrAbortHandler)
				}
				maps.Copy(w.Header(), c.header)
				w.WriteHeader(c.status)
			}))
			_, errs := readAll(ctx, f)
			errs = append(errs,
				errOf(f.Issue(ctx, 1)), errOf(f.MayWrite(ctx, "eve")), errOf(f.Pull(ctx, 1)), errOf(f.Open(ctx, rules.Draft{})),
				f.Edit(ctx, 1, rules.Draft{Title: "Mend"}), f.Merge(ctx, rules.Pull{Number: 1}),
				f.Reply(ctx, 1, rules.Remark{}, "Done."), f.Reply(ctx, 1, rules.Remark{Thread: 2, File: "a", Line: 1}, "Done."),
				errOf(f.Log(ctx, "c", rules.Check{Job: 1, URL: "/actions/runs/1"})))
			for i, err := range errs {
				trouble, is := errors.AsType[*hub.Unavailable](err)
				if !is || !strings.Contains(trouble.Why, c.says) || trouble.Lasting != c.lasting || trouble.Until.IsZero() == c.limited {
					t.Errorf("%s, call %d, on %d: %#v", kind, i, c.status, err)
				}
			}
			if c.limited && requests.Load() != 1 {
				t.Errorf("%s: %d requests despite a rate limit", kind, requests.Load())
			}
		}
	}
}

func errOf[T any](_ T, err error) error { return err }
