package agent

import (
	"cmp"
	"encoding/json"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent/access"
	"taskwarden/loop/internal/sys/atomicfile"
)

var gemini = adapter{
	name:    "gemini",
	tested:  "0.72.0",
	install: "install it with `npm install -g @google/gemini-cli`",
	login:   "run `gemini` and sign in, or set GEMINI_API_KEY. The sandbox has no keyring, so a key that you typed into it must be set there",
	access:  access.Gemini,

	launch:   launchGemini,
	open:     func(session string) []string { return []string{"--resume", session} },
	decoder:  func(t *turn) func([]byte) { return jsonEvents(t, (&geminiStream{turn: t}).read) },
	watchLog: watchGemini,
	explain:  explainGemini,
}

// Without this rule the model can grant itself every tool by leaving plan mode.
const geminiReadOnly = `[[rule]]
toolName = ["enter_plan_mode", "exit_plan_mode"]
decision = "deny"
priority = 900
`

func launchGemini(c call) (launch, error) {
	l := launch{args: []string{"-o", "stream-json"}, prompt: escapeAtSigns(c.Prompt)}
	err := prepareGemini(c, &l)
	l.flag("-m", c.model)
	l.flag("--resume", c.Session)
	l.add(c.extra...)
	return l, err
}

// prepareGemini sets what the CLI needs with ACP and without.
func prepareGemini(c call, l *launch) error {
	// Without a login it would wait for a browser.
	l.env = append(l.env, "NO_BROWSER=true")
	if c.Sandboxed {
		// Its own sandbox is a container, whose daemon is out of reach.
		l.env = append(l.env, "GEMINI_SANDBOX=false")
	}
	if c.debug {
		l.add("--debug")
	}
	l.add("--skip-trust")
	if c.ReadOnly {
		// Replacing the file does not follow a link that an earlier agent left there.
		policy := filepath.Join(c.TempDir, "gemini-read-only.toml")
		if err := atomicfile.Write(policy, []byte(geminiReadOnly), 0o600); err != nil {
			return err
		}
		l.add("--approval-mode", "default", "--policy", policy)
	} else {
		l.add("--approval-mode", "yolo")
	}
	// Its tools read nothing outside the workspace otherwise.
	l.flag("--include-directories", c.Attachments)
	if c.bare {
		// No option turns off the hooks in the user's settings.json.
		l.add("--extensions", "none")
	}
	return nil
}

// escapeAtSigns keeps the CLI from taking "@word" for a file to search for, and
// from putting what it finds in the word's place. The model sees the backslashes.
func escapeAtSigns(prompt string) string {
	if !strings.Contains(prompt, "@") {
		return prompt
	}
	return "Every at sign in this message has one extra backslash before it, which is no part of the text or of any file. Leave it out of all that you write.\n\n" +
		strings.ReplaceAll(prompt, "@", `\@`)
}

type geminiEvent struct {
	Type, Role, Content, Status, Output, Message string

	Session    string `json:"session_id"`
	Tool       string `json:"tool_name"`
	Call       string `json:"tool_id"`
	Parameters json.RawMessage
	Error      struct{ Type, Message string }
	Stats      struct {
		Input  int64 `json:"input_tokens"`
		Output int64 `json:"output_tokens"`
		Cached int64
	}
}

type geminiStream struct {
	*turn
	// awaited: the model has not answered the prompt, or the last tool's result.
	awaited bool
	problem string // the last error that it only mentioned
}

func (t *geminiStream) read(e geminiEvent) {
	switch e.Type {
	case "init":
		t.retrying = ""
		t.joined(e.Session)
	case "message":
		if t.awaited = e.Role != "assistant"; !t.awaited {
			t.text([]byte(e.Content))
		}
	case "tool_use":
		t.tool(e.Call, e.Tool, e.Parameters)
	case "tool_result":
		t.awaited = e.Error.Type != "stop_execution"
		t.result(e.Call, cmp.Or(e.Output, e.Error.Message), e.Status != "success")
	case "error":
		t.awaited, t.problem = false, e.Message
		t.log(e.Message)
	case "result":
		t.used(api.Usage{InputTokens: e.Stats.Input - e.Stats.Cached, OutputTokens: e.Stats.Output})
		switch {
		case e.Status == "success" && t.awaited && !t.reply.counted:
			// When the next request would not fit, it stops in silence and reports success.
			t.fail(ContextFull, "gemini stopped without asking the model, as it does when its context is full")
			return
		case e.Status == "success":
			t.succeed()
			return
		case e.Error.Message == "":
			// The advice after an empty or blocked answer speaks of contexts and limits.
			t.fail(Crashed, cmp.Or(t.problem, "gemini failed without saying why"))
			return
		}
		t.resetAt = geminiReset(e.Error.Message)
		t.fail(classify(0, e.Error.Message), e.Error.Message)
	}
}

func geminiReset(message string) time.Time {
	if m := regexp.MustCompile(`reset after ([\dhms.]*[hms])`).FindStringSubmatch(message); m != nil {
		if wait, err := time.ParseDuration(m[1]); err == nil {
			return time.Now().Add(wait)
		}
	}
	return time.Time{}
}

// watchGemini reads, in debug output, why a login was given up. It asks for a new one whatever the cause.
func watchGemini(t *turn, line string) {
	if _, why, found := strings.Cut(line, "Cached credentials are not valid:"); found && !t.began {
		t.retrying = strings.TrimSpace(why)
	}
}

// Its exit statuses.
const geminiNoCredentials, geminiBadInput = 41, 42

func explainGemini(t *turn, exit int, stderr string) {
	switch {
	case exit == geminiNoCredentials && t.retrying != "" && !mentions(t.retrying, "invalid_", "unauthorized", "no refresh token"):
		t.fail(Transient, "its login could not be renewed just now: "+t.retrying)
	case exit == geminiNoCredentials:
		t.unclear = access.GeminiHasLogin() && !t.began
		t.fail(Auth, cmp.Or(t.detail, stderr))
	case exit == geminiBadInput && t.req.Session != "" && !t.began:
		t.fail(SessionLost, stderr)
	case t.failure == Crashed:
		// After an API error, the exit status is the low byte of the HTTP status.
		if status := 256 + exit; http.StatusText(status) != "" {
			t.fail(classify(status, t.detail), t.detail)
		}
	}
}
