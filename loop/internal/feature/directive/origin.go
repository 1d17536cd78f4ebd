package directive

import (
	"context"
	"fmt"
	"slices"

	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/step"
)

// origins tells the user's directives from those of agents and of other people.
type origins struct {
	h       *harvester
	planted *Planted
	// committed has the last commit's version of each changed file that had directives.
	committed map[string]*Source
	// history has, for each file that was asked about, what others ever wrote in its directives.
	history map[string]writings
}

type writings struct{ agents, others Planted }

func (h *harvester) originsFor(ctx context.Context, snapshot string) (o origins, err error) {
	o = origins{h: h, committed: map[string]*Source{}, history: map[string]writings{}}
	if o.planted, err = loadPlanted(h.plantedPath()); err != nil {
		return o, err
	}
	head, err := h.Repo.Head(ctx)
	if err != nil {
		return o, err
	}
	changed, err := h.Repo.ChangedFiles(ctx, head, snapshot)
	for i := 0; err == nil && i < len(changed); i++ {
		var source *Source
		if source, err = h.sourceIn(ctx, head, changed[i]); source != nil && len(source.Found) > 0 {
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
func (o origins) foreign(ctx context.Context, f *File, found Found) (string, error) {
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

func (o origins) trace(ctx context.Context, name string, source *Source, found Found) (string, error) {
	first, last := source.GitLines(found)
	for line := first; line <= last; line++ {
		writer, err := o.h.Repo.WhoWrote(ctx, name, source.Content, line)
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
	edits, err := o.h.Repo.ForeignEdits(ctx, name, Marker)
	for i := 0; err == nil && i < len(edits); i++ {
		record := &written.others
		if edits[i].Writer == repo.Agent {
			record = &written.agents
		}
		err = o.h.noteAdded(ctx, record, name, edits[i].Parent, edits[i].Commit)
	}
	if err == nil {
		o.history[name] = written
	}
	return written, err
}

// noteAdded records the directives that a file has gained from one tree to another.
func (h *harvester) noteAdded(ctx context.Context, record *Planted, name, from, to string) error {
	var found [2][]Found
	for i, tree := range []string{from, to} {
		if source, err := h.sourceIn(ctx, tree, name); err != nil {
			return err
		} else if source != nil {
			found[i] = source.Found
		}
	}
	record.Add(found[0], found[1])
	return nil
}

func (h *harvester) plantedPath() string { return h.Path("planted.json") }

// BeforePatch remembers the directives in a patch that is about to be applied.
func (h *harvester) BeforePatch(ctx context.Context, a step.Assignment) error {
	names, err := h.Repo.ChangedFiles(ctx, a.BaseTree, a.Tree)
	if err != nil {
		return err
	}
	h.harvesting.Lock()
	defer h.harvesting.Unlock()
	planted, err := loadPlanted(h.plantedPath())
	if err != nil {
		return err
	}
	known := len(planted.Lines)
	for _, name := range names {
		if err := h.noteAdded(ctx, planted, name, a.BaseTree, a.Tree); err != nil {
			return err
		}
	}
	if len(planted.Lines) == known {
		return nil
	}
	return planted.Save(h.plantedPath())
}
