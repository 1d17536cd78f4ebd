package forges

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	sdk "code.gitea.io/sdk/gitea"

	"taskwarden/e2e/need"
)

const (
	shop     = "shop"
	password = "a-password-for-tests"
)

const giteaSettings = `RUN_USER = %s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = %s/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_TIMEOUT = 20000
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = 3
[indexer]
ISSUE_INDEXER_TYPE = db
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
[log]
LEVEL = Warn
`

type gitea struct {
	tb      testing.TB
	address string
	tokens  map[string]string
	label   int64
}

// Gitea starts one. Its pages hold three items, so that every list has several.
func Gitea(tb testing.TB) *Site {
	tb.Helper()
	program := filepath.Join(need.Tools(), "gitea", "bin", "gitea")
	if _, err := os.Stat(program); err != nil {
		need.Missing(tb, "Gitea from conda-forge")
	}
	site, dir := newSite(tb, "gitea"), tb.TempDir()
	g := &gitea{tb: tb, tokens: map[string]string{}}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	g.must(err)
	port := listener.Addr().(*net.TCPAddr).Port
	g.must(os.WriteFile(filepath.Join(dir, "app.ini"), fmt.Appendf(nil, giteaSettings, "gitea", port, site.URL), 0o600))
	var output bytes.Buffer
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(program, append([]string{"-w", dir, "-c", filepath.Join(dir, "app.ini")}, args...)...)
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, []string{"HOME=" + dir, "USER=gitea", "PATH=/usr/local/bin:/usr/bin:/bin"}, &output, &output
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		if os.Geteuid() == 0 {
			// Gitea refuses to run as root.
			ids := []syscall.SysProcIDMap{{ContainerID: 4321, Size: 1}}
			cmd.SysProcAttr.Cloneflags, cmd.SysProcAttr.UidMappings, cmd.SysProcAttr.GidMappings = syscall.CLONE_NEWUSER, ids, ids
		}
		return cmd
	}
	server := command("web")
	g.must(listener.Close())
	g.must(server.Start())
	ended := make(chan struct{})
	go func() {
		_ = server.Wait()
		close(ended)
	}()
	tb.Cleanup(func() {
		_ = syscall.Kill(-server.Process.Pid, syscall.SIGKILL)
		<-ended
	})
	g.address = fmt.Sprint("http://127.0.0.1:", port)
	need.Eventually(tb, "Gitea to start", func() bool {
		select {
		case <-ended:
			tb.Fatalf("Gitea has ended:\n%s", output.String())
		default:
		}
		answer, err := http.Get(g.address + "/api/healthz")
		return err == nil && answer.Body.Close() == nil && answer.StatusCode == http.StatusOK
	})
	create := command("admin", "user", "create", "--admin", "--username", Boss, "--password", password, "--email", "boss@example.test", "--must-change-password=false")
	create.Stdout, create.Stderr = nil, nil
	if said, err := create.CombinedOutput(); err != nil {
		tb.Fatalf("create Gitea's first user: %v\n%s", err, said)
	}
	g.populate()
	behind, _ := url.Parse(g.address)
	proxy := httputil.NewSingleHostReverseProxy(behind)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	return site.serve(g, proxy)
}

func (g *gitea) populate() {
	for _, user := range []string{Boss, Bot, Mate, Stranger} {
		if user != Boss {
			g.done(g.as(Boss).AdminCreateUser(sdk.CreateUserOption{Username: user, Email: user + "@example.test", Password: password, MustChangePassword: new(false)}))
		}
		client, _ := sdk.NewClient(g.address, sdk.SetGiteaVersion(""), sdk.SetBasicAuth(user, password))
		token, _, err := client.CreateAccessToken(sdk.CreateAccessTokenOption{Name: "test", Scopes: []sdk.AccessTokenScope{sdk.AccessTokenScopeAll}})
		g.must(err)
		g.tokens[user] = token.Token
	}
	boss := g.as(Boss)
	g.done(boss.CreateRepo(sdk.CreateRepoOption{Name: shop, DefaultBranch: "main"}))
	g.SetWriter(Bot, true)
	g.SetWriter(Mate, true)
	label, _, err := boss.CreateLabel(Boss, shop, sdk.CreateLabelOption{Name: Label, Color: "#00aabb"})
	g.must(err)
	g.label = label.ID
	g.done(boss.CreateBranchProtection(Boss, shop, sdk.CreateBranchProtectionOption{
		RuleName: "main", EnablePush: true, EnablePushWhitelist: true, PushWhitelistUsernames: []string{Boss}, RequiredApprovals: 1,
	}))
}

func (g *gitea) must(err error) {
	g.tb.Helper()
	if err != nil {
		g.tb.Fatal("Gitea: ", err)
	}
}

// done checks a call whose answer is of no interest.
func (g *gitea) done(_ any, _ *sdk.Response, err error) {
	g.tb.Helper()
	g.must(err)
}

func (g *gitea) as(user string) *sdk.Client {
	client, _ := sdk.NewClient(g.address, sdk.SetGiteaVersion(""), sdk.SetToken(g.tokens[user]))
	return client
}

func pages[T any](g *gitea, read func(sdk.ListOptions) ([]T, *sdk.Response, error)) (all []T) {
	for page := 1; ; page++ {
		items, _, err := read(sdk.ListOptions{Page: page, PageSize: 3})
		if g.must(err); len(items) == 0 {
			return all
		}
		all = append(all, items...)
	}
}

func (g *gitea) Token(user string) string { return g.tokens[user] }

func (g *gitea) OpenIssue(user, title, body string) int {
	issue, _, err := g.as(user).CreateIssue(Boss, shop, sdk.CreateIssueOption{Title: title, Body: body})
	g.must(err)
	return int(issue.Index)
}

func (g *gitea) EditIssue(user string, number int, body string) {
	g.done(g.as(user).EditIssue(Boss, shop, int64(number), sdk.EditIssueOption{Body: &body}))
}

func (g *gitea) Label(user string, number int, on bool) {
	if on {
		g.done(g.as(user).AddIssueLabels(Boss, shop, int64(number), sdk.IssueLabelsOption{Labels: []int64{g.label}}))
		return
	}
	_, err := g.as(user).DeleteIssueLabel(Boss, shop, int64(number), g.label)
	g.must(err)
}

func (g *gitea) SetOpen(user string, number int, open bool) {
	state := map[bool]sdk.StateType{true: sdk.StateOpen, false: sdk.StateClosed}[open]
	g.done(g.as(user).EditIssue(Boss, shop, int64(number), sdk.EditIssueOption{State: &state}))
}

func (g *gitea) IsOpen(number int) bool {
	issue, _, err := g.as(Boss).GetIssue(Boss, shop, int64(number))
	g.must(err)
	return issue.State == sdk.StateOpen
}

func (g *gitea) SetWriter(user string, may bool) {
	access := map[bool]sdk.AccessMode{true: sdk.AccessModeWrite, false: sdk.AccessModeRead}[may]
	_, err := g.as(Boss).AddCollaborator(Boss, shop, user, sdk.AddCollaboratorOption{Permission: &access})
	g.must(err)
}

func (g *gitea) Pulls() (pulls []Pull) {
	for _, p := range slices.Backward(pages(g, func(page sdk.ListOptions) ([]*sdk.PullRequest, *sdk.Response, error) {
		return g.as(Boss).ListRepoPullRequests(Boss, shop, sdk.ListPullRequestsOptions{ListOptions: page, State: sdk.StateAll})
	})) {
		pull := Pull{Number: int(p.Index), Title: p.Title, Body: p.Body, Branch: p.Head.Name, Base: p.Base.Ref, Head: p.Head.Sha, Open: p.State == sdk.StateOpen, Merged: p.HasMerged, Mergeable: p.Mergeable}
		if p.HasMerged {
			pull.Commit = *p.MergedCommitID
		}
		pulls = append(pulls, pull)
	}
	slices.SortFunc(pulls, func(a, b Pull) int { return a.Number - b.Number })
	return pulls
}

func (g *gitea) Comment(user string, number int, body string) {
	g.done(g.as(user).CreateIssueComment(Boss, shop, int64(number), sdk.CreateIssueCommentOption{Body: body}))
}

func (g *gitea) Review(user string, number int, event, body string, lines ...Comment) {
	pull, _, err := g.as(user).GetPullRequest(Boss, shop, int64(number))
	g.must(err)
	review := sdk.CreatePullReviewOptions{State: sdk.ReviewStateType(strings.Replace(event, "APPROVE", "APPROVED", 1)), Body: body, CommitID: pull.Head.Sha}
	for _, line := range lines {
		review.Comments = append(review.Comments, sdk.CreatePullReviewComment{Path: line.File, NewLineNum: int64(line.Line), Body: line.Body})
	}
	g.done(g.as(user).CreatePullReview(Boss, shop, int64(number), review))
}

func (g *gitea) Comments(number int) (all []Comment) {
	boss := g.as(Boss)
	comments, _, err := boss.ListIssueComments(Boss, shop, int64(number), sdk.ListIssueCommentOptions{})
	g.must(err)
	for _, c := range comments {
		all = append(all, Comment{Author: c.Poster.UserName, Body: c.Body})
	}
	for _, review := range pages(g, func(page sdk.ListOptions) ([]*sdk.PullReview, *sdk.Response, error) {
		return boss.ListPullReviews(Boss, shop, int64(number), sdk.ListPullReviewsOptions{ListOptions: page})
	}) {
		lines, _, err := boss.ListPullReviewComments(Boss, shop, int64(number), review.ID)
		g.must(err)
		for _, c := range lines {
			all = append(all, Comment{Author: c.Reviewer.UserName, Body: c.Body, File: c.Path, Line: int(c.LineNum)})
		}
	}
	return all
}

func (g *gitea) Report(commit, name, state, text string) {
	g.done(g.as(Mate).CreateStatus(Boss, shop, commit, sdk.CreateStatusOption{Context: name, State: sdk.StatusState(state), Description: text}))
}

func (g *gitea) Merge(number int, how string) {
	g.Review(Mate, number, "APPROVE", "")
	need.Eventually(g.tb, "Gitea to merge", func() bool {
		merged, _, err := g.as(Mate).MergePullRequest(Boss, shop, int64(number), sdk.MergePullRequestOption{Style: sdk.MergeStyle(how), DeleteBranchAfterMerge: new(true)})
		return merged && err == nil
	})
}

func (g *gitea) RequireUpToDate() {
	g.done(g.as(Boss).EditBranchProtection(Boss, shop, "main", sdk.EditBranchProtectionOption{BlockOnOutdatedBranch: new(true)}))
}
