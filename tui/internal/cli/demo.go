package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"taskwarden/loop"
	"taskwarden/loop/api"
)

func demoCommand() *cobra.Command {
	var headless bool
	var agent string
	cmd := &cobra.Command{
		Use: "demo", Short: "Work six tasks of a small shop in a scratch folder, with a scripted agent", Args: cobra.NoArgs,
		Long: "Demo makes a small repository and a queue in a scratch folder, and works them. Its agent is scripted:\n" +
			"no model is called. The checks, commits, queue, sandbox and tracing are real.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			headless = headless || !onTerminal()
			demo, err := loop.EnterDemo(cmd.Context(), loop.DemoOptions{Agent: strings.ToLower(agent), Paced: !headless})
			if err != nil {
				return err
			}
			if agent == "" {
				say(cmd, "The demo's agent is scripted; its checks, commits, queue and tracing are real.")
			}
			if headless {
				err = runHeadless(cmd, api.RunOptions{}, false)
			} else {
				err = openScreen(cmd, &api.RunOptions{})
			}
			sayWaysOn(cmd, demo, headless)
			if headless && api.ExitStatus(err) == api.ExitPerson {
				return exitStatus(api.ExitPerson)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&headless, "headless", false, "run at full speed without the screen, and stop at the gate")
	cmd.Flags().StringVar(&agent, "agent", "", "hand the tasks to this real `AGENT`, such as claude, at your cost")
	return cmd
}

func sayWaysOn(cmd *cobra.Command, demo loop.Demo, headless bool) {
	line := func(args ...string) string { return "  " + asShellLine(append([]string{demo.Program}, args...)) }
	say(cmd, "\nThe demo is kept in %s; remove that folder when you are done.", demo.Dir)
	status, err := call(cmd, api.GetStatus, api.StatusQuery{})
	if err != nil {
		return
	}
	for _, row := range status.Rows {
		if row.Key != demo.Gate || row.State == api.StateDone || !headless {
			continue
		}
		say(cmd, "%q is gated. Let it start, then let it land:", row.Title)
		for range 2 {
			say(cmd, "%s\n%s", line("approve", demo.Gate), line("run", "--headless"))
		}
	}
	say(cmd, "See the screen, and the commits:\n%s\n  %s", line(), asShellLine([]string{"git", "-C", demo.Checkout, "log", "--stat"}))
}

func demoAgentCommand() *cobra.Command {
	var paced bool
	cmd := &cobra.Command{
		Use: loop.DemoAgentCommand, Short: "Act as the demo's scripted agent", Hidden: true, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return loop.PlayDemoAgent(os.Stdin, os.Stdout, paced) },
	}
	cmd.Flags().BoolVar(&paced, "paced", false, "work at a pace that a person can follow")
	return cmd
}
