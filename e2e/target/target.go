// Package target reports a benchmark's figure beside its target. A miss does not
// fail the benchmark, which would hide its figures: e2e/bench.sh lists the misses, and fails.
package target

import "testing"

// AtMost reports a figure that is to be no higher than limit.
func AtMost(b *testing.B, limit, value float64, unit string) {
	b.Helper()
	report(b, value <= limit, limit, value, unit)
}

// AtLeast reports a figure that is to be no lower than limit.
func AtLeast(b *testing.B, limit, value float64, unit string) {
	b.Helper()
	report(b, value >= limit, limit, value, unit)
}

func report(b *testing.B, met bool, limit, value float64, unit string) {
	b.Helper()
	if b.ReportMetric(value, unit); !met {
		b.Logf("MISSED %s: %.4g %s, and the target is %.4g", b.Name(), value, unit, limit)
	}
}
