// Taskwarden works a Taskwarrior queue with coding agents.
package main

import (
	"os"

	"taskwarden/tui"
)

func main() { os.Exit(tui.Main(os.Args)) }
