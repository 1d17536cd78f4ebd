// Package tui is taskwarden's commands and its screen. It has no rules of its
// own: it asks package loop, and shows the answers.
package tui

import (
	"taskwarden/tui/internal/cli"
	"taskwarden/tui/internal/quiet"
)

// Main runs the command that args name, as in os.Args, and returns its exit status.
func Main(args []string) int {
	quiet.Restore()
	return cli.Main(args)
}
