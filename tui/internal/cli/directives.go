package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"taskwarden/loop"
	"taskwarden/loop/api"
	"taskwarden/tui/internal/cli/console"
	"taskwarden/tui/internal/screen/summary"
	"taskwarden/tui/internal/text"
)

// atAgent is the name of a link through which this program is the directives command.
const atAgent = "at-agent"

func atAgentCommand() *cobra.Command {
	cmd := directivesCommand()
	cmd.Use = strings.Replace(cmd.Use, cmd.Name(), atAgent, 1)
	cmd.Version, cmd.SilenceErrors, cmd.SilenceUsage = loop.Version(), true, true
	cmd.CompletionOptions.DisableDefaultCmd = true
	return cmd
}

func directivesCommand() *cobra.Command {
	var query api.DirectiveQuery
	var queue, asJSON bool
	cmd := &cobra.Command{
		Use: "directives [FILE...]", Short: "Take @agent comments out of the code, and report or queue them", Args: cobra.ArbitraryArgs,
		Long: "A comment line such as `// @agent why?` is a question, and `## @agent! fix it` an action.\n" +
			"This removes them and prints a report for an agent, or with --queue makes tasks of them.\n" +
			"Without files it takes those that an editor's hook has listed; --discover=rg searches the tree.",
		RunE: func(cmd *cobra.Command, files []string) error {
			if query.Files = files; len(files) > 0 && !cmd.Flags().Changed("discover") {
				query.Discover = api.DiscoverArgs
			}
			if err := checkDirectiveCall(query, queue); err != nil {
				return err
			}
			harvest, err := takeDirectives(cmd, query, queue)
			if err != nil {
				return err
			}
			switch {
			case asJSON:
				err = console.PrintJSON(cmd, harvest)
			case queue:
				for _, d := range harvest.Directives {
					console.Show(cmd, "%s", strings.TrimSpace(d.Task+" "+summary.Directive(d)))
				}
			case len(harvest.Directives) > 0:
				_, err = fmt.Fprint(cmd.OutOrStdout(), text.Printed(loop.DirectiveReport(harvest.Directives, !query.DryRun)))
			}
			return errors.Join(err, sumUpHarvest(cmd, harvest, query, queue))
		},
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&query.Discover), "discover", string(api.DiscoverInodes), "`HOW` to find files: inodes, rg or args")
	flags.BoolVar(&query.DryRun, "dry-run", false, "change nothing")
	flags.BoolVar(&queue, "queue", false, "add a task for each directive, in place of the report")
	flags.BoolVar(&query.Anyone, "anyone", false, "with --queue: also take those that an agent or someone else wrote, as +gate tasks")
	flags.BoolVar(&asJSON, "json", false, "print the directives as JSON")
	cmd.AddCommand(&cobra.Command{
		Use: "hook vim|nvim|emacs", Short: "Print the snippet with which an editor lists files that have directives",
		Args: console.NeedsArgs(1, 1), ValidArgs: []string{"vim", "nvim", "emacs"},
		RunE: func(cmd *cobra.Command, args []string) error {
			snippet, err := loop.DirectiveHook(args[0])
			fmt.Fprint(cmd.OutOrStdout(), snippet)
			return err
		},
	})
	return cmd
}

func checkDirectiveCall(query api.DirectiveQuery, queue bool) error {
	switch {
	case !slices.Contains([]api.Discovery{api.DiscoverInodes, api.DiscoverSearch, api.DiscoverArgs}, query.Discover):
		return console.UsageError("--discover takes inodes, rg or args, and not %q", query.Discover)
	case query.Discover == api.DiscoverArgs && len(query.Files) == 0:
		return console.UsageError("--discover=args needs at least one file")
	case query.Discover != api.DiscoverArgs && len(query.Files) > 0:
		return console.UsageError("--discover=%s finds the files itself; leave it out to name them, as with %q", query.Discover, query.Files[0])
	case query.Anyone && !queue:
		return console.UsageError("--anyone goes with --queue; the report has everyone's directives anyway")
	}
	return nil
}

func takeDirectives(cmd *cobra.Command, query api.DirectiveQuery, queue bool) (api.Harvest, error) {
	// The script of that name never looks above the working folder.
	if cmd.Name() == atAgent {
		dir, err := os.Getwd()
		if err == nil {
			query.Folder, err = filepath.EvalSymlinks(dir)
		}
		if err != nil {
			return api.Harvest{}, err
		}
	}
	if !queue {
		return loop.TakeDirectives(cmd.Context(), ".", query)
	}
	client, err := console.Connect(cmd.Context())
	if err != nil {
		return api.Harvest{}, err
	}
	return client.QueueDirectives(cmd.Context(), ".", query)
}

// sumUpHarvest says what was done and what was not. It fails if a file kept directives that were to go.
func sumUpHarvest(cmd *cobra.Command, harvest api.Harvest, query api.DirectiveQuery, queue bool) (err error) {
	for _, skipped := range harvest.Skipped {
		if console.Say(cmd, "skipped %s", summary.Skipped(skipped)); skipped.Failed {
			err = console.ExitStatus(api.ExitError)
		}
	}
	if slices.ContainsFunc(harvest.Skipped, func(s api.Skipped) bool { return s.Foreign }) {
		console.Say(cmd, "add --anyone to queue the directives that are not yours, as +gate tasks")
	}
	for _, backup := range harvest.Backups {
		console.Say(cmd, "a file was written in place; its backup is %s", backup)
	}
	found := text.Plural(len(harvest.Directives), "directive")
	switch {
	case len(harvest.Directives) == 0 && len(harvest.Skipped) > 0:
		console.Say(cmd, "no directive was taken")
	case len(harvest.Directives) == 0 && query.Discover == api.DiscoverInodes:
		console.Say(cmd, "no directives in the files that an editor has listed; --discover=rg searches the tree, and `%s hook vim` prints a hook", cmd.CommandPath())
	case len(harvest.Directives) == 0:
		console.Say(cmd, "no directives found")
	case query.DryRun:
		console.Say(cmd, "found %s; nothing was changed", found)
	case queue:
		console.Say(cmd, "queued %s, which `taskwarden run` works; the report is in %s", found, harvest.Saved)
	default:
		console.Say(cmd, "removed %s; the report is also in %s", found, harvest.Saved)
	}
	return err
}
