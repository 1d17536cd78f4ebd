package engine

import (
	"context"
	"fmt"
	"slices"

	"taskwarden/loop/internal/directive"
	"taskwarden/loop/internal/repo"
)

// origins tells the user's directives from those of agents and of other people.
type origins struct {
	engine  *Engine
	planted *directive.Planted
	// committed has the last commit's version of each changed file that had directives.
	committed map[string]*directive.Source
	// history has, for each file that was asked about, what others ever wrote in its directives.
	history map[string]writings
}

type writings struct{ agents, others directive.Planted }

func (e *Engine) originsFor(ctx context.Context, snapshot string) (o origins, err error) {
	o = origins{engine: e, committed: map[string]*directive.Source{}, history: map[string]writings{}}
	if o.planted, err = directive.LoadPlanted(e.plantedPath()); err != nil {
		return o, err
	}
	head, err := e.Repo.Head(ctx)
	if err != nil {
		return o, err
	}
	changed, err := e.Repo.ChangedFiles(ctx, head, snapshot)
	for i := 0; err == nil && i < len(changed); i++ {
		var source *directive.Source
		if source, err = e.sourceIn(ctx, head, changed[i]); source != nil && len(source.Found) > 0 {
			o.committed[changed[i]] = source
		}
	}
	return o, err
}

var foreignWriters = map[repo.Writer]string{
	repo.Agent:  "an agent wrote this",
	repo.Other:  "someone else committed this",
	repo.CutOff: "this shallow clone does not show who wrote this",
}

// foreign says who else wrote a line of the directive, or is "" if it is all the user's.
func (o origins) foreign(ctx context.Context, f *directive.File, found directive.Found) (string, error) {
	if o.planted.Has(found) {
		return foreignWriters[repo.Agent], nil
	}
	origin, err := o.trace(ctx, f.Name, f.Source, found)
	// Indenting a directive, or moving it or its file, does not make it the user's.
	for name, source := range o.committed {
		if i := slices.IndexFunc(source.Found, found.Same); i >= 0 && origin == "" && err == nil {
			origin, err = o.trace(ctx, name, source, source.Found[i])
		}
	}
	if err != nil && ctx.Err() == nil {
		// One such file, say behind a clean filter, must not stop the others.
		return fmt.Sprintf("git cannot tell who wrote this (%v)", err), nil
	}
	return origin, err
}

func (o origins) trace(ctx context.Context, name string, source *directive.Source, found directive.Found) (string, error) {
	first, last := source.GitLines(found)
	for line := first; line <= last; line++ {
		writer, err := o.engine.Repo.WhoWrote(ctx, name, source.Content, line)
		origin := foreignWriters[writer]
		if origin != "" && line > first {
			origin += " comment, which continues your directive (a blank line would end it)"
		}
		if origin != "" || err != nil {
			return origin, err
		}
	}
	switch written, err := o.writtenIn(ctx, name); {
	case err != nil:
		return "", err
	case written.agents.Has(found):
		return foreignWriters[repo.Agent], nil
	case written.others.Has(found):
		return foreignWriters[repo.Other], nil
	}
	return "", nil
}

func (o origins) writtenIn(ctx context.Context, name string) (writings, error) {
	written, known := o.history[name]
	if known {
		return written, nil
	}
	edits, err := o.engine.Repo.ForeignEdits(ctx, name, directive.Marker)
	for i := 0; err == nil && i < len(edits); i++ {
		record := &written.others
		if edits[i].Writer == repo.Agent {
			record = &written.agents
		}
		err = o.engine.noteAdded(ctx, record, name, edits[i].Parent, edits[i].Commit)
	}
	if err == nil {
		o.history[name] = written
	}
	return written, err
}

// noteAdded records the directives that a file has gained from one tree to another.
func (e *Engine) noteAdded(ctx context.Context, record *directive.Planted, name, from, to string) error {
	var found [2][]directive.Found
	for i, tree := range []string{from, to} {
		if source, err := e.sourceIn(ctx, tree, name); err != nil {
			return err
		} else if source != nil {
			found[i] = source.Found
		}
	}
	record.Add(found[0], found[1])
	return nil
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
		if err := e.noteAdded(ctx, planted, name, a.BaseTree, a.Tree); err != nil {
			return err
		}
	}
	if len(planted.Lines) == known {
		return nil
	}
	return planted.Save(e.plantedPath())
}
