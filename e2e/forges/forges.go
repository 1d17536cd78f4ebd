// Package forges runs forges on loopback for the scenarios: a real Gitea, and a
// stand-in for GitHub that follows its API description. Each has the repository
// boss/shop, whose main is protected, and four accounts.
package forges

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

// The accounts. Boss owns the repository, Bot and Mate may write to it, and Stranger may only read.
const (
	Boss     = "boss"
	Bot      = "bot"
	Mate     = "mate"
	Stranger = "stranger"
)

// Label is on no issue at first.
const Label = "agent"

// Pull is a pull request as a person sees it.
type Pull struct {
	Number                          int
	Title, Body, Branch, Base, Head string
	Open, Merged                    bool
	Commit                          string
	// Mergeable is false while Gitea looks for conflicts, and always true on the stand-in.
	Mergeable bool
}

// Comment is one in the conversation, or with a File one on a line.
type Comment struct {
	Author, Body, File string
	Line               int
}

// People is what people do on a forge. A call that fails ends the test.
type People interface {
	Token(user string) string
	OpenIssue(user, title, body string) int
	EditIssue(user string, number int, body string)
	Label(user string, number int, on bool)
	// SetOpen closes or reopens an issue or a pull request.
	SetOpen(user string, number int, open bool)
	IsOpen(number int) bool
	// SetWriter gives or takes write access.
	SetWriter(user string, may bool)

	Pulls() []Pull
	Comment(user string, number int, body string)
	// Review has the event APPROVE, REQUEST_CHANGES or COMMENT.
	Review(user string, number int, event, body string, lines ...Comment)
	Comments(number int) []Comment
	// Report sets a check to pending, success or failure. Only GitHub's has a log, and Gitea's has the text as its description.
	Report(commit, name, state, text string)
	// FailAction has a job of the forge's own CI fail with a log. On Gitea that takes a workflow that runs on "scripted".
	FailAction(commit, log string)
	// Merge is by merge, squash or rebase, with Mate's approval.
	Merge(number int, how string)
	// RequireUpToDate has main refuse a branch that lacks some of it.
	RequireUpToDate()
}

// Site is a forge behind a front that can make it fail.
type Site struct {
	People
	// Kind is the value of forge.use.
	Kind, URL string

	mu        sync.Mutex
	intercept Intercept
	behind    http.Handler
}

// Intercept takes the place of the forge, for the API and for git. It may pass a request on.
type Intercept func(w http.ResponseWriter, r *http.Request, forge http.Handler)

func newSite(tb testing.TB, kind string) *Site {
	s := &Site{Kind: kind}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		intercept, forge := s.intercept, s.behind
		s.mu.Unlock()
		if intercept != nil {
			intercept(w, r, forge)
		} else {
			forge.ServeHTTP(w, r)
		}
	}))
	tb.Cleanup(front.Close)
	s.URL = front.URL
	return s
}

// serve puts the forge behind the front, which is listening already.
func (s *Site) serve(people People, forge http.Handler) *Site {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.People, s.behind = people, forge
	return s
}

// IsWrite reports whether a request may change anything.
func IsWrite(r *http.Request) bool {
	return r.Method != http.MethodGet && !strings.HasSuffix(r.URL.Path, "/git-upload-pack") && r.URL.Path != "/api/graphql"
}

// Intercept sets what answers from now on, or with nil the forge again.
func (s *Site) Intercept(intercept Intercept) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = intercept
}

// Remote is the repository's URL for git, with a user's login if one is named.
func (s *Site) Remote(user string) string {
	if user == "" {
		return s.URL + "/boss/shop.git"
	}
	return strings.Replace(s.Remote(""), "://", "://"+user+":"+s.Token(user)+"@", 1)
}
