package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/sys/lazy"
)

// offers reports whether the job's work goes into a pull request. One that has begun to stays that way.
func (sr *Runner) offers(a Assignment) bool {
	return a.Kind == api.KindChange && (sr.Config().Land == config.LandPullRequest || a.Offer.Branch != "")
}

// skipsCI matches what has CI pass over a commit, such as "[skip ci]" or GitHub's trailer.
var skipsCI = lazy.Regexp(`(?i)\[((skip|no)[ _-]\w+|\w+[ _-]skip)\]|^skip-checks:`)

// withoutSkips keeps a line of a message from turning CI off, since a commit that gets no check may be merged.
func withoutSkips(line string) string {
	return skipsCI().ReplaceAllStringFunc(line, strings.NewReplacer("[", "(", "]", ")", ":", "").Replace)
}

var (
	// closes matches a word that has GitHub or Gitea close or reopen an issue, and the start of the reference after it.
	closes  = lazy.Regexp(`(?i)\b((?:(?:close|resolve)[sd]?|fix(?:e[sd])?|reopen(?:s|ed)?)[\s:]+)([\w./-]*[#!]\d|gh-\d|https?://\S+/(?:issues|pulls?)/\d)`)
	mention = lazy.Regexp(`\B@\b`)
)

// withoutOrders keeps a message from closing an issue or calling a person. References stay
// as they are, for hooks and searches. The word joiner after an @ is invisible.
func withoutOrders(message string) string {
	return mention().ReplaceAllString(closes().ReplaceAllString(message, "${1}issue $2"), "@\u2060")
}

// offer makes the commit that a pull request is owed, on top of all that its branch has. A round with the forge sends it.
func (sr *Runner) offer(ctx context.Context, a Assignment) error {
	offer := a.Offer
	if offer.Base, offer.Tree = a.Base, a.Tree; offer.Stamp.IsZero() {
		offer.Stamp = time.Now().Truncate(time.Second)
	}
	tree, err := sr.withBookkeeping(ctx, a.Job, offer.Stamp)
	if err == nil && offer.Amended && offer.Unmerged == "" {
		tree, offer.Unmerged, err = sr.withTheirBookkeeping(ctx, a.Job, tree)
	}
	if err != nil {
		return err
	}
	change := repo.Change{Parent: a.Base, Tree: tree, Task: a.Task}
	if last := offer.Commit; last != "" {
		hasBase, baseErr := sr.Repo.Descends(ctx, last, a.Base)
		lastTree, err := sr.Repo.TreeOf(ctx, last)
		if err = errors.Join(baseErr, err); err != nil {
			return err
		}
		if change.Parent = last; !hasBase {
			change.Merged = a.Base
		} else if lastTree == tree {
			return sr.Clear(a.Job, cycle.Offering(offer))
		}
	}
	if change.Message, err = sr.runHooks(ctx, a, tree); err != nil {
		return err
	}
	if offer.Commit, err = sr.Repo.Commit(ctx, change); err != nil {
		return err
	}
	if offer.Branch == "" {
		// Teammates' jobs have the same numbers as ours.
		offer.Branch = fmt.Sprintf("%s-%.7s", sr.landingBranch(a), offer.Commit)
	}
	if err := sr.Keep(ctx, a.Job, offer.Commit); err != nil {
		return err
	}
	if err := sr.Repo.JudgePush(ctx, a.Branch, offer.Branch, offer.Commit, sr.pushHook(ctx, a)); err != nil {
		return err
	}
	return sr.Clear(a.Job, cycle.Offering(offer))
}

// withTheirBookkeeping adds to an offer's tree what people have done to the live files on its branch, since no
// job's tree holds that. If it conflicts with the base, the tree comes back as it is, with the file's name.
func (sr *Runner) withTheirBookkeeping(ctx context.Context, job *stored.Job, tree string) (_, unmerged string, err error) {
	last, earlier := job.Offer.Commit, job.Clone()
	if earlier.Base, err = sr.Repo.Fork(ctx, last, job.Base); err != nil {
		return "", "", err
	}
	earlier.Base = cmp.Or(earlier.Base, job.Base)
	// The branch may stand on a dependency that was squashed or dropped since. Its entries are not a person's.
	stood, stoodErr := sr.Repo.Descends(ctx, last, job.Offer.Base)
	later, laterErr := sr.Repo.Descends(ctx, job.Offer.Base, earlier.Base)
	if stood && later {
		earlier.Base = job.Offer.Base
	}
	earlier.Tree, err = sr.WithoutBookkeeping(ctx, tree, earlier.Base)
	if err = errors.Join(err, stoodErr, laterErr); err != nil {
		return "", "", err
	}
	ours, oursErr := sr.withBookkeeping(ctx, earlier, job.Offer.Stamp)
	theirs, theirsErr := sr.WithoutBookkeeping(ctx, tree, last)
	if err = errors.Join(oursErr, theirsErr); err != nil {
		return "", "", err
	}
	merged, err := sr.Repo.Rebase(ctx, ours, theirs, tree)
	if merged.Conflicts != nil {
		return tree, merged.Conflicts[0], nil
	}
	return merged.Tree, "", err
}

// forgeBase is baseFor for a job that offers its work. Only a clash among its dependencies is the job's own trouble.
func (sr *Runner) forgeBase(ctx context.Context, job *stored.Job, target string) (string, error) {
	base, err := sr.ForgeBase(ctx, job, target)
	if _, clash := errors.AsType[*repo.ConflictError](err); err != nil && !clash {
		err = faultError{err}
	}
	return base, err
}
