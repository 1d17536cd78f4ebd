package forges

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/google/go-github/v93/github"
)

// StandIn is the state of the stand-in for GitHub. Its git is real.
type StandIn struct {
	tb   testing.TB
	site *Site
	// root holds boss/shop.git.
	root string

	mu      sync.Mutex
	lastID  int64
	writers map[string]bool
	// items are the issues and pull requests, by their numbers less one.
	items    []*item
	runs     map[string][]*sdk.CheckRun
	statuses map[string][]*sdk.RepoStatus
	texts    map[int64]string
	upToDate bool
	// queue is nil unless main has a merge queue.
	queue []int
}

type item struct {
	sdk.Issue
	events   []*sdk.IssueEvent
	comments []*sdk.IssueComment
	// The rest is for a pull request. head is the last commit that its branch was seen at.
	branch, base, head, commit string
	reviews                    []*sdk.PullRequestReview
	lines                      []*sdk.PullRequestComment
}

// GitHub starts the stand-in. Its pages hold three items. With the path of the API
// description, it fails the test for any request or answer that does not fit that.
func GitHub(tb testing.TB, description string) *Site {
	tb.Helper()
	g := &StandIn{
		tb: tb, site: newSite(tb, "github"), root: tb.TempDir(), writers: map[string]bool{Boss: true, Bot: true, Mate: true},
		runs: map[string][]*sdk.CheckRun{}, statuses: map[string][]*sdk.RepoStatus{}, texts: map[int64]string{},
	}
	if err := os.MkdirAll(g.gitDir(), 0o755); err != nil {
		tb.Fatal(err)
	}
	g.git("init", "-q", "--bare", "-b", "main")
	hook := "#!/bin/sh\n[ \"$1\" != refs/heads/main ] || [ \"$REMOTE_USER\" = boss ] || { echo 'main is protected'; exit 1; }\n"
	if err := os.WriteFile(filepath.Join(g.gitDir(), "hooks", "update"), []byte(hook), 0o755); err != nil {
		tb.Fatal(err)
	}
	return g.site.serve(g, g.routes(description))
}

func (g *StandIn) gitDir() string { return filepath.Join(g.root, Boss, "shop.git") }

// git returns "" if git fails.
func (g *StandIn) git(args ...string) string {
	cmd := exec.Command("git", append([]string{"-c", "user.name=GitHub", "-c", "user.email=forge@example.test"}, args...)...)
	cmd.Dir, cmd.Env = g.gitDir(), []string{"GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(out))
}

func (g *StandIn) tip(branch string) string {
	return g.git("rev-parse", "-q", "--verify", "refs/heads/"+branch)
}

func (g *StandIn) lock() func() {
	g.mu.Lock()
	return g.mu.Unlock
}

func (g *StandIn) id() *int64 {
	g.lastID++
	return new(g.lastID)
}

func now() *sdk.Timestamp { return &sdk.Timestamp{Time: time.Now().Truncate(time.Second)} }

func account(user string) *sdk.User { return &sdk.User{Login: &user} }

func (g *StandIn) add(kind, user, title, body string) *item {
	number := len(g.items) + 1
	it := &item{Issue: sdk.Issue{
		ID: g.id(), Number: &number, Title: &title, Body: &body, User: account(user), State: new("open"), UpdatedAt: now(),
		HTMLURL: new(fmt.Sprintf("%s/boss/shop/%s/%d", g.site.URL, kind, number)),
	}}
	g.items = append(g.items, it)
	return it
}

// Token implements People, as the other exported methods do but for MergeQueue.
func (g *StandIn) Token(user string) string { return "opaque-for-" + user + "-only" }

func (g *StandIn) OpenIssue(user, title, body string) int {
	defer g.lock()()
	return g.add("issues", user, title, body).GetNumber()
}

func (g *StandIn) EditIssue(_ string, number int, body string) {
	defer g.lock()()
	g.items[number-1].Body = &body
}

func (g *StandIn) Label(user string, number int, on bool) {
	defer g.lock()()
	it, event := g.items[number-1], "unlabeled"
	if it.Labels = nil; on {
		it.Labels, event = []*sdk.Label{{Name: Label}}, "labeled"
	}
	it.events = append(it.events, &sdk.IssueEvent{ID: g.id(), Event: &event, Actor: account(user), Label: &sdk.Label{Name: Label}})
}

func (g *StandIn) SetOpen(user string, number int, open bool) {
	defer g.lock()()
	it, state, event := g.items[number-1], "closed", "closed"
	if open {
		state, event = "open", "reopened"
	}
	it.State, it.events = &state, append(it.events, &sdk.IssueEvent{ID: g.id(), Event: &event, Actor: account(user)})
}

func (g *StandIn) IsOpen(number int) bool {
	defer g.lock()()
	return g.items[number-1].GetState() == "open"
}

func (g *StandIn) SetWriter(user string, may bool) {
	defer g.lock()()
	g.writers[user] = may
}

func (g *StandIn) headOf(it *item) string {
	if tip := g.tip(it.branch); tip != "" && it.GetState() == "open" {
		it.head = tip
	}
	return it.head
}

func (g *StandIn) Pulls() (pulls []Pull) {
	defer g.lock()()
	for _, it := range g.items {
		if it.branch != "" {
			pulls = append(pulls, Pull{it.GetNumber(), it.GetTitle(), it.GetBody(), it.branch, it.base, g.headOf(it), it.GetState() == "open", it.commit != "", it.commit, true})
		}
	}
	return pulls
}

func (g *StandIn) Comment(user string, number int, body string) {
	defer g.lock()()
	g.comment(g.items[number-1], user, body)
}

func (g *StandIn) comment(it *item, user, body string) *sdk.IssueComment {
	it.comments = append(it.comments, &sdk.IssueComment{ID: g.id(), User: account(user), Body: &body, CreatedAt: now()})
	return it.comments[len(it.comments)-1]
}

func (g *StandIn) Review(user string, number int, event, body string, lines ...Comment) {
	defer g.lock()()
	it := g.items[number-1]
	state := map[string]string{"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}[event]
	review := &sdk.PullRequestReview{ID: g.id(), User: account(user), Body: &body, State: &state, SubmittedAt: now()}
	it.reviews = append(it.reviews, review)
	for _, line := range lines {
		it.lines = append(it.lines, &sdk.PullRequestComment{
			ID: g.id(), PullRequestReviewID: review.ID, User: account(user), Body: &line.Body, CreatedAt: now(),
			Path: &line.File, Line: &line.Line, OriginalLine: &line.Line, Side: new("RIGHT"), OriginalCommitID: new(g.headOf(it)),
		})
	}
}

func (g *StandIn) Comments(number int) (all []Comment) {
	defer g.lock()()
	for _, c := range g.items[number-1].comments {
		all = append(all, Comment{Author: c.User.GetLogin(), Body: c.GetBody()})
	}
	for _, c := range g.items[number-1].lines {
		all = append(all, Comment{c.User.GetLogin(), c.GetBody(), c.GetPath(), c.GetLine()})
	}
	return all
}

// Report makes a commit status of a name with a slash, and a run of GitHub Actions of any other.
func (g *StandIn) Report(commit, name, state, text string) {
	defer g.lock()()
	if strings.Contains(name, "/") {
		others := slices.DeleteFunc(g.statuses[commit], func(s *sdk.RepoStatus) bool { return s.GetContext() == name })
		g.statuses[commit] = append(others, &sdk.RepoStatus{ID: g.id(), Context: &name, State: &state, Description: &text})
		return
	}
	run := &sdk.CheckRun{ID: g.id(), Name: &name, HeadSHA: &commit, Status: new("in_progress"), App: &sdk.App{Slug: new("github-actions")}}
	if g.texts[*run.ID] = text; state != "pending" {
		run.Status, run.Conclusion = new("completed"), &state
	}
	g.runs[commit] = append(slices.DeleteFunc(g.runs[commit], func(r *sdk.CheckRun) bool { return r.GetName() == name }), run)
}

func (g *StandIn) FailAction(commit, log string) { g.Report(commit, "test", "failure", log) }

func (g *StandIn) RequireUpToDate() {
	defer g.lock()()
	g.upToDate = true
}

// MergeQueue gives main one, and lists the pull requests in it.
func (g *StandIn) MergeQueue() []int {
	defer g.lock()()
	g.queue = append([]int{}, g.queue...)
	return slices.Clone(g.queue)
}

// mergeState says what the rules of main make of a pull request.
func (g *StandIn) mergeState(it *item) string {
	approved := slices.ContainsFunc(it.reviews, func(r *sdk.PullRequestReview) bool { return r.GetState() == "APPROVED" && g.writers[r.User.GetLogin()] })
	switch head := g.headOf(it); {
	case g.git("merge-tree", "--write-tree", it.base, head) == "":
		return "dirty"
	case it.base == "main" && !approved:
		return "blocked"
	case it.base == "main" && g.upToDate && g.git("merge-base", it.base, head) != g.tip(it.base):
		return "behind"
	}
	return "clean"
}

func (g *StandIn) Merge(number int, how string) {
	defer g.lock()()
	if !g.merge(g.items[number-1], how) {
		g.tb.Fatalf("pull request %d does not merge", number)
	}
}

// merge also deletes the branch, moves the pull requests that stood on it, and closes the issues that its text or its commits name.
// A rebase is a squash here: either way the commit is a new one.
func (g *StandIn) merge(it *item, how string) bool {
	head, base := g.headOf(it), g.tip(it.base)
	args := []string{"commit-tree", g.git("merge-tree", "--write-tree", base, head), "-m", it.GetTitle(), "-p", base}
	if how == "merge" {
		args = append(args, "-p", head)
	}
	if it.commit = g.git(args...); it.commit == "" {
		return false
	}
	g.git("update-ref", "refs/heads/"+it.base, it.commit, base)
	g.git("update-ref", fmt.Sprintf("refs/pull/%d/head", it.GetNumber()), head)
	g.git("update-ref", "-d", "refs/heads/"+it.branch)
	it.State = new("closed")
	said := it.GetTitle() + "\n" + it.GetBody() + "\n" + g.git("log", "--format=%B", base+".."+head)
	for _, other := range g.items {
		if other.base == it.branch {
			other.base = it.base
		}
		if it.base == "main" && regexp.MustCompile(fmt.Sprintf(`(?i)\b(close[sd]?|fix(e[sd])?|resolve[sd]?):?\s+#%d\b`, other.GetNumber())).MatchString(said) {
			other.State = new("closed")
		}
	}
	return true
}
