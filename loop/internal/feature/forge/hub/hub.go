// Package hub is what the forges' clients share: the interface that they serve,
// a repository's address, and the HTTP transport that holds the token.
package hub

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"taskwarden/loop/internal/feature/forge/rules"
)

// Forge is one repository on a forge. Lists are whole, however many pages they take.
type Forge interface {
	// Issues lists the open issues with a label, and perhaps others.
	Issues(ctx context.Context, label string) ([]rules.Issue, error)
	Issue(ctx context.Context, number int) (rules.Issue, error)
	// Labeller names who last put the label on an issue, or gives "".
	Labeller(ctx context.Context, number int, label string) (string, error)
	// Closer names who last closed an issue, or gives "".
	Closer(ctx context.Context, number int) (string, error)
	MayWrite(ctx context.Context, login string) (bool, error)

	// Pulls lists the pull requests from a branch of the repository itself, closed ones too, that are no older than since.
	Pulls(ctx context.Context, branch string, since time.Time) ([]rules.Pull, error)
	Pull(ctx context.Context, number int) (rules.Pull, error)
	Open(context.Context, rules.Draft) (rules.Pull, error)
	Edit(ctx context.Context, number int, change rules.Draft) error
	// Merge asks for the merge of pull.Head, with no privilege. It gives ErrBehind, or a *Refusal, if the forge's rules do not allow that.
	Merge(ctx context.Context, pull rules.Pull) error
	// Dequeue takes a pull request out of the merge queue, if it is there.
	Dequeue(ctx context.Context, number int) error

	Remarks(ctx context.Context, number int) ([]rules.Remark, error)
	// Reply answers a remark on a line in its thread, and any other in the conversation.
	Reply(ctx context.Context, number int, to rules.Remark, body string) error
	Checks(ctx context.Context, commit string) ([]rules.Check, error)
	// Log returns the end of a check's log, or "" if the forge has none.
	Log(ctx context.Context, commit string, check rules.Check) (string, error)
}

// ErrBehind refuses a merge until the branch has all of its base.
var ErrBehind = errors.New("the branch is behind its base")

// Address says where a repository is.
type Address struct {
	// Site is the forge's own URL, with no slash at its end.
	Site        *url.URL
	Owner, Name string
}

// Locate reads a remote's URL. The site, if given, takes the place of the remote's host.
func Locate(remote, site string) (Address, error) {
	u, err := url.Parse(remote)
	if host, path, scp := strings.Cut(remote, ":"); scp && !strings.Contains(remote, "://") && !strings.Contains(host, "/") {
		u, err = &url.URL{Scheme: "ssh", Host: host[strings.LastIndexByte(host, '@')+1:], Path: path}, nil
	}
	if err != nil {
		// The URL may hold a password, so it is not repeated.
		return Address{}, errors.New("the remote's URL cannot be read; mend it with git remote set-url")
	}
	folders := strings.Split(strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git"), "/")
	if len(folders) < 2 {
		return Address{}, errors.New("the remote's URL does not end in OWNER/NAME, so it names no repository on a forge")
	}
	a := Address{Owner: folders[len(folders)-2], Name: folders[len(folders)-1]}
	switch {
	case site != "":
		a.Site, err = url.Parse(strings.TrimRight(site, "/"))
	case u.Host == "":
		err = errors.New("the remote is a folder, so it names no forge; set forge.url")
	case u.Scheme == "http" && !onThisMachine(u):
		err = fmt.Errorf("the token would go to %s unencrypted; if that is right, set forge.url", u.Host)
	case u.Scheme == "http" || u.Scheme == "https":
		a.Site = &url.URL{Scheme: u.Scheme, Host: u.Host, Path: strings.TrimSuffix("/"+strings.Join(folders[:len(folders)-2], "/"), "/")}
	case strings.EqualFold(u.Hostname(), "ssh.github.com"):
		a.Site = &url.URL{Scheme: "https", Host: "github.com"}
	default:
		a.Site = &url.URL{Scheme: "https", Host: u.Hostname()}
	}
	return a, err
}

func onThisMachine(u *url.URL) bool {
	return u.Hostname() == "localhost" || u.Hostname() == "127.0.0.1" || u.Hostname() == "::1"
}

// MaxPages bounds a list. One that is longer is an error, so that nothing is judged by a part of it.
const MaxPages = 200

// All gathers a list from its pages, which count from 1. Pages shift while people
// edit, so an item that comes twice is dropped, and a page without a new one is the last.
func All[T any](id func(T) int64, read func(page int) (items []T, more bool, err error)) (all []T, err error) {
	seen := map[int64]bool{}
	for page := 1; page <= MaxPages; page++ {
		items, more, err := read(page)
		if err != nil {
			return nil, err
		}
		before := len(all)
		for _, item := range items {
			if !seen[id(item)] {
				seen[id(item)], all = true, append(all, item)
			}
		}
		if !more || len(all) == before {
			return all, nil
		}
	}
	return nil, fmt.Errorf("a list on the forge has over %d pages, which is the limit", MaxPages)
}
