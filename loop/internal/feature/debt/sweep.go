package debt

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent/prompt"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/request"
	"taskwarden/loop/internal/request/control"
	"taskwarden/loop/internal/step"
	"taskwarden/loop/internal/view"
	"taskwarden/loop/internal/worker"
	"taskwarden/taskw"
)

// sweeper is the part of debt sweeps that works with the supervisor.
type sweeper struct {
	*request.Server
	// scans has what each running sweep's scanners have found, by its job.
	scans sync.Map
}

// Install gives a supervisor its debt sweeps.
func Install(srv *request.Server) {
	sw := &sweeper{Server: srv}
	control.Handle(srv.Mux, api.OpenSweep, sw.openSweep)
	control.Handle(srv.Mux, api.GetDebt, sw.debt)
	srv.Steps.Own[api.StepSweep] = step.Own{Work: sw.sweep, Brief: sw.briefSweeper, Read: sw.swept}
	srv.Hooks.Due = append(srv.Hooks.Due, sw.dueSweep)
	srv.Hooks.RunStarting = append(srv.Hooks.RunStarting, func(v view.Snapshot) (_ []api.Event, err error) {
		v.Run.Options.DebtFix, err = sw.fixLevel(v.Run.Options.DebtFix)
		return nil, err
	})
}

// scanFor returns what a job's scanners have found, or an empty scan for a prompt that is only shown.
func (sw *sweeper) scanFor(a step.Assignment) *Scan {
	if scan, running := sw.scans.Load(a.ID); running {
		return scan.(*Scan)
	}
	return newScan("", os.DirFS(sw.Top), nil, nil)
}

// fixLevel returns the lowest severity that gets tasks. A sweep keeps it as its brief.
func (sw *sweeper) fixLevel(flag string) (string, error) {
	level, err := config.DebtLevel("--debt-fix", cmp.Or(flag, sw.Config().Debt.Fix))
	if err != nil {
		return "", api.Errorf(api.ExitUsage, "%v", err)
	}
	return level, nil
}

func newSweep(level string) cycle.Open {
	return cycle.Open{Kind: api.KindSweep, Title: "Debt sweep", Brief: level}
}

func (sw *sweeper) openSweep(ctx context.Context, request api.SweepRequest) (api.Errand, error) {
	level, err := sw.fixLevel(request.Fix)
	if err != nil {
		return api.Errand{}, err
	}
	if _, err := loadManifest(sw.Top); err != nil {
		return api.Errand{}, err
	}
	return sw.OpenErrand(ctx, newSweep(level), "")
}

// dueSweep asks for a sweep when enough tasks are done.
func (sw *sweeper) dueSweep(v view.Snapshot) (*cycle.Open, string) {
	r := v.Run
	interval := cmp.Or(r.Options.DebtInterval, sw.Config().Debt.Interval)
	if r.Options.NoDebtSweep || interval <= 0 || v.State.Cycles-v.State.Swept < interval || v.FirstOpen(api.KindSweep) != nil {
		return nil, ""
	}
	return new(newSweep(r.Options.DebtFix)), ""
}

func (sw *sweeper) debt(context.Context, api.None) (api.Debt, error) {
	m, err := loadManifest(sw.Top)
	if err != nil {
		return api.Debt{}, err
	}
	answer := api.Debt{Version: api.Version, LastSweep: m.LastSweep(), Interval: sw.Config().Debt.Interval, Open: []api.DebtItem{}, Resolved: m.Resolved()}
	for _, item := range m.Open() {
		answer.Open = append(answer.Open, item.DebtItem)
	}
	answer.SetAside, answer.Warnings = len(m.Items)-len(answer.Open)-answer.Resolved, m.Warnings()
	v, release := sw.Look()
	defer release()
	answer.Since = v.State.Cycles - v.State.Swept
	return answer, nil
}

// sweep runs the scanners, and then gives the step to an agent.
func (sw *sweeper) sweep(ctx context.Context, a step.Assignment) error {
	// Before anything is paid for.
	if _, err := loadManifest(sw.Top); err != nil {
		return err
	}
	w, err := sw.Steps.OpenWorkspace(ctx, a.Job)
	if err != nil {
		return err
	}
	// A sweep that was held or cut short must not report on a branch that has moved on.
	if tip, err := sw.Repo.Tip(ctx, a.Target); err != nil {
		return err
	} else if tip != a.Base {
		return sw.Steps.Start(ctx, a)
	}
	files, err := sw.Repo.ChangedFiles(ctx, "", a.Tree)
	if err != nil {
		return err
	}
	settings := sw.Config().Debt
	scan := newScan(sw.Top, sw.Repo.Browse(ctx, a.Tree), files, settings.Exclude)
	sw.scans.Store(a.ID, scan)
	defer sw.scans.Delete(a.ID)
	scan.Todos()
	for _, linter := range settings.Linters {
		sw.Waiting(a.ID, "linting: "+cmp.Or(linter.Name, linter.Run), "")
		order := worker.Order{ID: a.Order(), Tree: a.Tree, Linter: &worker.Linter{Run: linter.Run, MaxOutput: maxOutput}}
		result, failure := sw.Steps.RunOrder(ctx, w, order, worker.Stream{})
		if err := ctx.Err(); err != nil {
			return err
		}
		if step.WorkerFailed(failure) {
			return failure
		} else if failure != nil {
			scan.Failed(linter, failure)
		} else {
			scan.Linted(linter, result.Output)
		}
	}
	sw.Waiting(a.ID, "", "")
	return sw.Steps.RunAgent(ctx, a)
}

// landedOn returns a test of whether a task's commit went to the branch.
func (sw *sweeper) landedOn(branch string) func(task string) bool {
	return func(task string) bool {
		v, release := sw.Look()
		defer release()
		closure := v.State.Closures[task]
		return closure.Outcome == api.Landed && closure.Branch == branch && !closure.Reverted
	}
}

// briefSweeper adds the known debt to a sweep's prompt.
func (sw *sweeper) briefSweeper(a step.Assignment, data *prompt.Data) error {
	data.Goal = sweepGoal
	m, err := loadManifest(sw.Top)
	if err == nil {
		data.Known = sw.scanFor(a).Known(m, sw.landedOn(a.Target))
	}
	return err
}

// swept reads the block of a sweep, and writes the debt files.
func (sw *sweeper) swept(_ context.Context, a step.Assignment, block []byte) (report cycle.Report, problem string) {
	scan := sw.scanFor(a)
	if err := scan.Reported(block); err != nil {
		return report, "the sweep's block was refused: " + err.Error()
	}
	// Read again, as the user may have edited it while the agent worked.
	m, err := loadManifest(sw.Top)
	if err != nil {
		return report, err.Error()
	}
	result := m.Merge(scan, time.Now(), sw.landedOn(a.Target))
	result.Level = a.Brief
	tasks := sw.fixTasks(m, result)
	if err := m.Save(sw.Top, result); err != nil {
		return report, "the debt files could not be written: " + err.Error()
	}
	for _, task := range tasks {
		report.Changes = append(report.Changes, taskw.Change{UUID: task.UUID, Create: &task})
	}
	report.Notes = strings.Join(append([]string{fmt.Sprintf("debt: %s; see %s", result, api.DebtReportPath)}, result.Problems...), "\n")
	return report, ""
}

// fixTasks completes a result from the engine's state, and returns the tasks for its items.
func (sw *sweeper) fixTasks(m *Manifest, result *Result) []taskw.Task {
	v, release := sw.Look()
	defer release()
	result.Cycles = v.State.Cycles - v.State.Swept
	return m.Fix(result, sw.Config().Debt.MaxTasks, Queue{
		Project: sw.Name, Priorities: v.Board.Priorities, NewID: sw.Queue.NewID,
		Knows: func(task string) bool {
			_, err := taskw.Find(v.Board.Tasks, task)
			return err == nil || v.State.Closures[task].Job != 0
		},
	})
}
