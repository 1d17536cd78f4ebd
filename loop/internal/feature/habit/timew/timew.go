// Package timew records finished work in Timewarrior. It only ever adds closed
// intervals, in the gaps between those already there, so the user's own timer
// keeps running.
package timew

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/internal/sys/proc"
)

const (
	stampLayout = "20060102T150405Z"
	callTimeout = 30 * time.Second
)

// Interval is a tracked span. End is zero while it is open.
type Interval struct {
	Start, End time.Time
	Tags       []string
}

// Track records those parts of the span that no interval covers yet, so it is
// safe to repeat. Timewarrior reads a bare word as a date or a hint when it
// can: give each tag a prefix such as "task ".
func Track(ctx context.Context, start, end time.Time, tags ...string) error {
	start, end = start.Truncate(time.Second), end.Truncate(time.Second)
	if !end.After(start) {
		return nil
	}
	taken, err := Since(ctx, start)
	if err != nil {
		return err
	}
	for _, gap := range gaps(start, end, taken) {
		if _, err := call(ctx, append([]string{"track", stamp(gap.Start), "-", stamp(gap.End)}, tags...)...); err != nil {
			return err
		}
	}
	return nil
}

// gaps returns the parts of a span outside the sorted intervals taken.
func gaps(start, end time.Time, taken []Interval) []Interval {
	var free []Interval
	for _, busy := range taken {
		if !busy.Start.Before(end) {
			break
		}
		if busy.Start.After(start) {
			free = append(free, Interval{Start: start, End: busy.Start})
		}
		if busy.End.IsZero() {
			return free
		}
		if busy.End.After(start) {
			start = busy.End
		}
	}
	if end.After(start) {
		free = append(free, Interval{Start: start, End: end})
	}
	return free
}

// Since returns the intervals that reach past a time, in order.
func Since(ctx context.Context, from time.Time) ([]Interval, error) {
	out, err := call(ctx, "export", "from", stamp(from))
	if err != nil {
		return nil, err
	}
	var records []struct {
		Start, End string
		Tags       []string
	}
	// The first call of all announces the new database before the list.
	if err := json.Unmarshal(out[max(0, bytes.Index(out, []byte("[\n"))):], &records); err != nil {
		return nil, fmt.Errorf("read Timewarrior's export: %w", err)
	}
	intervals := make([]Interval, len(records))
	for i, record := range records {
		intervals[i].Tags = record.Tags
		if intervals[i].Start, err = time.Parse(stampLayout, record.Start); err == nil && record.End != "" {
			intervals[i].End, err = time.Parse(stampLayout, record.End)
		}
		if err != nil {
			return nil, fmt.Errorf("read Timewarrior's export: %w", err)
		}
	}
	slices.SortFunc(intervals, func(a, b Interval) int { return a.Start.Compare(b.Start) })
	return intervals, nil
}

func stamp(t time.Time) string { return t.UTC().Format(stampLayout) }

func call(ctx context.Context, args ...string) ([]byte, error) {
	// A write that has begun is left to finish.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "timew", append(args, ":yes", ":quiet")...)
	cmd.Env = proc.Environ()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, errors.New("timew is not installed; install Timewarrior, or set habits.timewarrior = false")
	}
	if err != nil {
		return nil, fmt.Errorf("timew %s: %w: %s", args[0], err, strings.TrimSpace(stderr.String()))
	}
	return out, nil
}
