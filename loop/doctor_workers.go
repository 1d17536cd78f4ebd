package loop

import (
	"context"
	"errors"
	"fmt"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/project"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/worker/local"
	"taskwarden/loop/internal/worker/remote"
	"taskwarden/tracer"
)

// workers reports on each remote one, under its name.
func (d doctor) workers(ctx context.Context, p *project.Project, confirm func(string) bool) {
	for _, entry := range p.Settings.Workers {
		if !entry.Remote() {
			continue
		}
		named := doctor(func(found api.Diagnosis) {
			found.Text = entry.Name + ": " + found.Text
			d(found)
		})
		named.worker(ctx, p, entry, confirm)
	}
}

func (d doctor) worker(ctx context.Context, p *project.Project, entry config.Worker, confirm func(string) bool) {
	pool := remote.NewPool(p, p.Settings)
	defer pool.Close()
	pool.Supervising = true
	w := pool.Worker(entry.Name, local.SpareSlot)
	report, err := w.Report(ctx)
	if failure, ok := errors.AsType[*remote.Failure](err); ok {
		err = failure.Cause
	}
	other := err == nil && report.Version != Version()
	if entry.SSH != "" && confirm != nil && (other || errors.Is(err, remote.ErrInstall)) &&
		confirm(fmt.Sprintf("%s lacks taskwarden %s. Copy this program to %s on %s?", entry.Name, Version(), remote.InstallDir, entry.SSH)) {
		if pool.Close(); !d.fails("workers", remote.Install(ctx, entry.SSH)) {
			d.worker(ctx, p, entry, nil)
		}
		return
	}
	switch {
	case d.fails("workers", err):
		return
	case other:
		d.say("workers", api.Notice, "it has taskwarden %s and this is %s, though the two can work together", report.Version, Version())
	default:
		d.say("workers", api.Fine, "it has this version of taskwarden, git and the agents")
	}
	if report.Sandbox.Whole {
		d.say("sandbox", api.Fine, "%s", report.Sandbox.Sandbox)
	} else {
		d.say("sandbox", api.Notice, "%s", report.Sandbox.Sandbox)
	}
	if report.Tracing.Mode == api.TraceMode(tracer.EBPF) {
		d.say("tracing", api.Fine, "eBPF")
	} else {
		d.say("tracing", api.Notice, "%s: %s", report.Tracing.Mode, report.Tracing.Advice)
	}
	d.checks(ctx, p, w)
}
