package engine

import (
	"context"
	"errors"
	"slices"

	"taskwarden/loop/internal/directive"
	"taskwarden/loop/internal/repo"
)

// origins tells the user's directives from those of agents and of other people.
type origins struct {
	repo    *repo.Repo
	planted *directive.Planted
	// committed has the last commit's version of each changed file that had directives.
	committed map[string]*directive.Source
}

func (e *Engine) originsFor(ctx context.Context, snapshot string) (o origins, err error) {
	o = origins{repo: e.Repo, committed: map[string]*directive.Source{}}
	if o.planted, err = directive.LoadPlanted(e.plantedPath()); err != nil {
		return o, err
	}
	branch, err := e.Repo.CurrentBranch(ctx)
	if errors.Is(err, repo.ErrDetached) {
		return o, nil
	} else if err != nil {
		return o, err
	}
	tip, err := e.Repo.Tip(ctx, branch)
	if err != nil {
		return o, err
	}
	changed, err := e.Repo.ChangedFiles(ctx, tip, snapshot)
	for i := 0; err == nil && i < len(changed); i++ {
		var source *directive.Source
		if source, err = e.sourceIn(ctx, tip, changed[i]); source != nil && len(source.Found) > 0 {
			o.committed[changed[i]] = source
		}
	}
	return o, err
}

const byAgent = "an agent wrote this"

// foreign says who else wrote a line of the directive, or is "" if it is all the user's.
func (o origins) foreign(ctx context.Context, f *directive.File, found directive.Found) (string, error) {
	if o.planted.Has(found) {
		return byAgent, nil
	}
	origin, err := o.blame(ctx, f.Name, f.Source, found)
	// Indenting a directive, or moving it or its file, does not make it the user's.
	for name, source := range o.committed {
		if i := slices.IndexFunc(source.Found, found.Same); i >= 0 && origin == "" && err == nil {
			origin, err = o.blame(ctx, name, source, source.Found[i])
		}
	}
	return origin, err
}

func (o origins) blame(ctx context.Context, name string, source *directive.Source, found directive.Found) (string, error) {
	first, last := source.GitLines(found)
	for line := first; line <= last; line++ {
		writer, err := o.repo.WhoWrote(ctx, name, source.Content, line)
		origin := map[repo.Writer]string{repo.Agent: byAgent, repo.Other: "someone else committed this"}[writer]
		if origin != "" && line > first {
			origin += " comment, which continues your directive (a blank line would end it)"
		}
		if origin != "" || err != nil {
			return origin, err
		}
	}
	return "", nil
}

func (e *Engine) plantedPath() string { return e.Path("planted.json") }

// notePlanted remembers the directives in a patch that is about to be applied.
func (e *Engine) notePlanted(ctx context.Context, a assignment) error {
	names, err := e.Repo.ChangedFiles(ctx, a.BaseTree, a.Tree)
	if err != nil {
		return err
	}
	e.harvesting.Lock()
	defer e.harvesting.Unlock()
	planted, err := directive.LoadPlanted(e.plantedPath())
	if err != nil {
		return err
	}
	known := len(planted.Lines)
	for _, name := range names {
		var found [2][]directive.Found
		for i, tree := range []string{a.BaseTree, a.Tree} {
			if source, err := e.sourceIn(ctx, tree, name); err != nil {
				return err
			} else if source != nil {
				found[i] = source.Found
			}
		}
		planted.Add(found[0], found[1])
	}
	if len(planted.Lines) == known {
		return nil
	}
	return planted.Save(e.plantedPath())
}
