package tracer_test

import (
	"fmt"
	"log"
	"os/exec"

	"taskwarden/tracer"
)

// Run traces a command. Without the privilege for eBPF the totals still come
// out, sampled from /proc, but most files go unnamed.
func ExampleTracer_Run() {
	t := tracer.Open()
	defer t.Close()

	var totals tracer.Totals
	if err := t.Run(exec.Command("dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=100000", "status=none"), totals.Add); err != nil {
		log.Fatal(err)
	}

	var calls, bytes uint64
	for _, sample := range totals.Profile().Samples {
		if sample.Syscall == "write" {
			calls += sample.Count
			bytes += sample.Bytes
		}
	}
	fmt.Println(calls, "writes of", bytes, "bytes")
	// Output: 100000 writes of 100000 bytes
}
