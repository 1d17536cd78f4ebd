package remote

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/repo/git"
	"taskwarden/loop/internal/repo/transfer"
	"taskwarden/loop/internal/worker/remote/link"
	"taskwarden/loop/internal/worker/remote/mirror"
	"taskwarden/loop/internal/worker/remote/wire"
)

func (l *line) takeTurn(ctx context.Context) (done func(), err error) {
	select {
	case l.turn <- struct{}{}:
		return func() { <-l.turn }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// takeStock notes those of a worker's commits and trees that this repository has too.
func (l *line) takeStock(ctx context.Context, roots []string) {
	r := l.pool.project.Repo
	partial, _ := r.Partial(ctx)
	for _, hash := range roots[:min(len(roots), 64)] {
		if git.CheckHashes(hash) != nil {
			continue
		}
		switch found, _ := r.Objects.Info(ctx, hash); found.Kind {
		case "tree":
			l.trees.Add(hash)
		case "commit":
			l.commits.Add(hash)
			if tree, err := r.TreeOf(ctx, hash); err == nil && !partial {
				l.trees.Add(tree)
			}
		}
	}
}

// send gives the worker what it lacks of some commits, with their history, and of some trees. An empty name is passed over.
func (l *line) send(ctx context.Context, commits []string, trees ...string) error {
	done, err := l.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer done()
	return l.sendInTurn(ctx, commits, trees, nil)
}

func (l *line) sendInTurn(ctx context.Context, commits, trees, tags []string) error {
	r, empty := l.pool.project.Repo, func(hash string) bool { return hash == "" }
	commits, trees = slices.DeleteFunc(commits, empty), slices.DeleteFunc(trees, empty)
	for _, commit := range commits {
		tree, err := r.TreeOf(ctx, commit)
		if trees = append(trees, tree); err != nil {
			return err
		}
	}
	lacks := wire.Roots{Commits: slices.DeleteFunc(slices.Clone(commits), l.commits.Has), Trees: slices.DeleteFunc(slices.Clone(trees), l.trees.Has)}
	history, all := slices.Concat(lacks.Commits, tags), slices.Concat(l.commits.Hashes, l.trees.Hashes)
	partial, err := r.Partial(ctx)
	if err == nil && partial {
		// git fetches what the trees lack, but must not do so for all of history.
		err = l.store(ctx, wire.Roots{Trees: lacks.Trees}, transfer.Wish{Want: lacks.Trees, Have: l.trees.Hashes})
		if err == nil {
			err = l.store(ctx, wire.Roots{Commits: lacks.Commits}, transfer.Wish{Want: history, Have: slices.Concat(all, trees), Holes: true})
		}
	} else if err == nil {
		err = l.store(ctx, lacks, transfer.Wish{Want: slices.Concat(history, lacks.Trees), Have: all})
	}
	if err == nil {
		l.commits.Add(commits...)
		l.trees.Add(trees...)
	}
	return err
}

func (l *line) store(ctx context.Context, roots wire.Roots, wish transfer.Wish) error {
	if len(wish.Want) == 0 {
		return nil
	}
	s := l.client.Open(ctx, string(wire.Store))
	defer s.Close()
	out := &watchedWriter{to: s, err: link.Send(s, roots)}
	if err := transfer.Pack(ctx, l.pool.project.Repo, wish, out); err != nil && out.err == nil {
		return err
	}
	s.CloseSend()
	_, err := answer[api.None](ctx, l, s)
	return err
}

// watchedWriter tells a failure of the link from one of git's.
type watchedWriter struct {
	to  io.Writer
	err error
}

func (w *watchedWriter) Write(p []byte) (n int, err error) {
	if w.err == nil {
		n, w.err = w.to.Write(p)
	}
	return n, w.err
}

// fetch makes sure that this repository has a tree that the worker has named.
func (l *line) fetch(ctx context.Context, tree string) error {
	r := l.pool.project.Repo
	if git.CheckHashes(tree) != nil {
		return l.refuse("%.80q is no tree", tree)
	}
	done, err := l.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer done()
	if !l.trees.Has(tree) {
		s := l.client.Open(ctx, string(wire.Fetch))
		defer s.Close()
		_ = link.Send(s, transfer.Wish{Want: []string{tree}, Have: l.trees.Hashes})
		if _, err := answer[api.None](ctx, l, s); err != nil {
			return err
		}
		switch err := transfer.UnpackTree(ctx, r, s, tree); {
		case err == nil:
		case ctx.Err() != nil || l.client.Life().Err() != nil:
			return l.broken(ctx, err)
		case strings.Contains(strings.ToLower(err.Error()), syscall.ENOSPC.Error()):
			return err
		default:
			// An agent can make such a tree on any worker.
			return &Failure{l.entry.Name, Doubtful, fmt.Errorf("its files were refused: %s", oneLine(err.Error(), 500))}
		}
	}
	l.trees.Add(tree)
	return nil
}

// furnish brings the worker's mirror up to the checkout as it was at most so long ago.
func (l *line) furnish(ctx context.Context, age time.Duration, first bool) (ready wire.Ready, err error) {
	checkout, err := l.describe(ctx, age)
	if err != nil {
		return ready, err
	}
	done, err := l.takeTurn(ctx)
	if err != nil {
		return ready, err
	}
	defer done()
	var tags []string
	if checkout.Digest != l.digest {
		for _, tag := range checkout.Extras.Tags {
			tags = append(tags, tag.Hash)
		}
	} else if checkout.Extras = nil; checkout.Head == l.head && !first {
		return ready, nil
	}
	if err := l.sendInTurn(ctx, []string{checkout.Head}, nil, tags); err != nil {
		return ready, err
	}
	if ready, err = call(ctx, l, wire.Furnish, checkout); err == nil {
		l.head, l.digest = checkout.Head, checkout.Digest
	}
	return ready, err
}

// describe blames no task for a checkout that cannot travel.
func (l *line) describe(ctx context.Context, age time.Duration) (mirror.Checkout, error) {
	checkout, err := l.pool.describe(ctx, age)
	if err != nil && ctx.Err() == nil {
		err = &Failure{Worker: l.entry.Name, Kind: Passing, Cause: err}
	}
	return checkout, err
}

// refresh furnishes the mirror if more than the checkout's commit has changed, such as a file of workspace.copy.
func (l *line) refresh(ctx context.Context, age time.Duration) error {
	checkout, err := l.describe(ctx, age)
	if err != nil {
		return err
	}
	done, err := l.takeTurn(ctx)
	if err != nil {
		return err
	}
	stale := checkout.Digest != l.digest
	if done(); stale {
		_, err = l.furnish(ctx, age, false)
	}
	return err
}
