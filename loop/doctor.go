package loop

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent"
	"taskwarden/loop/internal/project"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/project/grant"
	"taskwarden/loop/internal/step"
	"taskwarden/loop/internal/worker/local"
	"taskwarden/loop/internal/worker/remote"
	"taskwarden/loop/internal/worker/sandbox"
	"taskwarden/taskw/manifest"
	"taskwarden/tracer"
)

type doctor func(api.Diagnosis)

func (d doctor) say(topic string, level api.Level, format string, args ...any) {
	d(api.Diagnosis{Topic: topic, Level: level, Text: fmt.Sprintf(format, args...)})
}

// fails reports err, if there is one.
func (d doctor) fails(topic string, err error) bool {
	if err != nil {
		d.say(topic, api.Broken, "%v", err)
	}
	return err != nil
}

// Doctor reports, one by one, on all that a run in dir needs. It runs the
// checks in a real workspace, and pays no agent. confirm is nil where nobody can be asked.
func Doctor(ctx context.Context, dir string, report func(api.Diagnosis), confirm func(question string) bool) {
	d := doctor(report)
	missing := d.machine(ctx)
	home, err := project.Locate(ctx, dir)
	if d.fails("repository", err) {
		return
	}
	d.say("log", api.Fine, "%s", home.LogFile())
	settings, err := home.Load(ctx)
	if d.fails("settings", err) {
		return
	}
	if !d.roles(settings) {
		for _, cli := range missing {
			d.say("agent", api.Notice, "%s is not installed (%s)", cli.Name, cli.Install)
		}
	}
	p, err := home.Open(ctx)
	if d.fails("queue", err) {
		return
	}
	confinable := settings.RunsHere() && d.sandbox(ctx, p)
	d.grants(ctx, p)
	client, err := Connect(ctx, dir)
	if d.fails("queue", err) {
		return
	}
	d.queue(ctx, p, client)
	branch, err := home.Ready(ctx, settings)
	if d.fails("repository", err) {
		return
	}
	d.say("repository", api.Fine, "%s; work lands on %s", home.Top, branch)
	if len(settings.Checks) == 0 {
		d.say("checks", api.Notice, "none: only the reviews stand between an agent and the branch")
	}
	if confinable {
		d.checks(ctx, p, nil)
	}
	d.workers(ctx, p, confirm)
}

// machine returns the agent CLIs that are not installed, which matter only to a user who has no agent.
func (d doctor) machine(ctx context.Context) (missing []agent.Installation) {
	for _, found := range agent.Survey(ctx) {
		switch {
		case found.Path == "":
			missing = append(missing, found)
		case found.Version == found.Tested:
			d.say("agent", api.Fine, "%s %s at %s, the tested version", found.Name, found.Version, found.Path)
		default:
			d.say("agent", api.Notice, "%s %s at %s; the tested version is %s", found.Name, cmp.Or(found.Version, "of an unknown version"), found.Path, found.Tested)
		}
	}
	t := tracer.Open()
	defer t.Close()
	if t.Mode() == tracer.EBPF {
		d.say("tracing", api.Fine, "eBPF")
	} else {
		d.say("tracing", api.Notice, "%s: %s", t.Mode(), t.Advice())
	}
	return missing
}

// roles reports whether every role has its agents.
func (d doctor) roles(settings *config.Config) (filled bool) {
	filled = true
	describe := func(topic string, role config.FilledRole) {
		var names []string
		for _, choice := range role.Agents {
			made, err := settings.NewAgent(choice)
			if d.fails(topic, err) {
				filled = false
				return
			}
			names = append(names, strings.TrimSuffix(made.Name()+"/"+choice.Model, "/"))
			if len(choice.Wrapper) > 0 {
				d.say(topic, api.Notice, "%s runs under %s, in place of the sandbox", made.Name(), choice.Wrapper[0])
			}
		}
		d.say(topic, api.Fine, "%s", strings.Join(names, ", else "))
	}
	describe("agent", settings.Worker())
	for round := range max(1, len(settings.Review.Agents)) {
		describe("reviewer", settings.Reviewer(round))
	}
	return filled
}

// sandbox reports whether a check can be started.
func (d doctor) sandbox(ctx context.Context, p *project.Project) bool {
	machine := local.New(p, p.Settings, nil)
	defer machine.Close()
	refusal := machine.Probe(ctx)
	switch line, whole := sandbox.Describe(p.Settings.Sandbox); {
	case d.fails("sandbox", refusal):
	case whole:
		d.say("sandbox", api.Fine, "%s", line)
	default:
		d.say("sandbox", api.Notice, "%s", line)
	}
	for _, warning := range machine.Warnings() {
		d.say("sandbox", api.Notice, "%s", warning)
	}
	for _, check := range p.Settings.Checks {
		if check.Unconfined {
			d.say("sandbox", api.Notice, "the check %q is unconfined: it runs agent-written code with all of your rights", check.Run)
		}
	}
	return refusal == nil
}

// grants names what the checks can pass without, and a task may then lack at night.
func (d doctor) grants(ctx context.Context, p *project.Project) {
	if managers := grant.Unlearned(ctx, p.Home, p.Settings); len(managers) > 0 {
		d.say("network", api.Notice, "%s may download from a host that no setting names; `taskwarden init` finds out", strings.Join(managers, ", "))
	}
	for _, offer := range grant.Tracked(ctx, p.Home, p.Settings) {
		if offer.Key != api.GrantTrust { // The settings' own warnings have those.
			d.say("sandbox", api.Notice, "%s is withheld, though %s: %s", offer.Value, offer.Why, offer.Command())
		}
	}
	box := p.Settings.Sandbox
	if len(box.Env)+len(box.Network) == 0 && slices.ContainsFunc(p.Settings.Agents(), func(a agent.Settings) bool {
		made, err := p.Settings.NewAgent(a)
		return err == nil && !made.Known()
	}) {
		d.say("sandbox", api.Notice, "a command agent, or an ACP agent that is not known, gets no key and no vendor's host unasked; if it needs them: taskwarden allow env=NAME network=HOST")
	}
}

func (d doctor) queue(ctx context.Context, p *project.Project, client *Client) {
	status, err := api.GetStatus.Call(ctx, client, api.StatusQuery{Limit: 1})
	if d.fails("queue", err) {
		return
	}
	where := manifest.Path
	if p.Warrior != nil {
		where = fmt.Sprintf("Taskwarrior %s, project:%s +agent", p.Warrior.Version(), p.Name)
	}
	d.say("queue", api.Fine, "%s: %d ready, %d blocked, %d held", where, status.Counts.Ready, status.Counts.Blocked, status.Counts.Held)
	for _, warning := range status.Warnings {
		topic := "queue"
		if slices.Contains(p.Settings.Warnings, warning) {
			topic = "settings"
		}
		d.say(topic, api.Notice, "%s", warning)
	}
}

// checks runs them on a remote worker, or with nil on this machine.
func (d doctor) checks(ctx context.Context, p *project.Project, far *remote.Worker) {
	checks, err := step.CheckTipOn(ctx, p, far)
	if d.fails("checks", err) {
		return
	}
	for _, check := range checks {
		switch {
		case !check.Passed:
			d.say("checks", api.Broken, "%s", check.Failure())
		case check.Flaky:
			d.say("checks", api.Notice, "%s is flaky: it failed, then passed (first output: %s)", check.Command, check.Log)
		default:
			d.say("checks", api.Fine, "%s passes in a workspace (%s)", check.Command, check.Took.Round(time.Millisecond))
		}
	}
}
