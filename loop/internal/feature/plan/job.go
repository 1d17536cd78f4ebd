package plan

import (
	"context"
	"os"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent"
	"taskwarden/loop/internal/agent/prompt"
	"taskwarden/loop/internal/cycle"
	"taskwarden/loop/internal/step"
	"taskwarden/taskw"
)

// planned reads the block of a planning run.
func (pl *planner) planned(ctx context.Context, a step.Assignment, block []byte) (report cycle.Report, problem string) {
	pl.Complain("plan", os.WriteFile(pl.lastPlan(a.ID), block, 0o600))
	drafts, notes, err := fromBlock(block)
	if err != nil {
		return report, "the plan was refused: " + err.Error()
	}
	report.Notes = notes
	if report.Proposal, problem = pl.proposed(ctx, a, drafts, nil); problem != "" {
		problem = "the plan was refused: " + problem
	}
	return report, problem
}

// split reads the tasks that an agent offers in place of its own.
func (pl *planner) split(ctx context.Context, a step.Assignment, summary *agent.Summary) (report cycle.Report, problem string) {
	drafts, err := fromList(summary.Split)
	switch {
	case err != nil:
		problem = err.Error()
	case len(drafts) < 2:
		problem = "it needs two tasks or more"
	default:
		report.Proposal, problem = pl.proposed(ctx, a, drafts, &a.Queued)
	}
	if problem != "" {
		problem = "the split was refused: " + problem
	}
	return report, problem
}

func (pl *planner) proposed(ctx context.Context, a step.Assignment, drafts []Draft, parent *taskw.Task) ([]taskw.Task, string) {
	world, err := pl.world(context.WithoutCancel(ctx), a.Base)
	if err != nil {
		return nil, "it could not be checked: " + err.Error()
	}
	world.Parent, world.ByAgent = parent, true
	tasks, problems := buildTasks(drafts, world)
	return tasks, strings.Join(problems, "; ")
}

// lastPlan names the file with a job's latest plan. It is only ever quoted to the agent, whose every run is a new conversation.
func (pl *planner) lastPlan(job int) string { return pl.Steps.JobPath(job, "last-plan") }

// briefPlanner adds the queue and the plan before to a planning prompt.
func (pl *planner) briefPlanner(a step.Assignment, data *prompt.Data) error {
	if last, err := os.ReadFile(pl.lastPlan(a.ID)); err == nil && len(data.Goal)+len(last) < api.MaxPlanSource-100 {
		data.Goal += "\n\n## The last plan, to be improved\n\n" + string(last)
	}
	v, release := pl.Look()
	defer release()
	for _, task := range v.Board.Pending() {
		data.Known = append(data.Known, taskw.ShortID(task.UUID)+" "+v.State.ForOthers(task).Description)
	}
	return nil
}
