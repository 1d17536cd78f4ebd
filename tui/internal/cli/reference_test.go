package cli

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

var rewrite = flag.Bool("rewrite", false, "rewrite docs/commands.md")

func TestCommandReferenceIsCurrent(t *testing.T) {
	const path = "../../../docs/commands.md"
	root := rootCommand()
	var page strings.Builder
	fmt.Fprintf(&page, "# Commands\n\n%s\n\nData goes to stdout and messages to stderr. `just docs` writes this page from the code.\n", root.Long)
	var describe func(*cobra.Command)
	describe = func(cmd *cobra.Command) {
		if cmd.Hidden {
			return
		}
		about := cmd.Long
		if about == "" {
			about = cmd.Short + "."
		}
		fmt.Fprintf(&page, "\n### `%s`\n\n%s\n", strings.TrimSuffix(cmd.UseLine(), " [flags]"), about)
		if usage := strings.Trim(cmd.LocalFlags().FlagUsagesWrapped(110)+"\n"+cmd.Example, "\n"); usage != "" {
			fmt.Fprintf(&page, "\n```\n%s\n```\n", usage)
		}
		for _, sub := range cmd.Commands() {
			describe(sub)
		}
	}
	for _, group := range root.Groups() {
		fmt.Fprintf(&page, "\n## %s\n", group.ID)
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID {
				describe(cmd)
			}
		}
	}
	if *rewrite {
		if err := os.WriteFile(path, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if have, _ := os.ReadFile(path); string(have) != page.String() {
		t.Fatal("docs/commands.md is out of date; run `just docs`")
	}
}
