package timew

import (
	"slices"
	"strings"
	"testing"
	"time"

	"taskwarden/e2e/need"
)

// midnight is when the tests' day ends, far enough back for Timewarrior to take every interval.
var midnight = time.Date(2024, 3, 31, 0, 0, 0, 0, time.UTC)

func at(minutes int) time.Time { return midnight.Add(time.Duration(minutes) * time.Minute) }

// scratch gives the test a database of its own.
func scratch(t *testing.T) {
	need.Program(t, "timew")
	t.Setenv("TIMEWARRIORDB", t.TempDir()+"/db")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, want ...string) {
	t.Helper()
	intervals, err := Since(t.Context(), at(-600))
	must(t, err)
	var got []string
	for _, i := range intervals {
		end := "open"
		if !i.End.IsZero() {
			end = i.End.Format("15:04")
		}
		got = append(got, i.Start.Format("15:04-")+end+" "+strings.Join(i.Tags, "|"))
	}
	if !slices.Equal(got, want) {
		t.Errorf("Timewarrior has %q, want %q", got, want)
	}
}

func TestTrackGoesAroundTheUsersTime(t *testing.T) {
	for _, zone := range []string{"UTC", "Europe/Berlin", "Pacific/Kiritimati"} {
		t.Run(zone, func(t *testing.T) {
			t.Setenv("TZ", zone)
			scratch(t)
			must(t, Track(t.Context(), at(-10), at(10), "lunch"))
			_, err := call(t.Context(), "start", stamp(at(90)), "meeting")
			must(t, err)
			for range 2 {
				must(t, Track(t.Context(), at(-30), at(120), "task a"))
			}
			must(t, Track(t.Context(), at(130), at(140), "task b"))
			expect(t, "23:30-23:50 task a", "23:50-00:10 lunch", "00:10-01:30 task a", "01:30-open meeting")
		})
	}
}

func TestATasksTextStaysOneTag(t *testing.T) {
	scratch(t)
	tag := `task say "hi" :adjust from 9am - rc.x=1 # ünï`
	must(t, Track(t.Context(), at(0), at(5), tag))
	must(t, Track(t.Context(), at(9), at(9), "task empty"))
	expect(t, "00:00-00:05 "+tag)
}

func TestAMissingTimewarriorIsNamed(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if err := Track(t.Context(), at(0), at(5)); err == nil || !strings.Contains(err.Error(), "habits.timewarrior = false") {
		t.Errorf("got %v", err)
	}
}
