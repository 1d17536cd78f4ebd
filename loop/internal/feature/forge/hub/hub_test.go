package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"
)

func TestLocate(t *testing.T) {
	for _, c := range [][3]string{
		{"git@forge.test:o/r.git", "", "https://forge.test o r"},
		{"ssh://git@forge.test:2222/o/r.git/", "", "https://forge.test o r"},
		{"https://me:secret@forge.test:8443/git/o/r", "", "https://forge.test:8443/git o r"},
		{"http://127.0.0.1:3000/o/r.git", "", "http://127.0.0.1:3000 o r"},
		{"work:o/r", "http://forge.test/", "http://forge.test o r"},
		{"/srv/o/r.git", "https://forge.test", "https://forge.test o r"},
		{"http://me:secret@forge.test/o/r", "", "unencrypted"},
		{"https://me:secret@forge.test:port/o/r", "", "cannot be read"},
		{"/srv/o/r.git", "", "set forge.url"},
		{"https://forge.test/r", "", "OWNER/NAME"},
	} {
		at, err := Locate(c[0], c[1])
		got := fmt.Sprint(err)
		if err == nil {
			got = strings.Join([]string{at.Site.String(), at.Owner, at.Name}, " ")
		}
		if !strings.Contains(got, c[2]) || strings.Contains(got, "secret") {
			t.Errorf("%s: got %s, want %s", c[0], got, c[2])
		}
	}
}

func TestPagesThatShiftOrNeverEnd(t *testing.T) {
	id := func(n int64) int64 { return n }
	got, err := All(id, func(page int) ([]int64, bool, error) { return [][]int64{{1, 2}, {2, 3}, {2, 3}}[page-1], true, nil })
	if fmt.Sprint(got, err) != "[1 2 3] <nil>" {
		t.Error(got, err)
	}
	if got, err := All(id, func(page int) ([]int64, bool, error) { return []int64{int64(page)}, true, nil }); got != nil || err == nil {
		t.Error("a part of a list was given for all of it")
	}
}

func serve(t *testing.T, handler http.HandlerFunc) (*Transport, string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	site, _ := url.Parse(server.URL)
	token := "old"
	return &Transport{API: site, Token: func(_ context.Context, fresh bool) (string, error) {
		if fresh {
			token = "new"
		}
		return token, nil
	}}, server.URL
}

func TestTheTokenIsRenewedAndStaysOnItsSite(t *testing.T) {
	_, elsewhere := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, strings.Repeat("x", 5*maxLog), "the end", r.Header.Get("Authorization"))
	})
	transport, site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "token new" || r.URL.Path == "/never" {
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			http.Redirect(w, r, elsewhere, http.StatusFound)
		}
	})
	if end, err := transport.End(t.Context(), site); err != nil || len(end) != maxLog || !strings.HasSuffix(end, "the end") {
		t.Errorf("got %d bytes that end in %q, %v", len(end), end[max(len(end)-20, 0):], err)
	}
	if _, err := transport.Client().Post(site, "text/plain", strings.NewReader("a write")); !Refused(err, http.StatusFound) {
		t.Errorf("a write that was sent elsewhere: %v", err)
	}
	_, err := transport.End(t.Context(), site+"/never")
	if trouble, is := errors.AsType[*Unavailable](err); !is || !trouble.Lasting {
		t.Errorf("a token that stays bad: %v", err)
	}
}

func TestRequestsAreConditionalAndKeepToLimits(t *testing.T) {
	var seen []string
	transport, site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		seen = append(seen, r.URL.Path+r.Header.Get("If-None-Match"))
		switch w.Header().Set("ETag", "v1"); {
		case r.URL.Path == "/limit":
			w.WriteHeader(http.StatusTooManyRequests)
		case r.Header.Get("If-None-Match") == "v1":
			w.WriteHeader(http.StatusNotModified)
		default:
			fmt.Fprint(w, "7")
		}
	})
	var got []int
	for _, path := range []string{"/a", "/a", "/limit", "/a"} {
		n, _ := JSON[int](t.Context(), transport, site+path)
		got = append(got, n)
	}
	if fmt.Sprint(got, seen) != "[7 7 0 0] [/a /av1 /limit]" {
		t.Error(got, seen)
	}
}

func TestWhenALimitEnds(t *testing.T) {
	now, theirs := time.Unix(1e9, 0), time.Unix(2e9, 0).UTC()
	for _, c := range []struct {
		status  int
		header  http.Header
		message string
		wait    time.Duration
	}{
		{403, http.Header{"Retry-After": {"7"}}, "", 7 * time.Second},
		{429, http.Header{"Retry-After": {theirs.Add(9 * time.Second).Format(http.TimeFormat)}}, "", 9 * time.Second},
		{403, http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {"2000000600"}}, "", 10 * time.Minute},
		{403, http.Header{}, "You have exceeded a secondary rate limit", time.Minute},
		{429, http.Header{"Retry-After": {"999999"}}, "", time.Hour},
		{403, http.Header{"X-Ratelimit-Remaining": {"12"}}, "Resource not accessible", 0},
	} {
		c.header.Set("Date", theirs.Format(http.TimeFormat))
		if until := limitEnds(&http.Response{StatusCode: c.status, Header: c.header}, c.message, now); until.IsZero() != (c.wait == 0) || c.wait != 0 && until.Sub(now) != c.wait {
			t.Errorf("%+v: until %v", c, until)
		}
	}
}

func TestAForgeThatNeverAnswersIsAnOutage(t *testing.T) {
	transport, site := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	transport.timeout = time.Millisecond
	_, err := JSON[int](t.Context(), transport, site)
	if trouble, is := errors.AsType[*Unavailable](err); !is || trouble.Lasting {
		t.Error(err)
	}
}
