package gtd

import (
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"taskwarden/taskw"
)

var (
	now      = time.Date(2026, 3, 10, 15, 0, 0, 0, time.UTC)
	shop     = Scope{Project: "shop"}
	defaults = DefaultSettings()
)

// task builds a pending task of the shop from words: its name, then +tags,
// project:, priority: and depends:. It was added, and last changed, so many days ago.
func task(age float64, spec string) taskw.Task {
	fields := strings.Fields(spec)
	at := now.Add(-time.Duration(age * float64(day)))
	t := taskw.Task{UUID: fields[0], Description: strings.ReplaceAll(fields[0], "_", " "), Project: "shop", Status: taskw.Pending, Entry: at, Modified: at}
	for _, field := range fields[1:] {
		switch key, value, _ := strings.Cut(field, ":"); key {
		case "project":
			t.Project = value
		case "priority":
			t.Priority = value
		case "depends":
			t.Depends = append(t.Depends, value)
		case "status":
			t.Status = taskw.Status(value)
		case "started":
			t.Start = at
		default:
			t.Tags = append(t.Tags, key[1:])
		}
	}
	return t
}

func with(t taskw.Task, change func(*taskw.Task)) taskw.Task {
	change(&t)
	return t
}

func ids(tasks []taskw.Task) string {
	var all []string
	for _, t := range tasks {
		all = append(all, t.UUID)
	}
	return strings.Join(all, " ")
}

func verbs(steps []Step) string {
	var all []string
	for _, s := range steps {
		all = append(all, s.Task.UUID+"="+string(s.Verb))
	}
	return strings.Join(all, ", ")
}

func applied(tasks []taskw.Task, at time.Time, steps []Step) []taskw.Task {
	tasks = slices.Clone(tasks)
	for _, s := range steps {
		i := slices.IndexFunc(tasks, func(t taskw.Task) bool { return t.UUID == s.Change.UUID })
		s.Change.At = at
		tasks[i] = s.Change.ApplyTo(tasks[i])
	}
	return tasks
}

func zone(t *testing.T, name string) *time.Location {
	t.Helper()
	location, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return location
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func TestScopeCoversOnlyWhatItShould(t *testing.T) {
	lesson := func(id, repo string) taskw.Task { return Learn(id, repo, Learning, id, now).ApplyTo(taskw.Task{}) }
	tasks := []taskw.Task{
		task(1, "ours +agent"), task(1, "part +agent project:shop.cart"), task(1, "mine"),
		task(1, "lookalike +agent project:shopping"), task(1, "private project:home"),
		task(1, "loose +in project:"), task(1, "filed +in project:home"),
		lesson("here", "shop"), lesson("there", "blog"), task(1, "over +agent status:completed"),
	}
	for want, scope := range map[string]Scope{
		"ours part loose here":                                    shop,
		"ours part mine loose here":                               {Project: "shop", Mine: true},
		"ours part lookalike loose filed here there":              {Project: "shop", AllProjects: true},
		"ours part mine lookalike private loose filed here there": {Project: "shop", Mine: true, AllProjects: true},
	} {
		equal(t, "pending", ids(scope.Pending(tasks, func(taskw.Task) bool { return true })), want)
	}
}

func TestSettingsNameEveryFault(t *testing.T) {
	if err := defaults.Validate(); err != nil {
		t.Fatal(err)
	}
	for key, spoil := range map[string]func(*Settings){
		"stale_limit":   func(s *Settings) { s.StaleLimit = -1 },
		"prune_days":    func(s *Settings) { s.PruneDays = 0 },
		"silence_hours": func(s *Settings) { s.SilenceHours = 0 },
		"goals_file":    func(s *Settings) { s.GoalsFile = "../MEMORY.md" },
		"closed_issue":  func(s *Settings) { s.ClosedIssue = []string{""} },
		"mission_hours": func(s *Settings) { s.MissionHours = "2pm-2am" },
		"mission_zone":  func(s *Settings) { s.MissionZone = "Mars/Base" },
	} {
		s := DefaultSettings()
		spoil(&s)
		if err := s.Validate(); err == nil || !strings.Contains(err.Error(), "habits."+key) {
			t.Errorf("a bad %s gave %v", key, err)
		}
	}
}

func TestSilenceCountsOnlyInMissionHours(t *testing.T) {
	tokyo := zone(t, "Asia/Tokyo")
	for clock, want := range map[string]bool{"13:59": false, "14:00": true, "23:59": true, "00:00": true, "01:59": true, "02:00": false} {
		at, _ := time.Parse(time.DateOnly+" 15:04", "2026-03-10 "+clock)
		equal(t, "silent at "+clock+" UTC", Silent(at.Add(-8*time.Hour), at, defaults), want)
		equal(t, "the same moment on a clock in Tokyo", Silent(at.Add(-8*time.Hour), at.In(tokyo), defaults), want)
	}
	equal(t, "a second short of 8 hours", Silent(now.Add(-8*time.Hour+time.Second), now, defaults), false)
	equal(t, "never active", Silent(time.Time{}, now, defaults), false)

	office := DefaultSettings()
	office.MissionHours, office.MissionZone = "09:00-17:00", "America/New_York"
	equal(t, "08:30 in winter", OnMission(time.Date(2026, 3, 7, 13, 30, 0, 0, time.UTC), office), false)
	equal(t, "09:30 in summer", OnMission(time.Date(2026, 3, 9, 13, 30, 0, 0, time.UTC), office), true)
	office.MissionHours = "00:00-24:00"
	equal(t, "all day", OnMission(now, office), true)
}
