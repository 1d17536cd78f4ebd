package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"taskwarden/tracer"
	"taskwarden/tracer/flame"
	"taskwarden/tui/internal/flameview"
	"taskwarden/tui/internal/text"
	"taskwarden/tui/internal/theme"
)

const interactiveFlame flame.Format = "tui"

func flameCommand() *cobra.Command {
	var graph graphFlags
	var format, output string
	cmd := &cobra.Command{
		Use:   "flame FILE",
		Short: "Show a recording as a flame graph, or export it",
		Long: "Flame shows a recording made by `taskwarden trace` as a graph of process, path and syscall.\n" +
			"It is interactive on a terminal, and prints folded stacks elsewhere.",
		Example: "  taskwarden flame build.zst\n  taskwarden flame build.zst --by time -o build.svg\n" +
			"  taskwarden flame build.zst --format folded --errors --syscall 'open*'",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usageError("flame takes one recording; make one with `taskwarden trace -o FILE -- COMMAND`")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			view, err := graph.view(args[0])
			if err != nil {
				return err
			}
			chosen, err := flameFormat(format, output)
			if err != nil {
				return err
			}
			collectEarly()
			input := args[0]
			if input == "-" {
				input = "/dev/stdin"
			}
			profile, err := readProfile(input)
			if err != nil {
				return err
			}
			if chosen == interactiveFlame {
				return showFlame(cmd.Context(), profile, view)
			}
			view.Graph.Workspace = "" // a file is read in other folders
			warnOfGaps(cmd, input, profile, view.Graph)
			if output == "" || output == "-" {
				return flame.Write(cmd.OutOrStdout(), chosen, profile, view.Graph)
			}
			if sameFile(input, output) {
				return usageError("-o %s would overwrite the recording; name another file", output)
			}
			file, err := os.Create(output)
			if err != nil {
				return err
			}
			return cmp.Or(flame.Write(file, chosen, profile, view.Graph), file.Close())
		},
	}
	cmd.Flags().StringVar(&format, "format", "", "tui, folded, svg, pprof or json (default: by -o's ending, else tui on a terminal, else folded)")
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to `FILE` rather than stdout")
	graph.declare(cmd)
	return cmd
}

// graphFlags are shared by flame and trace --live.
type graphFlags struct {
	options         flame.Options
	by, path, theme string
}

func (g *graphFlags) declare(cmd *cobra.Command) {
	flags, filter := cmd.Flags(), &g.options.Filter
	flags.StringVar(&g.by, "by", "count", "what sets a frame's width: count, time or bytes")
	flags.StringVar(&g.path, "path", "", "only paths in which `REGEXP` matches")
	flags.StringSliceVar(&filter.Commands, "command", nil, "only these commands: `NAMES` with commas and * wildcards")
	flags.StringSliceVar(&filter.Syscalls, "syscall", nil, "only these syscalls: `NAMES` with commas and * wildcards")
	flags.BoolVar(&filter.Failed, "errors", false, "only calls that failed")
	flags.BoolVar(&g.options.Waits, "waits", false, "count time spent waiting on pipes, sockets and terminals")
	flags.BoolVar(&g.options.PIDs, "pids", false, "one frame for each process, not for each command")
	flags.StringVar(&g.theme, "theme", "", "dark, light or mono (default: by the terminal)")
}

func (g *graphFlags) view(name string) (flameview.Options, error) {
	view := flameview.Options{Name: name, Theme: strings.ToLower(g.theme), Graph: g.options}
	options := &view.Graph
	options.Workspace, _ = syscall.Getwd() // without symlinks, as the kernel names it
	if options.By = flame.Measure(strings.ToLower(g.by)); !slices.Contains([]flame.Measure{flame.Count, flame.Time, flame.Bytes}, options.By) {
		return view, usageError("--by %q is not one of count, time and bytes", g.by)
	}
	if !slices.Contains([]string{"", theme.Dark, theme.Light, theme.Mono}, view.Theme) {
		return view, usageError("--theme %q is not one of dark, light and mono", g.theme)
	}
	for i, name := range options.Filter.Syscalls {
		options.Filter.Syscalls[i] = strings.ToLower(strings.TrimSpace(name))
		if _, err := path.Match(name, ""); err != nil {
			return view, usageError("--syscall %q is not a name or a pattern like open*", name)
		}
	}
	for i, name := range options.Filter.Commands {
		options.Filter.Commands[i] = strings.TrimSpace(name)
	}
	if g.path != "" {
		var err error
		if options.Filter.Path, err = regexp.Compile(g.path); err != nil {
			return view, usageError("--path takes a regular expression, such as '\\.go$': %v", err)
		}
	}
	return view, nil
}

var flameEndings = map[string]flame.Format{".svg": flame.SVG, ".json": flame.JSON, ".pprof": flame.Pprof, ".gz": flame.Pprof}

// foreignEndings promise a kind of file that folded stacks are not.
var foreignEndings = []string{".png", ".jpg", ".jpeg", ".gif", ".pdf", ".html", ".htm", ".csv", ".zst"}

func flameFormat(typed, output string) (flame.Format, error) {
	format, toFile := flame.Format(strings.ToLower(typed)), output != "" && output != "-"
	switch ending := strings.ToLower(filepath.Ext(output)); {
	case format == "" && slices.Contains(foreignEndings, ending):
		return "", usageError("flame writes no %s files; end the name in .svg, .json, .pprof or .txt, or give --format", ending)
	case format == "" && output == "" && onTerminal():
		return interactiveFlame, nil
	case format == "":
		return cmp.Or(flameEndings[ending], flame.Folded), nil
	case format == interactiveFlame && (toFile || !onTerminal()):
		return "", usageError("--format tui needs a terminal, and no -o; for a file, use --format folded, svg, pprof or json")
	case format == flame.Pprof && !toFile && term.IsTerminal(os.Stdout.Fd()):
		return "", usageError("pprof is binary; write it to a file with -o FILE")
	case slices.Contains([]flame.Format{interactiveFlame, flame.Folded, flame.SVG, flame.Pprof, flame.JSON}, format):
		return format, nil
	}
	return "", usageError("--format %q is not one of tui, folded, svg, pprof and json", typed)
}

// collectEarly keeps the largest graph's memory near its size, not at twice that.
func collectEarly() { debug.SetGCPercent(20) }

func readProfile(name string) (tracer.Profile, error) {
	profile, err := tracer.ReadRecording(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("there is no recording %s; make one with `taskwarden trace -o FILE -- COMMAND`", name)
	case err == nil && profile.Partial && len(profile.Samples)+len(profile.Events) == 0:
		err = fmt.Errorf("%s is empty, cut short or damaged, and no call in it is readable; record it again", name)
	}
	return profile, err
}

// warnOfGaps says what an export leaves out.
func warnOfGaps(cmd *cobra.Command, name string, profile tracer.Profile, options flame.Options) {
	if profile.Partial {
		say(cmd, "%s is cut short, damaged or still being written; this is its readable part.", text.Line(name))
	}
	if profile.Mode == tracer.Proc {
		say(cmd, "The figures were sampled from /proc: they are approximate, without times or errors.")
	}
	if profile.Lost.Total() > 0 {
		say(cmd, "The tracer lost %s.", describeLosses(profile.Lost))
	}
	switch total := flame.Total(profile, options); {
	case profile.Mode == tracer.Off:
		say(cmd, "%s holds no calls: TASKWARDEN_TRACE=off had turned tracing off.", text.Line(name))
	case len(profile.Samples) == 0:
		say(cmd, "%s holds no calls.", text.Line(name))
	case total.Count == 0:
		say(cmd, "No call passes the filters.")
	case options.By == flame.Time && total.Waited > 0:
		say(cmd, "Left out %s of waiting on pipes, sockets and terminals; --waits counts it.", text.Duration(total.Waited))
	}
}

func describeLosses(lost tracer.Losses) string {
	var parts []string
	for i, count := range []uint64{lost.Calls, lost.Events, lost.Names, lost.Skipped} {
		if count > 0 {
			parts = append(parts, text.Plural(int(count), []string{"call", "event", "name", "hook run"}[i]))
		}
	}
	return strings.Join(parts, ", ")
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// endingSignals leaves out those that are ignored, so that a command under nohup inherits that.
func endingSignals() []os.Signal {
	return slices.DeleteFunc([]os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}, signal.Ignored)
}

// showFlame leaves the view in good order when a signal comes.
func showFlame(ctx context.Context, profile tracer.Profile, view flameview.Options) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, endingSignals()...)
	defer signal.Stop(signals)
	ctx, leave := context.WithCancelCause(context.WithoutCancel(ctx))
	defer leave(nil)
	go func() {
		select {
		case got := <-signals:
			leave(exitStatus(128 + got.(syscall.Signal)))
		case <-ctx.Done():
		}
	}()
	err := flameview.Show(ctx, profile, view)
	return cmp.Or(context.Cause(ctx), err)
}
