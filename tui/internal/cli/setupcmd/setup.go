// Package setupcmd holds the commands that prepare a project for a run: init, doctor, allow and skill.
package setupcmd

import (
	"errors"
	"io"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"taskwarden/loop"
	"taskwarden/loop/api"
	"taskwarden/tui/internal/cli/console"
	"taskwarden/tui/internal/text"
)

// Init returns the command init.
func Init() *cobra.Command {
	var queue string
	var taskrc api.Taskrc
	var asJSON bool
	cmd := &cobra.Command{
		Use: "init", Short: "Set up this repository", Args: cobra.NoArgs,
		Long: "Init writes .taskwarden.toml with the checks that it finds. Without Taskwarrior it also starts a manifest,\n" +
			"the embedded queue. It replaces no file, and changes .taskrc only with --taskrc. It has your package managers\n" +
			"fetch once, to learn their hosts. On a terminal it asks about hosts and folders that only tracked files name,\n" +
			"and for a weaker mode where the kernel refuses the sandbox. Run it in each clone.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ask := console.NewAsker(cmd)
			setup, err := loop.Init(cmd.Context(), ".", strings.ToLower(queue), loop.Guide{
				Say:        func(message string) { console.Say(cmd, "%s", message) },
				ChooseMode: func(refusal string, modes []string) (string, error) { return chooseMode(cmd, ask, refusal, modes) },
			})
			for _, file := range setup.Created {
				console.Say(cmd, "created %s", file)
			}
			if err != nil {
				return err
			}
			console.Say(cmd, "project: %s\nqueue:   %s", setup.Project, setup.Queue)
			if setup.Checks == nil {
				console.Say(cmd, "checks:  none found; set them in .taskwarden.toml")
			} else {
				console.Say(cmd, "checks:  %s", strings.Join(setup.Checks, ", "))
			}
			if setup.Queue == "taskwarrior" {
				if err := console.Tell(cmd, api.SetupTaskrc, taskrc); err != nil {
					return err
				}
			} else if _, err := exec.LookPath("task"); err == nil && queue == "" && len(setup.Created) > 0 {
				console.Say(cmd, "To use Taskwarrior in place of the manifest, run `task` once and set queue = \"taskwarrior\" in .taskwarden.toml.")
			}
			if asJSON {
				return console.PrintJSON(cmd, setup)
			}
			if setup.Offers != nil {
				console.Say(cmd, "\nThe project's files ask for these, which count only if you allow them:")
			}
			if err := offer(cmd, ask, setup.Offers); err != nil {
				return err
			}
			console.Say(cmd, "\nNext: taskwarden doctor, then taskwarden add 'A first task', then taskwarden run")
			return nil
		},
	}
	cmd.Flags().StringVar(&queue, "queue", "", "use this `QUEUE`: taskwarrior or manifest")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON, and grant nothing")
	cmd.Flags().BoolVar(&taskrc.Include, "taskrc", false, "have .taskrc include taskwarden's attributes, urgency and reports")
	return cmd
}

// chooseMode takes only a mode's whole name for a yes.
func chooseMode(cmd *cobra.Command, ask *console.Asker, refusal string, modes []string) (string, error) {
	console.Say(cmd, "warning: %s", refusal)
	for console.OnTerminal() {
		answer, err := ask.Line("Type " + strings.Join(modes, " or ") + " to choose that now, or enter to leave it: ")
		if errors.Is(err, io.EOF) {
			break
		}
		if answer = strings.ToLower(answer); err != nil || answer == "" || slices.Contains(modes, answer) {
			return answer, err
		}
	}
	return "", nil
}

// Doctor returns the command doctor.
func Doctor() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "doctor", Short: "See whether a run would work, and run the checks in a real workspace", Args: cobra.NoArgs,
		Long: "Doctor reports on all that a run needs, and pays no agent. It runs the checks and the commit hooks in a real\n" +
			"workspace and sandbox. For one that fails, it names what the sandbox withheld, and the command that grants it.\n" +
			"It does the same on each of [[workers]], and on a terminal offers to copy this program to an SSH host that lacks it.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			var all []api.Diagnosis
			broken := 0
			var confirm func(string) bool
			if ask := console.NewAsker(cmd); console.OnTerminal() && !asJSON {
				confirm = func(question string) bool {
					yes, _ := ask.Confirm(question)
					return yes
				}
			}
			loop.Doctor(cmd.Context(), ".", func(d api.Diagnosis) {
				if all = append(all, d); d.Level == api.Broken {
					broken++
				}
				if !asJSON {
					console.Show(cmd, "%-4s  %-10s  %s", d.Level, d.Topic, strings.ReplaceAll(strings.TrimSpace(text.Output(d.Text)), "\n", "\n"+text.Spaces(18)))
				}
			}, confirm)
			if asJSON {
				if err := console.PrintJSON(cmd, all); err != nil {
					return err
				}
			}
			if broken > 0 {
				return api.Errorf(api.ExitError, "%s to mend before a run", text.Plural(broken, "thing"))
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
