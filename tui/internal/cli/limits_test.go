package cli

import (
	"fmt"
	"testing"
	"time"

	"taskwarden/loop/api"
)

func TestBudgetUnits(t *testing.T) {
	for given, want := range map[string]string{
		"20": "20 0 0s", "$2.50": "2.5 0 0s", "3 USD": "3 0 0s", "500k": "0 500000 0s", "1.5M": "0 1500000 0s", "900 tokens": "0 900 0s",
		"2m tokens": "0 2000000 0s", "2m": "0 0 2m0s", "1h30m": "0 0 1h30m0s", "0": "", "-5": "", "lots": "", "": "", "0.1tokens": "",
	} {
		var o api.RunOptions
		got := ""
		if parseBudget(given, &o) == nil {
			got = fmt.Sprint(o.USD, o.Tokens, o.Time)
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", given, got, want)
		}
	}
}

func TestUntilIsTheNextSuchTime(t *testing.T) {
	now := time.Date(2026, 3, 1, 22, 0, 0, 0, time.FixedZone("", 3600))
	for given, want := range map[string]string{
		"07:00": "2026-03-02 07:00:00", "23:30": "2026-03-01 23:30:00", "22:00": "2026-03-02 22:00:00", "7am": "2026-03-02 07:00:00",
		"2026-03-05T08:00": "2026-03-05 08:00:00", "2026-02-01T08:00": "", "25:00": "",
	} {
		got := ""
		if at, err := parseUntil(given, now); err == nil {
			got = at.In(now.Location()).Format(time.DateTime)
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", given, got, want)
		}
	}
}

func FuzzLimits(f *testing.F) {
	f.Add("1.5M")
	f.Add("7:00")
	f.Fuzz(func(t *testing.T, given string) {
		var o api.RunOptions
		if parseBudget(given, &o) == nil && !(o.USD > 0 || o.Tokens > 0 || o.Time > 0) {
			t.Fatal("a budget that bounds nothing was accepted")
		}
		now := time.Date(2026, 3, 1, 22, 0, 0, 0, time.UTC)
		if at, err := parseUntil(given, now); err == nil && !at.After(now) {
			t.Fatal("a time in the past was accepted")
		}
	})
}
