package plan

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/request"
	"taskwarden/loop/internal/request/control"
	"taskwarden/loop/internal/schedule"
	"taskwarden/loop/internal/step"
	"taskwarden/loop/internal/view"
	"taskwarden/taskw"
	"taskwarden/taskw/gtd"
	"taskwarden/taskw/textfile"
)

// planner is the part of planning that works with the supervisor.
type planner struct {
	*request.Server
	// nextRefill is the count of tasks done from which the pipeline may be planned for again. The engine's lock guards it.
	nextRefill int
}

// Install gives a supervisor its plans, splits and pipeline.
func Install(srv *request.Server) {
	pl := &planner{Server: srv}
	control.Handle(srv.Mux, api.OpenPlan, pl.openPlan)
	control.Handle(srv.Mux, api.GetPlanForm, pl.planForm)
	control.Handle(srv.Mux, api.RevisePlan, pl.revisePlan)
	srv.Steps.Own[api.StepPlan], srv.Steps.Split = step.Own{Brief: pl.briefPlanner, Read: pl.planned}, pl.split
	srv.Hooks.Due = append(srv.Hooks.Due, pl.dueRefill)
	srv.Hooks.RunStarting = append(srv.Hooks.RunStarting, func(view.Snapshot) ([]api.Event, error) {
		pl.nextRefill = 0
		return nil, nil
	})
	srv.Status = append(srv.Status, func(v view.Snapshot, query api.StatusQuery, status *api.Status) {
		if status.Warnings = append(status.Warnings, pl.pipelineWarnings(v)...); query.Verify {
			status.Pipeline = new(pl.pipeline(v))
		}
	})
}

func (pl *planner) openPlan(ctx context.Context, request api.PlanRequest) (api.Errand, error) {
	tooLong := func(limit int) error {
		return api.Errorf(api.ExitUsage, "%s is over %d KiB; plan it in parts", cmp.Or(request.File, "the goal"), limit>>10)
	}
	if len(request.Goal) > api.MaxPlanSource {
		return api.Errand{}, tooLong(api.MaxPlanSource)
	}
	if len(request.Content) > api.MaxPlanListing {
		return api.Errand{}, tooLong(api.MaxPlanListing)
	}
	if err := pl.Refresh(ctx); err != nil {
		return api.Errand{}, err
	}
	if request.File == "" {
		open := pl.refillPlan()
		if request.Goal != "" {
			open = cycle.Open{Kind: api.KindPlan, Title: "Plan: " + gtd.OneLine(request.Goal, 100), Brief: request.Goal}
		}
		return pl.OpenErrand(ctx, open, "an agent makes the plan")
	}
	text, err := textfile.Plain(request.Content)
	if err == nil && strings.TrimSpace(text) == "" {
		err = errors.New("it is empty")
	}
	list := Listing{Spec: true}
	if err == nil && request.As != api.AsSpec {
		list, err = readListing(request.File, text)
	}
	if err != nil {
		return api.Errand{}, api.Errorf(api.ExitUsage, "%s: %v", request.File, err)
	}
	open := cycle.Open{Kind: api.KindPlan, Title: "Plan: " + gtd.OneLine(request.File, 100), Brief: fmt.Sprintf("The user's file %s says:\n\n%s", request.File, text)}
	asSpec := list.Spec && request.As != api.AsChecklist
	if len(text) > api.MaxPlanSource && asSpec {
		return api.Errand{}, tooLong(api.MaxPlanSource)
	} else if len(text) > api.MaxPlanSource {
		open.Brief = fmt.Sprintf("The user's file %s, whose SHA-256 is %x, is too long to quote.", request.File, sha256.Sum256(request.Content))
	}
	if asSpec {
		return pl.OpenErrand(ctx, open, "reading "+request.File+" as a spec, which an agent splits into tasks")
	}
	return pl.importChecklist(ctx, request.File, list, open)
}

func (pl *planner) importChecklist(ctx context.Context, file string, list Listing, open cycle.Open) (api.Errand, error) {
	if len(list.Drafts)+list.Ticked+len(list.Warnings) == 0 {
		return api.Errand{}, api.Errorf(api.ExitUsage, "%s has no item like \"- [ ] Round totals\"", file)
	}
	world, err := pl.world(ctx, "")
	if err != nil {
		return api.Errand{}, err
	}
	rest, done := list.WithoutQueued(file, world)
	drafts := rest.Drafts
	message := fmt.Sprintf("%s is %s: %d to add, %d ticked, %d in the queue already", file, list.Format, len(drafts), list.Ticked, len(list.Drafts)-len(drafts)-done)
	if done > 0 {
		message += fmt.Sprintf(", %d done since an earlier import", done)
	}
	for _, warning := range rest.Warnings {
		message += "\nwarning: " + warning
	}
	if len(drafts) == 0 {
		return api.Errand{Message: message}, nil
	}
	var problems []string
	if open.Proposal, problems = buildTasks(drafts, world); problems != nil {
		return api.Errand{}, api.Errorf(api.ExitUsage, "%s cannot be added:%s", file, bullets(problems))
	}
	return pl.OpenErrand(ctx, open, message+pl.rivalPlans(open))
}

// rivalPlans names the waiting plans that have some of the same tasks, which two approvals would add twice.
func (pl *planner) rivalPlans(open cycle.Open) (warnings string) {
	v, release := pl.Look()
	defer release()
	proposed := func(task taskw.Task) bool {
		return slices.ContainsFunc(open.Proposal, func(other taskw.Task) bool { return other.Description == task.Description })
	}
	for _, job := range v.State.Open() {
		if slices.ContainsFunc(job.Proposal, proposed) {
			warnings += fmt.Sprintf("\nwarning: %[1]s waits with some of the same tasks; `taskwarden drop %[1]s` discards it", taskw.ShortID(schedule.Key(job)))
		}
	}
	return warnings
}

func bullets(problems []string) string {
	const shown = 20
	if len(problems) > shown {
		problems = append(slices.Clip(problems[:shown]), fmt.Sprintf("and %d more", len(problems)-shown))
	}
	return "\n- " + strings.Join(problems, "\n- ")
}

// world describes the queue, and the files of a commit or else of the branch.
func (pl *planner) world(ctx context.Context, commit string) (world World, err error) {
	if commit == "" {
		branch, err := pl.Branch(ctx, pl.Config())
		if err != nil {
			return world, err
		}
		if commit, err = pl.Repo.Tip(ctx, branch); err != nil {
			return world, err
		}
	}
	world = World{Project: pl.Name, NewID: pl.Queue.NewID, Now: time.Now()}
	world.Files, world.Submodules, err = pl.Repo.Files(ctx, commit)
	v, release := pl.Look()
	defer release()
	world.Tasks, world.Priorities = slices.Clone(v.Board.Tasks), v.Board.Priorities
	return world, err
}
