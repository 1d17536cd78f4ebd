package agent_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"taskwarden/e2e/model"
	"taskwarden/loop/internal/agent"
)

// The real Amp gets no further than its login, but it has read its options by then.
func TestAmpAcceptsItsOptionsAndAsksForALogin(t *testing.T) {
	t.Parallel()
	model.Alone(t, func() {
		c := newConformance(t, vendor{name: "amp"})
		c.isTheTestedVersion(t)
		settings := agent.Settings{Use: "amp", Model: "high", Bare: true}
		wantLogin := func(req agent.Request) {
			t.Helper()
			req.Prompt = "hello"
			if out := c.run(t, settings, req); out.Failure != agent.Auth || !strings.Contains(out.Detail, "amp login") {
				t.Errorf("got %+v", out)
			}
		}
		wantLogin(agent.Request{}) // Left alone, it would wait for a browser.
		check(t, os.Setenv("AMP_API_KEY", "dummy"))
		wantLogin(agent.Request{ReadOnly: true, Session: "T-0a1b2c3d-0000-4000-8000-000000000001"})

		settings.Args = []string{"--no-such-option"}
		if out := c.run(t, settings, agent.Request{Prompt: "hello"}); out.Failure != agent.Startup {
			t.Errorf("with a wrong option, got %+v", out)
		}
	})
}

func TestAmpReviewerGetsOnlyReadingTools(t *testing.T) {
	r := newRig(t)
	out := r.run(t, standIn("amp", `while [ "$1" != --settings-file ]; do shift; done; cat "$2" >&2; exit 1`), agent.Request{ReadOnly: true})
	if !strings.Contains(out.Detail, `"amp.tools.enable": ["Read"`) || strings.Contains(out.Detail, "Bash") {
		t.Errorf("its settings: %s", out.Detail)
	}
}

func TestSettingsFileDoesNotFollowALink(t *testing.T) {
	r := newRig(t)
	precious := filepath.Join(r.home, "precious")
	check(t, os.WriteFile(precious, []byte("mine"), 0o600))
	check(t, os.Mkdir(r.temp, 0o700))
	check(t, os.Symlink(precious, filepath.Join(r.temp, "amp-settings.json")))
	r.run(t, standIn("amp", "true"), agent.Request{ReadOnly: true})
	if text, _ := os.ReadFile(precious); string(text) != "mine" {
		t.Errorf("the link's target now holds %q", text)
	}
}
