package hub

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"taskwarden/loop/internal/sys/phrase"
)

const (
	requestTimeout = time.Minute
	// maxAnswer bounds an answer, maxCache all that is kept for conditional requests, and maxLog the end of a log, in bytes.
	maxAnswer = 32 << 20
	maxCache  = 16 << 20
	maxLog    = 64 << 10
	// unnamedWait is for a rate limit that does not say when it ends, and longestWait for one that names a far time.
	unnamedWait = time.Minute
	longestWait = time.Hour
)

// Refusal is an answer that asking again at once would not change.
type Refusal struct {
	Status  int
	Message string
}

func (r *Refusal) Error() string { return fmt.Sprintf("the forge answers %d: %s", r.Status, r.Message) }

// Refused reports whether err is a Refusal with one of the statuses, or with any if none is given.
func Refused(err error, statuses ...int) bool {
	r, is := errors.AsType[*Refusal](err)
	for _, status := range statuses {
		if is && r.Status == status {
			return true
		}
	}
	return is && statuses == nil
}

// Unavailable is trouble that every request would meet: an outage, a rate limit or a bad token.
type Unavailable struct {
	Why string
	// Until is the end of a rate limit. Lasting says that only a person can end the trouble.
	Until   time.Time
	Lasting bool
}

func (u *Unavailable) Error() string { return u.Why }

// Plain takes the clients' wrapping off an error of the transport's.
func Plain(err error) error {
	if r, is := errors.AsType[*Refusal](err); is {
		return r
	}
	if u, is := errors.AsType[*Unavailable](err); is {
		return u
	}
	return err
}

// Transport sends the token to one site and to no other, makes conditional requests,
// keeps to rate limits, and turns every failure into a *Refusal or an *Unavailable.
type Transport struct {
	// API is the only scheme and host that gets the token.
	API *url.URL
	// Token gives the present token, or with fresh a new one.
	Token func(ctx context.Context, fresh bool) (string, error)

	// timeout takes the place of requestTimeout in a test.
	timeout time.Duration

	mu      sync.Mutex
	limited *Unavailable
	cache   map[string]cached
	cached  int
}

type cached struct {
	header http.Header
	body   []byte
}

// Client returns a client that uses the transport.
func (t *Transport) Client() *http.Client { return &http.Client{Transport: t} }

type wantsEnd struct{}

// End returns the end of a text of any length.
func (t *Transport) End(ctx context.Context, address string) (string, error) {
	body, err := t.call(context.WithValue(ctx, wantsEnd{}, true), http.MethodGet, address, nil)
	return string(body), err
}

// JSON reads what a client has no call for.
func JSON[T any](ctx context.Context, t *Transport, address string) (T, error) {
	return decoded[T](t.call(ctx, http.MethodGet, address, nil))
}

// Query is JSON for a question that has to be posted.
func Query[T, Q any](ctx context.Context, t *Transport, address string, question Q) (T, error) {
	body, _ := json.Marshal(question) // It is plain data.
	return decoded[T](t.call(ctx, http.MethodPost, address, body))
}

func decoded[T any](body []byte, failure error) (value T, err error) {
	if err = failure; err == nil {
		err = json.Unmarshal(body, &value)
	}
	return value, err
}

func (t *Transport) call(ctx context.Context, method, address string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	answer, err := t.Client().Do(request)
	if err != nil {
		return nil, Plain(err)
	}
	defer answer.Body.Close()
	return io.ReadAll(answer.Body)
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	t.mu.Lock()
	limited := t.limited
	t.mu.Unlock()
	if limited != nil && time.Now().Before(limited.Until) {
		return nil, limited
	}
	if request.URL.Scheme != t.API.Scheme || request.URL.Host != t.API.Host {
		// The forge has sent us on, as it does for a log. Trouble there is none of the forge's.
		answer, err := t.send(request, "")
		if _, elsewhere := errors.AsType[*Unavailable](err); elsewhere {
			err = &Refusal{http.StatusBadGateway, err.Error()}
		}
		return answer, err
	}
	token, err := t.Token(request.Context(), false)
	if err != nil {
		return nil, err
	}
	answer, err := t.send(request, token)
	if Refused(err, http.StatusUnauthorized) {
		// A token may expire in the night, and its command then has another.
		if renewed, _ := t.Token(request.Context(), true); renewed != "" && renewed != token {
			answer, err = t.send(request, renewed)
		}
	}
	if Refused(err, http.StatusUnauthorized) {
		err = &Unavailable{Why: t.API.Host + " does not accept the token, which may have expired; renew it, and the next sync carries on", Lasting: true}
	}
	return answer, err
}

func (t *Transport) send(original *http.Request, token string) (answer *http.Response, err error) {
	// An http.Client's own timeout would hide that the error is an outage.
	ctx, cancel := context.WithTimeout(original.Context(), cmp.Or(t.timeout, requestTimeout))
	defer cancel()
	request, key := original.Clone(ctx), original.URL.String()
	if request.GetBody != nil {
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	if token != "" {
		request.Header.Set("Authorization", "token "+token)
	}
	t.mu.Lock()
	before, known := t.cache[key]
	t.mu.Unlock()
	if known = known && request.Method == http.MethodGet; known {
		request.Header.Set("If-None-Match", before.header.Get("ETag"))
	}
	var body []byte
	if answer, err = http.DefaultTransport.RoundTrip(request); err == nil {
		body, err = read(answer.Body, request.Context().Value(wantsEnd{}) != nil)
	}
	if err != nil {
		return nil, &Unavailable{Why: fmt.Sprintf("%s cannot be reached (%v)", request.URL.Host, err)}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch status := answer.StatusCode; {
	case status == http.StatusNotModified && known:
		answer.StatusCode, answer.Header, body = http.StatusOK, before.header.Clone(), before.body
	case status >= http.StatusInternalServerError:
		return nil, &Unavailable{Why: fmt.Sprintf("%s is failing (%s)", request.URL.Host, answer.Status)}
	case status >= http.StatusBadRequest:
		message := messageOf(body, answer.Status)
		if until := limitEnds(answer, message, time.Now()); !until.IsZero() && token != "" {
			t.limited = &Unavailable{Why: fmt.Sprintf("the rate limit of %s is reached until %s", request.URL.Host, until.Format(time.TimeOnly)), Until: until}
			return nil, t.limited
		}
		return nil, &Refusal{status, message}
	case status/100 == 3 && request.Method != http.MethodGet && status != http.StatusTemporaryRedirect && status != http.StatusPermanentRedirect:
		// It would be followed as a read, and the write would seem made.
		return nil, &Refusal{status, "the repository has moved; mend the remote's URL or forge.url"}
	case status == http.StatusOK && request.Method == http.MethodGet && answer.Header.Get("ETag") != "":
		if t.cached += len(body) - len(before.body); t.cache == nil || t.cached > maxCache {
			t.cache, t.cached = map[string]cached{}, len(body)
		}
		t.cache[key] = cached{answer.Header.Clone(), body}
	}
	answer.Body, answer.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return answer, nil
}

// read takes all of a body, or only its end.
func read(from io.ReadCloser, end bool) (body []byte, err error) {
	defer from.Close()
	if !end {
		if body, err = io.ReadAll(io.LimitReader(from, maxAnswer+1)); len(body) > maxAnswer {
			err = errors.New("its answer is over 32 MiB")
		}
		return body, err
	}
	for {
		part, err := io.ReadAll(io.LimitReader(from, maxLog))
		if body = append(body, part...); len(body) > maxLog {
			body = bytes.Clone(body[len(body)-maxLog:])
		}
		if err != nil || len(part) < maxLog {
			return body, err
		}
	}
}

func messageOf(body []byte, status string) string {
	var said struct {
		Message string
		Errors  []struct{ Message string }
	}
	_ = json.Unmarshal(body, &said) // An answer that is no JSON has only its status to say.
	for _, detail := range said.Errors {
		said.Message += " " + detail.Message
	}
	return phrase.Clip(cmp.Or(strings.Join(strings.Fields(said.Message), " "), status), 300)
}

// limitEnds returns when to ask again, or zero if the answer is not about a rate limit.
func limitEnds(answer *http.Response, message string, now time.Time) time.Time {
	after, spent := answer.Header.Get("Retry-After"), answer.Header.Get("X-RateLimit-Remaining") == "0"
	named := after != "" || spent || strings.Contains(strings.ToLower(message), "rate limit")
	if answer.StatusCode != http.StatusTooManyRequests && (answer.StatusCode != http.StatusForbidden || !named) {
		return time.Time{}
	}
	// Times are the server's, whose clock may differ from ours.
	theirs, err := http.ParseTime(answer.Header.Get("Date"))
	if err != nil {
		theirs = now
	}
	wait := unnamedWait
	if seconds, err := strconv.ParseInt(after, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(after); err == nil {
		wait = date.Sub(theirs)
	} else if reset, err := strconv.ParseInt(answer.Header.Get("X-RateLimit-Reset"), 10, 64); err == nil && spent {
		wait = time.Unix(reset, 0).Sub(theirs)
	}
	return now.Add(min(max(wait, time.Second), longestWait))
}
