package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/feature/forge/hub"
	"taskwarden/loop/internal/feature/forge/rules"
	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/sys/secret"
	"taskwarden/taskw"
)

// follow brings the forge up to date with a job that waits for it, and then the job with the forge.
func (p *pull) follow(ctx context.Context) error {
	tip, there := p.tips[p.job.Branch], p.tips[p.Branch]
	if tip == "" {
		return fmt.Errorf("%s has no branch %s for it to go against; push that again, or drop the work", p.remote.Name, p.job.Branch)
	}
	f := p.footingOf(p.job, p.job.Branch, tip)
	if there != "" && there != p.Shared {
		if common, _ := p.Repo.Fork(ctx, there, p.job.Offer.Commit); common != p.Shared && f.descends(ctx, common, cmp.Or(p.Shared, p.job.Base)) {
			// A push of ours went through, and was not recorded.
			p.Shared, p.Since = common, time.Now()
		}
		if there != p.Shared {
			return p.adopt(ctx, f, there)
		}
	}
	if there == "" && p.now != nil && p.now.Open {
		// The forge is about to say that it is merged or closed.
		return p.keep(p.shown("its branch is gone"))
	}
	sound, err := f.bears(ctx, p.job.Base)
	if err != nil {
		return err
	}
	if !sound && f.Missing {
		return p.keep(p.shown("after " + strings.Join(f.After, ", ")))
	}
	against := f.against(ctx, p.job.Base)
	if p.now != nil && p.now.Open && p.now.Base != against && !p.now.Diverted(f.target) {
		if err := p.forge.Edit(ctx, p.Number, rules.Draft{Base: against}); err != nil {
			return err
		}
		p.now.Base = against
		p.did("%s now goes against %s", p.name(), against)
	}
	if !sound {
		return p.move("what it stood on is not on " + against)
	}
	if clashes, err := f.clashes(ctx, p.job); err != nil {
		return err
	} else if clashes {
		return p.move("it conflicts with " + against)
	}
	if file := p.job.Offer.Unmerged; file != "" {
		return errors.Join(fmt.Errorf("a person's edit of %s conflicts with %s, and no agent may change that file; merge %[2]s into %s and push it", file, against, p.Branch),
			p.keep(p.shown("conflicts in "+path.Base(file))))
	}
	if err := p.push(ctx, there); err != nil {
		return err
	}
	if err := p.publish(ctx, f, against); err != nil {
		return err
	}
	return p.listen(ctx, f)
}

// move sends the job to a newer base.
func (p *pull) move(why string) error {
	err := p.keep(p.shown("moves to a new base"), cycle.Returned{Order: p.job.Order(), Behind: true, Unsent: p.Shared == ""})
	if err == nil {
		p.did("%s moves, as %s", taskw.ShortID(p.job.Task), why)
	}
	return err
}

// adopt takes what a person has pushed as part of the work, so that our next commit goes on top of theirs.
func (p *pull) adopt(ctx context.Context, f footing, theirs string) error {
	job := p.job
	joined, err := p.Repo.Rebase(ctx, cmp.Or(p.Shared, job.Base), job.Offer.Commit, theirs)
	if err != nil {
		return err
	}
	// The next offer takes the live files from their commit, so no agent has anything to resolve there.
	joined.Conflicts = slices.DeleteFunc(joined.Conflicts, func(file string) bool { return slices.Contains(p.Steps.LiveFiles(), file) })
	amended := cycle.Amended{Order: job.Order(), Commit: theirs, Rebased: cycle.Rebased{Base: job.Base, Conflicts: joined.Conflicts}}
	for _, under := range f.commits(ctx) {
		// They may have merged a newer base in, or rebased.
		if fork, _ := p.Repo.Fork(ctx, theirs, under); fork != "" && (f.descends(ctx, fork, amended.Base) || p.Shared == job.Offer.Commit && !f.descends(ctx, theirs, amended.Base)) {
			amended.Base = fork
		}
	}
	if amended.BaseTree, err = p.Repo.TreeOf(ctx, amended.Base); err != nil {
		return err
	}
	if amended.Tree, err = p.Steps.WithoutBookkeeping(ctx, joined.Tree, amended.BaseTree); err != nil {
		return err
	}
	moved, err := p.Repo.Rebase(ctx, job.Base, job.Tree, amended.Base)
	amended.OnlyBase = moved.Tree == amended.Tree && moved.Conflicts == nil && len(joined.Conflicts) == 0
	if err := errors.Join(err, p.Steps.Keep(ctx, job, theirs), p.Steps.Keep(ctx, job, amended.Tree), p.Steps.Keep(ctx, job, amended.Base)); err != nil {
		return err
	}
	p.Shared, p.Since = theirs, time.Now()
	if err = p.keep(p.shown("has a person's commit"), amended); err == nil {
		p.did("someone has pushed %.12s to %s, which is now part of %s", theirs, p.name(), taskw.ShortID(job.Task))
	}
	return err
}

// push sends the offer. It fails if a person has got ahead of it, and the next round then adopts their commit.
func (p *pull) push(ctx context.Context, there string) error {
	commit := p.job.Offer.Commit
	if there == commit {
		return nil
	}
	// With the record there, a job that is dropped from here on leaves nothing open.
	if err := p.keep(); err != nil {
		return err
	}
	if err := p.overGit(ctx, p.connection, func(ctx context.Context, remote repo.Remote) error { return remote.Send(ctx, commit, p.Branch) }); err != nil {
		return errors.Join(fmt.Errorf("its commit was not pushed, and the next sync tries again: %w", err), p.keep(p.shown("not pushed")))
	}
	p.Shared, p.Since = commit, time.Now()
	if p.now != nil {
		p.did("pushed %.12s to %s", commit, p.name())
	}
	return p.keep()
}

// publish opens the pull request, opens it again, or brings its text up to date.
func (p *pull) publish(ctx context.Context, f footing, against string) error {
	wanted, err := p.draft(f, against)
	if err != nil {
		return err
	}
	if p.now != nil && !p.now.Open {
		if err := p.reopen(ctx, against); err != nil {
			return err
		}
	}
	text := rules.TextOf(wanted.Title, wanted.Body)
	if p.now == nil {
		p.Text = text
		if err := p.keep(); err != nil {
			return err
		}
		now, err := p.forge.Open(ctx, wanted)
		if err != nil {
			return errors.Join(err, p.keep(p.shown("not opened")))
		}
		p.now, p.Number = &now, now.Number
		p.did("opened %s for %s: %s", p.name(), taskw.ShortID(p.job.Task), now.URL)
		return p.keep(p.shown(rules.AwaitsReview))
	}
	if change := p.Change(*p.now, wanted); change != (rules.Draft{}) {
		if err := p.forge.Edit(ctx, p.Number, change); err != nil {
			return err
		}
	} else if rules.TextOf(p.now.Title, p.now.Body) != text {
		return nil
	}
	p.Text = text
	return p.keep()
}

// reopen leaves now nil if the forge will not have that pull request open again, so that a new one takes its place.
func (p *pull) reopen(ctx context.Context, against string) error {
	p.Closed = false
	if p.now.Base == against {
		err := p.forge.Edit(ctx, p.Number, rules.Draft{Reopen: true})
		if !hub.Refused(err, http.StatusUnprocessableEntity, http.StatusConflict, http.StatusPreconditionFailed) {
			if p.now.Open = err == nil; p.now.Open {
				p.did("reopened %s", p.name())
			}
			return err
		}
	}
	p.Former, p.Number, p.now = append(slices.Clip(p.Former), p.Number), 0, nil
	return nil
}

func (p *pull) draft(f footing, against string) (rules.Draft, error) {
	account := rules.Account{Job: p.job.Job}
	account.Subject, account.Body = p.Steps.CommitMessage(p.job)
	for _, layer := range f.Open {
		if layer.Number != 0 {
			account.Stacked = append(account.Stacked, layer.Number)
		}
	}
	known, err := p.importOf(p.job.Task)
	account.Issue = known.Number
	wanted := rules.Draft{Branch: p.Branch, Base: against}
	wanted.Title, wanted.Body = secret.Within(p.Credentials, account).Text()
	return wanted, err
}
