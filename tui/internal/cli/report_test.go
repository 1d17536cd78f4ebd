package cli

import (
	"testing"
	"time"

	"taskwarden/loop/api"
)

var sinceNow = time.Date(2026, 3, 10, 8, 30, 0, 0, time.FixedZone("", 3600))

func TestParseSince(t *testing.T) {
	for typed, want := range map[string]string{
		"90m": "03-10 07:00", " 3D ": "03-07 08:30", "1w": "03-03 08:30", "Today": "03-10 00:00", "yesterday": "03-09 00:00",
		"7:15": "03-10 07:15", "22:00": "03-09 22:00", "2026-03-01": "03-01 00:00", "2026-03-01 22:00": "03-01 22:00", "2026-03-01T22:00:00Z": "03-01 23:00",
	} {
		since, err := parseSince(typed, sinceNow)
		if got := since.In(sinceNow.Location()).Format("01-02 15:04"); err != nil || got != want {
			t.Errorf("%q: got %s and %v, want %s", typed, got, err, want)
		}
	}
	for _, typed := range []string{"soon", "8", "-1h", "-2d", "25:00", "2026-02-30", "2027-01-01", "9999999999d"} {
		if _, err := parseSince(typed, sinceNow); api.ExitStatus(err) != api.ExitUsage {
			t.Errorf("%q: got %v, want a usage error", typed, err)
		}
	}
}

func FuzzParseSince(f *testing.F) {
	f.Add("65535w")
	f.Fuzz(func(t *testing.T, typed string) {
		if since, err := parseSince(typed, sinceNow); err == nil && since.After(sinceNow) {
			t.Errorf("%q is read as %s", typed, since)
		}
	})
}
