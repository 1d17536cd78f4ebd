package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"taskwarden/loop/api"
	"taskwarden/tracer"
	"taskwarden/tracer/flame"
	"taskwarden/tui/internal/text"
)

func traceCommand() *cobra.Command {
	var graph graphFlags
	var output string
	var live, quiet bool
	cmd := &cobra.Command{
		Use:   "trace [-o FILE] -- COMMAND...",
		Short: "Record the I/O of a command and all that it starts",
		Long: "Trace runs a command and records count, time, bytes and errors for each process, path and syscall.\n" +
			"It exits as the command did. The flags for the graph apply to --live; the recording holds every call.",
		Example: "  taskwarden trace -o build.zst -- go build ./...\n  taskwarden trace --live -- make test",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usageError("name a command to trace, like `taskwarden trace -- go build`")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			view, err := graph.view(strings.Join(args, " "))
			switch unused := givenFlag(cmd, "by", "path", "command", "syscall", "errors", "waits", "pids", "theme"); {
			case err != nil:
				return err
			case output == "" || output == "-":
				return usageError("-o needs a file; stdout is the command's own")
			case live && !onTerminal():
				return usageError("--live needs a terminal; without one, leave it out and use `taskwarden flame` afterwards")
			case !live && unused != "":
				return usageError("--%s is for --live; a recording holds every call, so give it to `taskwarden flame`", unused)
			}
			t, err := openTrace(args, output)
			if err != nil {
				return err
			}
			defer t.close()
			if advice := t.tracer.Advice(); advice != "" && !quiet {
				say(cmd, "%s", advice)
			}
			if live {
				err = t.runLive(cmd, view)
			} else {
				err = t.run(nil)
			}
			return t.finish(cmd, err, quiet)
		},
	}
	cmd.Flags().SetInterspersed(false) // the command keeps its own flags, with or without --
	cmd.Flags().StringVarP(&output, "output", "o", "taskwarden-io.zst", "record to `FILE`")
	cmd.Flags().BoolVar(&live, "live", false, "show the flame graph while the command runs")
	cmd.Flags().BoolVarP(&quiet, "quiet", "q", false, "print only what went wrong")
	graph.declare(cmd)
	cmd.AddCommand(traceSetupCommand())
	return cmd
}

func givenFlag(cmd *cobra.Command, names ...string) string {
	for _, name := range names {
		if cmd.Flags().Changed(name) {
			return name
		}
	}
	return ""
}

// trace is one command's run under the tracer.
type trace struct {
	command *exec.Cmd
	tracer  *tracer.Tracer
	// signals go on to the command, from the first call of signalled.
	signals   chan os.Signal
	signalled context.CancelFunc

	output    string
	recorder  *tracer.Recorder
	recordErr error
	total     flame.Figures
	sum       tracer.Totals
}

// The statuses that a shell gives.
const exitCannotRun, exitNotFound = 126, 127

func openTrace(args []string, output string) (*trace, error) {
	// A mistyped command must not cost the last recording.
	if _, err := exec.LookPath(args[0]); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return nil, api.Errorf(exitNotFound, "cannot trace %s: there is no such command", args[0])
	} else if err != nil {
		return nil, api.Errorf(exitCannotRun, "cannot trace %s: %v", args[0], cmp.Or(errors.Unwrap(err), err))
	}
	recorder, err := tracer.CreateRecording(output)
	if err != nil {
		return nil, fmt.Errorf("%w; name another file with -o", err)
	}
	t := &trace{output: output, recorder: recorder, tracer: tracer.Open(), signals: make(chan os.Signal, 8)}
	var ctx context.Context
	ctx, t.signalled = context.WithCancel(context.Background())
	t.command = exec.CommandContext(ctx, args[0], args[1:]...)
	t.command.Stdin, t.command.Stdout, t.command.Stderr = os.Stdin, os.Stdout, os.Stderr
	return t, nil
}

func (t *trace) close() {
	t.signalled()
	_ = t.tracer.Close()
}

// run records the command until it ends, whatever signals come, and gives each batch to also.
func (t *trace) run(also func(tracer.Profile)) error {
	signal.Notify(t.signals, endingSignals()...)
	defer signal.Stop(t.signals)
	done, started := make(chan struct{}), make(chan *os.Process, 1)
	defer close(done)
	// Cancel is the one safe way to the process while Run holds the command.
	t.command.Cancel = func() error {
		started <- t.command.Process
		return os.ErrProcessDone
	}
	go t.forward(started, done)
	return t.tracer.Run(t.command, func(batch tracer.Profile) {
		t.recordErr = cmp.Or(t.recordErr, t.recorder.Write(batch))
		t.total = t.total.Plus(flame.Total(batch, flame.Options{}))
		if also != nil {
			also(batch)
		}
		t.sum.Add(tracer.Profile{Mode: batch.Mode, Lost: batch.Lost, Partial: batch.Partial})
	})
}

func (t *trace) forward(started <-chan *os.Process, done <-chan struct{}) {
	var process *os.Process
	for {
		select {
		case <-done:
			return
		case got := <-t.signals:
			if t.signalled(); process == nil {
				select {
				case process = <-started:
				case <-done:
					return
				}
			}
			switch number := got.(syscall.Signal); {
			case t.command.SysProcAttr != nil && t.command.SysProcAttr.Setsid:
				_ = syscall.Kill(-process.Pid, number)
			case number == syscall.SIGTERM || number == syscall.SIGHUP || !inForeground():
				_ = process.Signal(number)
			}
		}
	}
}

// inForeground reports that the terminal's Ctrl-C reaches the command by itself.
func inForeground() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	group, err := unix.IoctlGetUint32(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}

// status returns the command's exit status as a shell reports it.
func (t *trace) status() int {
	if status := t.command.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return t.command.ProcessState.ExitCode()
}

func (t *trace) finish(cmd *cobra.Command, runErr error, quiet bool) error {
	var failure error
	if err := cmp.Or(t.recordErr, t.recorder.Close()); err != nil {
		failure = fmt.Errorf("the recording is incomplete: %w", err)
	}
	if _, exited := errors.AsType[*exec.ExitError](runErr); !exited {
		failure = errors.Join(runErr, failure)
	}
	if t.command.ProcessState == nil {
		if errors.Is(runErr, context.Canceled) {
			return api.Errorf(128+int(syscall.SIGINT), "interrupted before the command started")
		}
		return api.Errorf(exitCannotRun, "cannot trace %s: %v", t.command.Args[0], runErr)
	}
	sum := t.sum.Profile()
	if !quiet && failure == nil {
		say(cmd, "%s", t.summary(sum))
	}
	if sum.Lost.Total() > 0 {
		say(cmd, "The tracer lost %s.", describeLosses(sum.Lost))
	}
	switch {
	case t.status() == 0:
		return failure
	case failure != nil:
		say(cmd, "%v", failure)
	}
	return exitStatus(t.status())
}

func (t *trace) summary(sum tracer.Profile) string {
	calls, file := text.Plural(int(t.total.Count), "call"), t.output
	if strings.HasPrefix(file, "-") {
		file = "./" + file
	}
	hint := "\nSee them with: " + text.Line(asShellLine([]string{"taskwarden", "flame", file}))
	switch sum.Mode {
	case tracer.Off:
		return "Recorded nothing."
	case tracer.Proc:
		return fmt.Sprintf("Recorded about %s and %s (%s).", calls, text.Bytes(t.total.Bytes), sum.Mode) + hint
	}
	return fmt.Sprintf("Recorded %s (%s): %d failed, %s, %s of I/O, %s of waiting, %d lost.", calls, sum.Mode,
		t.total.Failed, text.Bytes(t.total.Bytes), text.Duration(t.total.Time), text.Duration(t.total.Waited), sum.Lost.Total()) + hint
}
