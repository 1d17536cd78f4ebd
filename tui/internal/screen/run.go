// Package screen is the four-pane view of a supervisor. It is only a client:
// it shows what the supervisor says and passes on what the user decides.
package screen

import (
	"context"

	"taskwarden/loop/api"
)

// Options set up the screen.
type Options struct {
	// Theme is "dark", "light" or "mono"; "" picks by the terminal.
	Theme string
	// Start, when set, starts this run at once. Otherwise the screen opens on
	// whatever the supervisor is doing.
	Start *api.RunOptions
}

// Run shows the screen until the user leaves it. Its error carries the exit status.
func Run(ctx context.Context, caller api.Caller, options Options) error {
	return api.Errorf(api.ExitError, "the screen is not built yet")
}
