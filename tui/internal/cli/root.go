// Package cli holds the commands. Each one parses its arguments, makes requests and prints the answers.
package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"taskwarden/loop"
	"taskwarden/loop/api"
	"taskwarden/tui/internal/cli/console"
	"taskwarden/tui/internal/cli/habitcmd"
	"taskwarden/tui/internal/cli/setupcmd"
	"taskwarden/tui/internal/cli/tracecmd"
	"taskwarden/tui/internal/screen"
	"taskwarden/tui/internal/text"
)

// Main runs the command that args name, and returns its exit status.
func Main(args []string) int {
	root := rootCommand()
	switch filepath.Base(args[0]) {
	case atAgent:
		root = atAgentCommand()
	case loop.RemoteHelper:
		root = &cobra.Command{
			Use: loop.RemoteHelper, DisableFlagParsing: true, SilenceErrors: true, SilenceUsage: true,
			RunE: func(cmd *cobra.Command, args []string) error { return loop.ServeRemote(cmd.Context(), args) },
		}
	}
	root.SetArgs(args[1:])
	// Whatever fails before a command runs is a wrong call.
	called := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		called = err == nil
		return err
	}
	cmd, err := root.ExecuteC()
	if status, silent := errors.AsType[console.ExitStatus](err); silent || err == nil {
		return int(status)
	}
	fmt.Fprintln(os.Stderr, text.Printed(root.Name()+": "+strings.TrimSpace(err.Error())))
	if !called {
		fmt.Fprintf(os.Stderr, "See `%s --help`.\n", cmd.CommandPath())
		return api.ExitUsage
	}
	return api.ExitStatus(err)
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "taskwarden",
		Short: "Work a Taskwarrior queue with coding agents",
		Long: "taskwarden gives each +agent task of this project a fresh agent, the project's checks, a self-review,\n" +
			"two fresh reviews and one commit. Without a command it opens the screen.\n" +
			"To begin, run `taskwarden init`, `add` and `run` in your repository, or watch `taskwarden demo`.\n\n" +
			"An ID is a Taskwarrior id, a UUID or its first 8 characters, or a manifest id.\n" +
			"Exit status: 0 all went well; 1 error; 2 wrong call or settings; 3 something needs a person.",
		Version: loop.Version(), SilenceErrors: true, SilenceUsage: true,
		RunE: func(cmd *cobra.Command, _ []string) error { return openScreen(cmd, screen.Options{}) },
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	cobra.EnableCommandSorting = false
	group("Every day", addCommand(), planCommand(), runCommand(), statusCommand(), logCommand(),
		approveCommand(), rejectCommand(), answerCommand(), reportCommand(), console.WithReceipt(stopCommand()))
	group("Set up", demoCommand(), setupcmd.Init(), setupcmd.Doctor(), setupcmd.Allow(), setupcmd.Skill(), workerCommand())
	group("Steer the work", noteCommand(), directivesCommand(), syncCommand(), console.WithReceipt(pauseCommand()), console.WithReceipt(resumeCommand()))
	group("Mend a task", retryCommand(), takeCommand(), dropCommand(), doneCommand(), console.WithReceipt(revertCommand()))
	group("Look closer", evidenceCommand(), promptCommand())
	group("Keep up", checkCommand(), debtCommand(), console.WithReceipt(gcCommand()), lockCommand())
	group("Habits", habitcmd.All()...)
	group("Trace", tracecmd.Trace(), tracecmd.Flame())
	root.AddCommand(serveCommand(), demoAgentCommand())
	return root
}
