package request

import (
	"context"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/api/iotrace"
	"taskwarden/loop/internal/evidence/footprint"
	"taskwarden/loop/internal/step"
)

func (srv *Server) io(ctx context.Context, query api.ProfileQuery) (iotrace.IO, error) {
	job, err := srv.AnyJob(query.Job)
	if err != nil {
		return iotrace.IO{}, err
	}
	log, err := srv.Steps.Transcript(job.ID)
	if err != nil {
		return iotrace.IO{}, err
	}
	source := footprint.Job{ID: job.ID, Name: srv.Name, Base: job.Base, Places: srv.Steps.Places(job), Transcript: log.Page}
	for i, span := range job.Timeline {
		source.Spans = append(source.Spans, footprint.Span{Span: span, Kind: step.PhaseKind(span.Agent), Recording: srv.Steps.Recording(job.ID, i+1, span.Step)})
	}
	for _, finding := range job.Traced {
		if finding.Path != "" {
			source.Flagged = append(source.Flagged, finding.Path)
		}
	}
	if job.Span() != nil {
		source.Live = srv.Steps.Live(job.ID)
	}
	if job.Base != "" {
		tree := srv.Steps.LiveTree(ctx, job)
		change, diffErr := srv.Steps.Change(ctx, job.ID, job.BaseTree, tree)
		differing, err := srv.Repo.Changes(ctx, job.BaseTree, tree)
		if diffErr != nil || err != nil {
			change.Stat, differing = job.Stat, nil // git has collected the job's own trees.
		}
		source.Changed = footprint.Changes(change.Stat.Files, differing)
	}
	return srv.footprints.View(source, query, time.Now())
}
