package terminal

import (
	"strings"
	"testing"
)

func TestACanvasWritesOnlyWhatChanged(t *testing.T) {
	var out strings.Builder
	c := canvas{out: &out}
	c.resize(4, 3)
	for _, step := range []struct{ view, want string }{
		{"ab\nfull", "^Hab^K^2;1Hfull^3;1H^J"},
		{"ab\nfull", ""},
		{"ab\nx\ntoo long", "^2;1Hx^K^3;1H^Ktoo "},
		{"gone\nab\nx\ny", "^3;1Hy^K"},
		{"ab", "^2;1H^J"},
	} {
		out.Reset()
		c.show(step.view)
		if got := strings.NewReplacer("\x1b[1;1H", "^H", "\x1b[", "^").Replace(out.String()); got != step.want {
			t.Errorf("%q was drawn as %q, want %q", step.view, got, step.want)
		}
	}
	c.resize(4, 1)
	if c.show("ab"); !strings.HasSuffix(out.String(), "ab\x1b[K") {
		t.Errorf("nothing was drawn again after a resize: %q", out.String())
	}
}
