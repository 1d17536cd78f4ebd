package agent

import (
	"bytes"
	"path/filepath"

	"taskwarden/loop/internal/agent/access"
	"taskwarden/loop/internal/sys/atomicfile"
)

// amp is written from its documentation: its service cannot be scripted.
var amp = adapter{
	name:    "amp",
	tested:  "0.0.1790142911",
	install: "install it with `npm install -g @ampcode/cli`",
	login:   "run `amp login`, or set AMP_API_KEY",
	access:  access.Amp,

	launch: launchAmp,
	open:   func(session string) []string { return []string{"threads", "continue", session} },
	decoder: func(t *turn) func([]byte) {
		read := newClaudeStream(t, false)
		return func(line []byte) {
			// It would wait for a login in the browser.
			if !t.began && bytes.HasPrefix(line, []byte("No API key found")) {
				t.giveUp(Auth, "No API key found")
			}
			read(line)
		}
	},
	explain: func(t *turn, _ int, stderr string) {
		switch {
		case t.began:
		case mentions(stderr, "api key"):
			t.fail(Auth, stderr)
		case t.req.Session != "" && mentions(stderr, "thread") && mentions(stderr, "not found", "does not exist"):
			t.fail(SessionLost, stderr)
		case classify(0, stderr) == Transient:
			// It asks its service for the user before it prints any event.
			t.fail(Transient, stderr)
		}
	},
}

func launchAmp(c call) (launch, error) {
	l := launch{env: []string{"AMP_SKIP_UPDATE_CHECK=1"}}
	if c.Session != "" {
		l.add("threads", "continue", c.Session)
	}
	path := filepath.Join(c.TempDir, "amp-settings.json")
	// With its IDE link, each message would carry the file that the user has open.
	l.add("-x", "--stream-json", "--no-archive-after-execute", "--no-ide", "--no-remote-control-terminal", "--settings-file", path)
	l.flag("-m", c.model)
	l.add(c.extra...)
	// Replacing the file does not follow a link that an earlier agent left there.
	return l, atomicfile.Write(path, access.AmpSettings(c.bare, c.ReadOnly), 0o600)
}
