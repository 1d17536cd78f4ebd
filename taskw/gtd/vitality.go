package gtd

import (
	"fmt"
	"strings"
	"time"
)

// mission is a daily span on a zone's clock. It may cross midnight, and covers
// the whole day when both ends are equal.
type mission struct {
	from, to int // minutes after midnight
	zone     *time.Location
}

func (s Settings) mission() (mission, error) {
	zone, err := time.LoadLocation(s.MissionZone)
	if err != nil {
		return mission{}, fmt.Errorf("habits.mission_zone is %q; use UTC, Local or a name like Europe/Lisbon", s.MissionZone)
	}
	first, second, _ := strings.Cut(strings.Replace(s.MissionHours, "24:00", "00:00", 1), "-")
	from, errFrom := time.Parse("15:04", strings.TrimSpace(first))
	to, errTo := time.Parse("15:04", strings.TrimSpace(second))
	if errFrom != nil || errTo != nil {
		return mission{}, fmt.Errorf(`habits.mission_hours is %q; use a span like "14:00-02:00"`, s.MissionHours)
	}
	return mission{minuteOfDay(from), minuteOfDay(to), zone}, nil
}

func minuteOfDay(t time.Time) int { return t.Hour()*60 + t.Minute() }

// OnMission reports whether now is within the mission hours of valid settings.
func OnMission(now time.Time, s Settings) bool {
	m, err := s.mission()
	if err != nil {
		return false
	}
	minute := minuteOfDay(now.In(m.zone))
	if m.from < m.to {
		return m.from <= minute && minute < m.to
	}
	return minute >= m.from || minute < m.to
}

// Silent reports whether it is mission time and the last activity is too long
// ago. A project that has never been active is not silent.
func Silent(last, now time.Time, s Settings) bool {
	return !last.IsZero() && OnMission(now, s) && now.Sub(last).Hours() >= s.SilenceHours
}
