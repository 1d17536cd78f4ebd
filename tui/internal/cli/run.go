package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"taskwarden/loop"
	"taskwarden/loop/api"
	"taskwarden/tui/internal/cli/console"
	"taskwarden/tui/internal/heap"
	"taskwarden/tui/internal/screen"
)

// running is a call of `run`.
type running struct {
	options                            api.RunOptions
	headless, asJSON, detach, mendBase bool
	budgets                            []string
	until                              string
}

func runCommand() *cobra.Command {
	var r running
	cmd := &cobra.Command{
		Use:   "run [ID...]",
		Short: "Work until nothing is ready",
		Long: "Run works the ready tasks, or the named ones. On a terminal it opens the screen, and otherwise prints\n" +
			"one line for each event. It ends with status 3 when only tasks that need a person are left.",
		Example: "  taskwarden run\n  taskwarden run --detach --parallel 4 --budget '$20' --until 07:00",
		RunE: func(cmd *cobra.Command, ids []string) error {
			r.options.IDs = ids
			if err := r.parse(cmd, time.Now()); err != nil {
				return err
			}
			return r.run(cmd)
		},
	}
	f, o := cmd.Flags(), &r.options
	f.BoolVar(&r.headless, "headless", false, "supervise in the foreground, without the screen")
	f.BoolVar(&r.asJSON, "json", false, "print each event as a line of JSON; implies --headless")
	f.BoolVar(&r.detach, "detach", false, "work on in the background, once the run has got going")
	f.BoolVar(&o.Continuous, "continuous", false, "wait for new tasks, and at holds")
	f.StringVar(&o.Branch, "branch", "", "land on the branch `NAME`, which is made from yours if it is missing")
	f.IntVar(&o.Parallel, "parallel", 0, "work on up to `N` tasks at once; with [[workers]], all their slots by default")
	f.IntVar(&o.MaxTasks, "max-tasks", 0, "take at most `N` tasks")
	f.StringArrayVar(&r.budgets, "budget", nil, "stop at this `AMOUNT`: dollars ($20 or 20), tokens (500k, 2M, '900 tokens') or time (2h, 90m); repeatable")
	f.StringVar(&r.until, "until", "", "stop at this `TIME`, such as 07:00")
	f.StringSliceVar(&o.Tags, "tag", nil, "only tasks with this `TAG`; repeatable")
	f.StringVar(&o.Priority, "priority", "", "only tasks of this `PRIORITY`")
	f.StringVar(&o.Brainpower, "brainpower", "", "only tasks that take at most this `LEVEL`: L, M or H")
	f.IntVar(&o.Estimate, "estimate", 0, "only tasks estimated at up to this many `MINUTES`")
	f.BoolVar(&o.RuleOf3, "rule-of-3", false, "only the day's three tasks")
	f.BoolVar(&o.RedBase, "red-base", false, "go on although the checks fail before any change")
	f.BoolVar(&r.mendBase, "mend-base", false, "if the checks fail before any change, first add a task to mend that")
	f.BoolVar(&o.IgnoreStale, "ignore-stale", false, "start new work although too many tasks are stale")
	addDebtFlags(cmd, o)
	cmd.MarkFlagsMutuallyExclusive("detach", "headless")
	cmd.MarkFlagsMutuallyExclusive("detach", "json")
	return cmd
}

func (r *running) parse(cmd *cobra.Command, now time.Time) (err error) {
	o := &r.options
	for name, value := range map[string]int{"parallel": o.Parallel, "max-tasks": o.MaxTasks, "estimate": o.Estimate, "debt-interval": o.DebtInterval} {
		if cmd.Flags().Changed(name) && value < 1 {
			return console.UsageError("--%s is %d; use 1 or more", name, value)
		}
	}
	if cmd.Flags().Changed("branch") && o.Branch == "" {
		return console.UsageError("--branch is empty; give a name, as in --branch night")
	}
	if o.Brainpower = strings.ToUpper(o.Brainpower); len(o.Brainpower) > 1 || !strings.Contains("LMH", o.Brainpower) {
		return console.UsageError("--brainpower is %q; use L, M or H", o.Brainpower)
	}
	if (o.DebtInterval > 0 || o.DebtFix != "") && (!o.Continuous || len(o.IDs) > 0) {
		console.Say(cmd, "warning: only a --continuous run of the whole queue sweeps for debt; `taskwarden debt sweep` sweeps now")
	}
	for _, budget := range r.budgets {
		if err := parseBudget(budget, o); err != nil {
			return err
		}
	}
	if r.until != "" {
		o.Until, err = parseUntil(r.until, now)
	}
	return err
}

func (r *running) run(cmd *cobra.Command) error {
	if r.mendBase {
		if err := console.Tell(cmd, api.MendBase, api.None{}); err != nil {
			return err
		}
	}
	switch {
	case r.detach:
		return runDetached(cmd, r.options)
	case r.headless || r.asJSON || !console.OnTerminal():
		return runHeadless(cmd, r.options, r.asJSON)
	}
	return openScreen(cmd, screen.Options{Start: &r.options})
}

func attach(cmd *cobra.Command, fresh bool) (*loop.Client, error) {
	client, err := console.Connect(cmd.Context())
	if err != nil {
		return nil, err
	}
	return client, client.Attach(cmd.Context(), fresh)
}

// openScreen shows the supervisor, after starting a run if one is given.
func openScreen(cmd *cobra.Command, options screen.Options) error {
	if !console.OnTerminal() {
		return console.UsageError("the screen needs a terminal; without one, use `taskwarden status` or `taskwarden run`")
	}
	client, err := attach(cmd, options.Start != nil)
	if err != nil {
		return err
	}
	options.Theme = client.Theme(cmd.Context())
	return screen.Run(cmd.Context(), client, options)
}

func serveCommand() *cobra.Command {
	return &cobra.Command{
		Use: loop.ServeCommand, Short: "Supervise in the background, for the screen", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, release := untilSignal(cmd.Context())
			defer release()
			heap.KeepSmall()
			return loop.Serve(ctx, ".")
		},
	}
}

func stopCommand() *cobra.Command {
	var now bool
	cmd := &cobra.Command{
		Use: "stop", Short: "End the run when its started tasks are done", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if now {
				return console.Tell(cmd, api.SignalRun, api.StopNow)
			}
			return console.Tell(cmd, api.SignalRun, api.Stop)
		},
	}
	cmd.Flags().BoolVar(&now, "now", false, "interrupt the agents; the next run carries on with their work")
	return cmd
}
