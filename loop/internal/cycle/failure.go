package cycle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/cycle/stored"
	"taskwarden/loop/internal/sys/phrase"
)

func (d *decision) troubled(r Ran) {
	j := d.job
	if r.Trouble == Failed || r.Trouble == Unstartable {
		d.fail(r.Detail)
		if j.Hold != nil && r.Trouble == Unstartable {
			// No other task would fare better.
			d.note(stored.Fact{Streak: &stored.Streak{Count: MaxStreak, Failure: r.Detail}})
		}
		return
	}
	why := strings.TrimSuffix(string(r.Trouble)+": "+r.Detail, ": ")
	began := j.Span() != nil
	d.end(why, false)
	switch r.Trouble {
	case Limit:
		until := r.ResetAt
		if until.IsZero() {
			until = d.now.Add(unknownReset)
		}
		if !until.After(d.now) {
			j.Outages++
			until = d.now.Add(backoff(j.Outages))
		}
		d.note(stored.Fact{Limited: &stored.Limited{Agent: r.Agent, Until: until}})
	case Outage:
		j.Outages++
		j.NotBefore = d.now.Add(backoff(j.Outages))
	case SessionLost:
		j.Outages++
		d.record(stored.Fact{Session: &stored.Session{}})
	case Overflow:
		j.Overflows++
		if j.Step.Writes() {
			d.record(stored.Fact{Session: &stored.Session{}})
		}
	}
	switch {
	case began && d.unrepeatable():
		d.holdInterrupted(why)
	case j.Outages >= maxOutages:
		d.hold(api.HoldError, fmt.Sprintf("The agent failed %d times in a row (%s). Retry when it works again.", j.Outages, why))
	case r.Trouble == Overflow && j.TooBig() && (j.Overflows > 2 || !j.Step.Writes()):
		d.hold(api.HoldTooBig, "The agent's context keeps filling up. Drop the work and split the task, or retry with a larger model.")
	default:
		d.advance()
	}
}

func backoff(outages int) time.Duration {
	return min(firstBackoff<<min(outages-1, 16), lastBackoff)
}

// unrepeatable reports whether the step may have done something irreversible.
func (d *decision) unrepeatable() bool { return d.job.Gated && d.job.Step.Writes() }

func (d *decision) holdInterrupted(why string) {
	d.hold(api.HoldInterrupted, fmt.Sprintf("This gated task's %s did not finish (%s), and its steps may be irreversible. See what it did with log or take, then retry.", d.job.Step, why))
}

// fail spends an attempt on the present step.
func (d *decision) fail(why string) {
	j := d.job
	why = strings.TrimSuffix(phrase.Clip(why, 2000), ".")
	d.end(why, true)
	j.Failures++
	j.Stumble = why
	switch {
	case d.unrepeatable():
		d.holdInterrupted(why)
	case j.Failures >= d.policy.Attempts:
		d.giveUp(fmt.Sprintf("%s at %s; the last: %s", phrase.Plural(j.Failures, "failed attempt"), j.Step, why), d.inEarlierWords(why))
	default:
		d.advance()
	}
}

// inEarlierWords returns the streak's failure if this one is alike: if they differ
// only in words with digits, as times, process ids and request ids are.
func (d *decision) inEarlierWords(failure string) string {
	gist := func(text string) []string {
		return slices.DeleteFunc(strings.Fields(text), func(word string) bool { return strings.ContainsAny(word, "0123456789") })
	}
	if earlier := d.state.Run.Failure; slices.Equal(gist(earlier), gist(d.withoutTask(failure))) {
		return earlier
	}
	return failure
}

func (d *decision) withoutTask(text string) string {
	if d.job.Task == "" {
		return text
	}
	return strings.ReplaceAll(text, d.job.Task, "the task")
}

// giveUp holds a job that is out of attempts, and counts it in the run's streak.
func (d *decision) giveUp(why, failure string) {
	ways := "The work is kept: take over, reject with advice, or retry."
	if Kinds[d.job.Kind].Only != "" {
		ways = "Reject with advice, or retry."
	}
	// A reason of several lines may end with a command, which must stay fit to copy.
	gap := ". "
	if strings.Contains(why, "\n") {
		gap = "\n"
	}
	d.hold(api.HoldAttempts, why+gap+ways)
	d.countInStreak(failure)
}

func (d *decision) countInStreak(failure string) {
	failure = d.withoutTask(failure)
	streak := stored.Streak{Count: 1, Failure: failure}
	if d.state.Run.Failure == failure {
		streak.Count += d.state.Run.Streak
	}
	d.note(stored.Fact{Streak: &streak})
}
