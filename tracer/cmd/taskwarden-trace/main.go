// Command taskwarden-trace loads taskwarden's eBPF program for a user who may
// not. It takes no arguments, loads nothing but its embedded program, and
// traces only the descendants of the process that started it.
// `taskwarden trace setup` installs it with CAP_BPF and CAP_PERFMON.
package main

import (
	"fmt"
	"os"
	"syscall"

	"taskwarden/bpf"
)

func main() {
	if err := bpf.Serve(syscall.Stdin); err != nil {
		fmt.Fprintln(os.Stderr, "taskwarden-trace:", err)
		os.Exit(1)
	}
}
