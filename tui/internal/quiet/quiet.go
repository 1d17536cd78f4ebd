// Package quiet keeps bubbletea from asking the terminal for its background
// before main starts, which costs every command five seconds on a terminal that
// never answers. It works by importing nothing but os: Go then initialises it
// before bubbletea, which takes the terminal for a dumb one.
package quiet

import "os"

var term, wasSet = os.LookupEnv("TERM")

func init() { _ = os.Setenv("TERM", "dumb") }

// Restore puts TERM back. It must be the first thing that main does.
func Restore() {
	if wasSet {
		_ = os.Setenv("TERM", term)
	} else {
		_ = os.Unsetenv("TERM")
	}
}
