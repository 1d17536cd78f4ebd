package habit

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/feature/habit/timew"
	"taskwarden/taskw"
	"taskwarden/taskw/gtd"
)

// CheckVitality is for the loop to call every minute or so. It sends the alert
// of a silence once. While the loop itself has been active lately, outside
// mission hours, and after the alert, it starts no program.
func (h *Habits) CheckVitality(ctx context.Context) (api.Vitality, error) {
	at, task := h.env.Activity()
	now := h.env.Now()
	known, err := stateFile.read(h)
	if err != nil {
		return api.Vitality{}, err
	}
	if alerted := !known.AlertedFor.Before(at); alerted || !gtd.Silent(at, now, h.env.Settings()) {
		return h.report(activity{at, task}, now), nil
	}
	return h.vitality(ctx, api.None{})
}

type activity struct {
	at   time.Time
	task string
}

func (a *activity) raise(at time.Time, task string) {
	if at.After(a.at) {
		a.at, a.task = at, task
	}
}

// lastActivity goes on without a source that fails: the alert matters most when things are broken.
func (h *Habits) lastActivity(ctx context.Context, now time.Time) (last activity, warnings []string) {
	last.raise(h.env.Activity())
	queue, err := h.env.Queue.Read(ctx)
	if err != nil {
		warnings = append(warnings, err.Error())
	}
	for _, t := range queue.Tasks {
		if t.In(h.env.Project) && t.Has(taskw.TagAgent) {
			last.raise(t.Start, t.Description)
			if t.Status == taskw.Completed {
				last.raise(t.End, t.Description)
			}
		}
	}
	if !h.env.Settings().Timewarrior {
		return last, warnings
	}
	intervals, err := timew.Since(ctx, cmp.Or(last.at, now.AddDate(-1, 0, 0)))
	if err != nil {
		warnings = append(warnings, err.Error())
	}
	for _, interval := range intervals {
		if end := cmp.Or(interval.End, now); !interval.Start.After(now) {
			last.raise(end, "Timewarrior: "+strings.Join(interval.Tags, ", "))
		}
	}
	return last, warnings
}

func (h *Habits) vitality(ctx context.Context, _ api.None) (api.Vitality, error) {
	now := h.env.Now()
	last, warnings := h.lastActivity(ctx, now)
	report := h.report(last, now)
	report.Warnings = warnings
	if !report.Silent {
		return report, nil
	}
	// The alert is claimed before it is sent, so that two checks at once send one.
	var before time.Time
	err := stateFile.update(h, func(s *state) {
		if before = s.AlertedFor; before.Before(last.at) {
			s.AlertedFor, report.Alerted = last.at, true
		}
	})
	if err != nil || !report.Alerted {
		return report, err
	}
	if err := h.env.Notify(report.Message); err != nil {
		report.Alerted, report.Warnings = false, append(report.Warnings, err.Error())
		return report, stateFile.update(h, func(s *state) { s.AlertedFor = before })
	}
	return report, nil
}

func (h *Habits) report(last activity, now time.Time) api.Vitality {
	settings := h.env.Settings()
	report := api.Vitality{
		Version: api.Version, Silent: gtd.Silent(last.at, now, settings), OnMission: gtd.OnMission(now, settings),
		LastActivity: last.at, LastTask: gtd.OneLine(last.task, 200),
	}
	if last.at.IsZero() {
		report.Message = h.env.Project + " has had no activity yet."
		return report
	}
	report.HoursSilent = math.Floor(max(0, now.Sub(last.at).Hours())*10) / 10
	state := "is alive"
	if report.Silent {
		state = fmt.Sprintf("has been silent for %.1f hours", report.HoursSilent)
	} else if report.HoursSilent >= settings.SilenceHours {
		state = fmt.Sprintf("has been quiet for %.1f hours, but it is outside mission hours (%s %s)", report.HoursSilent, settings.MissionHours, settings.MissionZone)
	}
	report.Message = fmt.Sprintf("%s %s. Last activity: %s. Last task: %s.",
		h.env.Project, state, last.at.In(now.Location()).Format(minuteLayout+" MST"), cmp.Or(report.LastTask, "none"))
	return report
}

// Track gives Timewarrior a finished stretch of work on a task, if that is
// enabled. It is safe to repeat, and starts two programs, so call it off the loop's path.
func (h *Habits) Track(ctx context.Context, task taskw.Task, start, end time.Time) error {
	if !h.env.Settings().Timewarrior {
		return nil
	}
	return timew.Track(ctx, start, end, "taskwarden", "project "+cmp.Or(task.Project, h.env.Project), "task "+gtd.OneLine(task.Description, 200))
}
