package git

import (
	"strings"
	"testing"
)

func TestAFloodOfComplaintsKeepsItsStartAndItsEnd(t *testing.T) {
	var kept complaints
	said := "first\n" + strings.Repeat("warning\n", 100_000) + "fatal: last"
	n, err := kept.ReadFrom(strings.NewReader(said))
	if text := kept.String(); err != nil || int(n) != len(said) || len(text) > 100<<10 || !strings.HasPrefix(text, "first") || !strings.HasSuffix(text, "warning\nfatal: last") {
		t.Errorf("read %d bytes and kept %d: %v", n, len(text), err)
	}
}
