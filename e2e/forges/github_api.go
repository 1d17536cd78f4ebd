package forges

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	sdk "github.com/google/go-github/v93/github"
)

// call is a request to the API, from an account.
type call struct {
	*http.Request
	header http.Header
	user   string
	// item is the issue or pull request that the path names, and body what a write says.
	item *item
	body struct {
		Title, Body, Head, Base, State, SHA string
		Method                              string `json:"merge_method"`
	}
}

type message struct {
	Message string `json:"message"`
}

func (g *StandIn) userOf(r *http.Request) string {
	_, given, basic := r.BasicAuth()
	if !basic {
		_, given, _ = strings.Cut(r.Header.Get("Authorization"), " ")
	}
	for _, user := range []string{Boss, Bot, Mate, Stranger} {
		if given == g.Token(user) {
			return user
		}
	}
	return ""
}

// page cuts a list as the request asks, and links to the rest.
func page[T any](c *call, all []T) []T {
	const size = 3
	query := c.URL.Query()
	number, _ := strconv.Atoi(cmp.Or(query.Get("page"), "1"))
	if query.Set("page", fmt.Sprint(number+1)); len(all) > number*size {
		c.header.Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, c.Host, c.URL.Path, query.Encode()))
	}
	return append([]T{}, all[min((number-1)*size, len(all)):min(number*size, len(all))]...)
}

func (g *StandIn) routes(descriptionFile string) http.Handler {
	mux, description := http.NewServeMux(), describe(g.tb, descriptionFile)
	route := func(pattern string, answer func(*call) (int, any)) {
		method, path, _ := strings.Cut(pattern, " ")
		mux.HandleFunc(method+" /api/v3/repos/boss/shop"+path, func(w http.ResponseWriter, r *http.Request) {
			c := &call{Request: r, header: w.Header(), user: g.userOf(r)}
			sent, _ := io.ReadAll(r.Body)
			_ = json.Unmarshal(sent, &c.body)
			defer g.lock()()
			number, err := strconv.Atoi(cmp.Or(r.PathValue("issue_number"), r.PathValue("pull_number")))
			status, value := http.StatusNotFound, any(message{"Not Found"})
			if c.user == "" {
				status, value = http.StatusUnauthorized, message{"Bad credentials"}
			} else if err != nil || number <= len(g.items) {
				if err == nil {
					c.item = g.items[number-1]
				}
				status, value = answer(c)
			}
			body, _ := json.Marshal(value)
			for _, fault := range description.faults(method, "/repos/{owner}/{repo}"+path, r.URL.Query(), sent, status, body) {
				g.tb.Errorf("%s does not fit the API description: %s", pattern, fault)
			}
			tag := fmt.Sprintf(`"%x"`, sha256.Sum256(append(body, w.Header().Get("Link")...)))
			if w.Header().Set("ETag", tag); status == http.StatusOK && r.Header.Get("If-None-Match") == tag {
				status, body = http.StatusNotModified, nil
			}
			w.WriteHeader(status)
			_, _ = w.Write(body)
		})
	}
	g.issueRoutes(route)
	g.pullRoutes(route)
	g.checkRoutes(route)
	mux.HandleFunc("POST /api/graphql", g.serveGraph)
	mux.HandleFunc("/boss/shop.git/", g.serveGit)
	mux.HandleFunc("/api/v3/", func(w http.ResponseWriter, r *http.Request) {
		g.tb.Errorf("the stand-in for GitHub has no %s %s", r.Method, r.URL)
		http.NotFound(w, r)
	})
	return mux
}

// serveGraph knows the merge queue. Nobody resolves a thread here; the client's own tests have some that are.
func (g *StandIn) serveGraph(w http.ResponseWriter, r *http.Request) {
	var asked struct {
		Query     string
		Variables struct {
			Number int
			ID     string
		}
	}
	_ = json.NewDecoder(r.Body).Decode(&asked)
	defer g.lock()()
	if strings.Contains(asked.Query, "dequeuePullRequest") {
		g.queue = slices.DeleteFunc(g.queue, func(number int) bool { return fmt.Sprint("PR_", number) == asked.Variables.ID })
		fmt.Fprint(w, `{"data": {"dequeuePullRequest": {"clientMutationId": null}}}`)
		return
	}
	fmt.Fprintf(w, `{"data": {"repository": {"pullRequest": {"id": "PR_%d", "isInMergeQueue": %t, "reviewThreads": {"pageInfo": {"hasNextPage": false}, "nodes": []}}}}}`,
		asked.Variables.Number, slices.Contains(g.queue, asked.Variables.Number))
}

// serveGit takes only logins, as for a private repository.
func (g *StandIn) serveGit(w http.ResponseWriter, r *http.Request) {
	user := g.userOf(r)
	if user == "" {
		w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	// CGI needs to know the length.
	body, _ := io.ReadAll(r.Body)
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	git, _ := exec.LookPath("git")
	(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + g.root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=" + user}}).ServeHTTP(w, r)
}

type router func(pattern string, answer func(*call) (int, any))

func (g *StandIn) issueRoutes(route router) {
	route("GET /issues", func(c *call) (int, any) {
		var found []sdk.Issue
		for _, it := range g.items {
			if it.GetState() == c.FormValue("state") && it.Labels != nil && c.FormValue("labels") == Label {
				found = append(found, it.Issue)
			}
		}
		return 200, page(c, found)
	})
	route("GET /issues/{issue_number}", func(c *call) (int, any) { return 200, c.item.Issue })
	route("GET /issues/{issue_number}/events", func(c *call) (int, any) { return 200, page(c, c.item.events) })
	route("GET /issues/{issue_number}/comments", func(c *call) (int, any) { return 200, page(c, c.item.comments) })
	route("POST /issues/{issue_number}/comments", func(c *call) (int, any) { return 201, g.comment(c.item, c.user, c.body.Body) })
	route("GET /collaborators/{username}/permission", func(c *call) (int, any) {
		return 200, sdk.RepositoryPermissionLevel{Permission: new(map[bool]string{true: "write", false: "read"}[g.writers[c.PathValue("username")]])}
	})
}

func (g *StandIn) pullOf(it *item, whole bool) sdk.PullRequest {
	repository := &sdk.Repository{ID: new(int64(1))}
	p := sdk.PullRequest{
		ID: it.ID, Number: it.Number, Title: it.Title, Body: it.Body, State: it.State, User: it.User, HTMLURL: it.HTMLURL,
		Head: &sdk.PullRequestBranch{Ref: &it.branch, SHA: new(g.headOf(it)), Repo: repository}, Base: &sdk.PullRequestBranch{Ref: &it.base, Repo: repository},
		// Before a merge, this is a trial one that no branch has.
		MergeCommitSHA: new(cmp.Or(it.commit, strings.Repeat("f", 40))),
	}
	if it.commit != "" {
		p.MergedAt = now()
	}
	if whole {
		p.Merged, p.MergeableState = new(it.commit != ""), new(g.mergeState(it))
	}
	return p
}

func (g *StandIn) pullRoutes(route router) {
	route("GET /pulls", func(c *call) (int, any) {
		var found []sdk.PullRequest
		for _, it := range g.items {
			if Boss+":"+it.branch == c.FormValue("head") && (c.FormValue("state") == "all" || it.GetState() == "open") {
				found = append(found, g.pullOf(it, false))
			}
		}
		return 200, page(c, found)
	})
	route("POST /pulls", func(c *call) (int, any) {
		twice := slices.ContainsFunc(g.items, func(it *item) bool {
			return it.branch == c.body.Head && it.base == c.body.Base && it.GetState() == "open"
		})
		if twice || g.tip(c.body.Head) == "" || g.tip(c.body.Base) == "" {
			return 422, message{"Validation Failed"}
		}
		it := g.add("pull", c.user, c.body.Title, c.body.Body)
		it.branch, it.base, it.PullRequestLinks = c.body.Head, c.body.Base, &sdk.PullRequestLinks{HTMLURL: it.HTMLURL}
		return 201, g.pullOf(it, true)
	})
	route("GET /pulls/{pull_number}", func(c *call) (int, any) { return 200, g.pullOf(c.item, true) })
	route("PATCH /pulls/{pull_number}", func(c *call) (int, any) {
		it := c.item
		it.Title, it.Body, it.State = new(cmp.Or(c.body.Title, *it.Title)), new(cmp.Or(c.body.Body, *it.Body)), new(cmp.Or(c.body.State, *it.State))
		it.base = cmp.Or(c.body.Base, it.base)
		return 200, g.pullOf(it, true)
	})
	route("GET /pulls/{pull_number}/reviews", func(c *call) (int, any) { return 200, page(c, c.item.reviews) })
	route("GET /pulls/{pull_number}/comments", func(c *call) (int, any) { return 200, page(c, c.item.lines) })
	route("POST /pulls/{pull_number}/comments/{comment_id}/replies", func(c *call) (int, any) {
		for _, first := range c.item.lines {
			if fmt.Sprint(first.GetID()) == c.PathValue("comment_id") && first.InReplyTo == nil {
				reply := *first
				reply.ID, reply.InReplyTo, reply.User, reply.Body = g.id(), first.ID, account(c.user), &c.body.Body
				c.item.lines = append(c.item.lines, &reply)
				return 201, reply
			}
		}
		return 404, message{"Not Found"}
	})
	route("GET /rules/branches/{branch}", func(*call) (int, any) {
		if g.queue == nil {
			return 200, json.RawMessage(`[]`)
		}
		return 200, json.RawMessage(`[{"type": "merge_queue", "ruleset_id": 1, "parameters": {"merge_method": "SQUASH"}}]`)
	})
	// Like an administrator's, this merge goes past the branch's rules. The repository allows no squash.
	route("PUT /pulls/{pull_number}/merge", func(c *call) (int, any) {
		switch {
		case c.body.SHA != "" && c.body.SHA != g.headOf(c.item):
			return 409, message{"Head branch was modified. Review and try the merge again."}
		case c.body.Method == "squash":
			return 405, message{"Squash merges are not allowed on this repository."}
		case g.queue != nil || !g.merge(c.item, c.body.Method):
			return 405, message{"Pull Request is not mergeable"}
		}
		return 200, sdk.PullRequestMergeResult{SHA: &c.item.commit, Merged: new(true)}
	})
	route("PUT /pulls/{pull_number}/merge-async", func(c *call) (int, any) {
		g.queue = append(g.queue, c.item.GetNumber())
		return 202, sdk.PullRequestMergeAsyncResult{Status: new("pending")}
	})
}

func (g *StandIn) checkRoutes(route router) {
	route("GET /commits/{ref}/check-runs", func(c *call) (int, any) {
		runs := g.runs[c.PathValue("ref")]
		return 200, sdk.ListCheckRunsResults{Total: new(len(runs)), CheckRuns: page(c, runs)}
	})
	// The combined state is pending where there are no statuses.
	route("GET /commits/{ref}/status", func(c *call) (int, any) {
		return 200, sdk.CombinedStatus{State: new("pending"), Statuses: page(c, g.statuses[c.PathValue("ref")])}
	})
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			g.tb.Error("the token was sent to the site that stores logs")
		}
		id, _ := strconv.ParseInt(r.URL.Path[1:], 10, 64)
		defer g.lock()()
		fmt.Fprintf(w, "%s2026-01-01T00:00:00.0000000Z %s\n", strings.Repeat("2026-01-01T00:00:00.0000000Z compiling\n", 5000), g.texts[id])
	}))
	g.tb.Cleanup(store.Close)
	route("GET /actions/jobs/{job_id}/logs", func(c *call) (int, any) {
		c.header.Set("Location", store.URL+"/"+c.PathValue("job_id"))
		return 302, nil
	})
}
