package habit

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/taskw"
	"taskwarden/taskw/gtd"
)

const (
	vaultTimeout = time.Minute
	// handoffStays keeps a hand-off among the hints, for a screen that opens with the run.
	handoffStays = 10 * time.Minute
)

// nextPattern finds next steps that the summary itself names.
var nextPattern = lazy.Regexp(`(?is)^(.*?)\bnext(?: steps?)?:(.*)$`)

func (h *Habits) sleep(ctx context.Context, in api.Handoff) (api.HandoffReceipt, error) {
	if err := checkText("hand-off", in.Summary+strings.Join(in.Next, "")+strings.Join(in.Blocked, "")); err != nil {
		return api.HandoffReceipt{}, err
	}
	if parts := nextPattern().FindStringSubmatch(in.Summary); parts != nil && len(in.Next) == 0 {
		in.Summary, in.Next = strings.TrimRight(parts[1], " \n,;"), strings.Split(strings.ReplaceAll(parts[2], "\n", ";"), ";")
	}
	handoff := api.Handoff{At: h.env.Now(), Summary: gtd.OneLine(in.Summary, taskw.MaxText), Next: points(in.Next), Blocked: points(in.Blocked)}
	if handoff.Summary == "" {
		return api.HandoffReceipt{}, api.Errorf(api.ExitUsage, "a hand-off needs a summary of what was done")
	}
	if len(handoff.Next) == 0 {
		return api.HandoffReceipt{}, api.Errorf(api.ExitUsage, `a hand-off needs next steps; add --next "STEP", or end the summary with "Next: STEP"`)
	}
	if err := stateFile.update(h, func(s *state) { s.Handoff, s.Woken = &handoff, time.Time{} }); err != nil {
		return api.HandoffReceipt{}, err
	}
	receipt := api.HandoffReceipt{Handoff: handoff}
	// Without --no-git it offers to commit the user's files.
	_, err := run(ctx, vaultTimeout, h.env.Top, "clawvault", "sleep", "--no-git",
		"--next="+strings.Join(handoff.Next, ", "), "--blocked="+strings.Join(handoff.Blocked, ", "), "--", handoff.Summary)
	switch {
	case err == nil:
		receipt.ClawVault = true
	case errors.Is(err, exec.ErrNotFound):
		receipt.Warnings = []string{"ClawVault is not installed, so only taskwarden has the hand-off"}
	default:
		receipt.Warnings = []string{"ClawVault did not take the hand-off, so only taskwarden has it: " + err.Error()}
	}
	return receipt, nil
}

// points cleans a list, and drops the entries that say nothing.
func points(list []string) []string {
	var kept []string
	for _, point := range list {
		point = strings.TrimRight(strings.TrimPrefix(gtd.OneLine(point, taskw.MaxText), "- "), ". ")
		switch strings.ToLower(point) {
		case "", "-", "none", "nothing", "n/a":
		default:
			kept = append(kept, point)
		}
	}
	return kept
}

// Wake returns the hand-off for a run that starts to show, once; else "".
func (h *Habits) Wake() (string, error) {
	known, err := stateFile.read(h)
	if err != nil || known.Handoff == nil || !known.Woken.IsZero() {
		return "", err
	}
	return h.describe(*known.Handoff), stateFile.update(h, func(s *state) { s.Woken = h.env.Now() })
}

func (h *Habits) describe(handoff api.Handoff) string {
	text := fmt.Sprintf("Hand-off of %s: %s. Next: %s.", h.local(handoff.At), strings.TrimRight(handoff.Summary, "."), strings.Join(handoff.Next, "; "))
	if len(handoff.Blocked) > 0 {
		text += " Blocked: " + strings.Join(handoff.Blocked, "; ") + "."
	}
	return text
}
