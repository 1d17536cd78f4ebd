package agent

import (
	"cmp"
	"os"
	"regexp"
	"strconv"
	"time"

	"taskwarden/loop/internal/agent/access"
)

var claude = adapter{
	name:    "claude",
	tested:  "2.1.358",
	install: "install it with `npm install -g @anthropic-ai/claude-code`",
	login:   "run `claude` and type /login, or set ANTHROPIC_API_KEY",
	access:  access.Claude,

	countsDollars: true,

	launch:  launchClaude,
	open:    func(session string) []string { return []string{"--resume", session} },
	decoder: func(t *turn) func([]byte) { return newClaudeStream(t, true) },
	explain: func(t *turn, _ int, stderr string) {
		if t.req.Session != "" && mentions(t.detail+stderr, "allow-account-switch") {
			t.fail(SessionLost, cmp.Or(stderr, t.detail)) // It began under another login.
		}
	},
}

const (
	// Work in another worktree would be lost, and what is scheduled would outlast the phase.
	claudeDisallowed = "EnterWorktree,CronCreate,ScheduleWakeup,RemoteTrigger"
	claudeReviewing  = "Read,Grep,Glob,Bash"
)

func claudeEnv(c call) []string {
	return []string{
		// A background task would keep the CLI alive after its result.
		"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1",
		// The account's connectors and pages lead through the vendor to the user's mail, chat and files.
		"ENABLE_CLAUDEAI_MCP_SERVERS=false", "CLAUDE_CODE_DISABLE_ARTIFACT=1",
		"CLAUDE_CODE_TMPDIR=" + c.TempDir,
	}
}

// claudeReset reads "resets 4:49pm (UTC)" or "resets Jan 2, 5pm (Europe/Paris)", which are cut to the minute.
func claudeReset(message string, now time.Time) time.Time {
	m := regexp.MustCompile(`resets (?:(\w{3} \d+)(?:,| at) )?(\d+)(:\d\d)?([ap]m) \((\S+)\)`).FindStringSubmatch(message)
	if m == nil {
		return time.Time{}
	}
	zone, err := time.LoadLocation(m[5])
	if err != nil {
		return time.Time{}
	}
	now = now.In(zone)
	at, err := time.ParseInLocation("2006 Jan 2 3:04pm", now.Format("2006 ")+cmp.Or(m[1], now.Format("Jan 2"))+" "+m[2]+cmp.Or(m[3], ":00")+m[4], zone)
	switch {
	case err != nil:
		return time.Time{}
	case now.Sub(at) < time.Hour:
	case m[1] == "":
		at = at.AddDate(0, 0, 1)
	case now.Month() == time.December && at.Month() == time.January:
		at = at.AddDate(1, 0, 0)
	}
	return at.Add(time.Minute)
}

func launchClaude(c call) (launch, error) {
	l := launch{env: claudeEnv(c)}
	l.add("-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages", "--no-chrome")
	l.add("--disallowedTools", claudeDisallowed)
	switch {
	case c.ReadOnly:
		// In this mode the shell runs only what the CLI knows to be reading, such as git diff.
		l.add("--tools", claudeReviewing, "--allowedTools", "Read,Grep,Glob", "--permission-mode", "dontAsk")
	case os.Geteuid() == 0:
		// The CLI refuses bypassPermissions to root, so the tools are allowed by name.
		l.add("--allowedTools", "Bash,Read,Edit,Write,NotebookEdit,WebFetch,WebSearch", "--permission-mode", "acceptEdits")
	default:
		l.add("--permission-mode", "bypassPermissions")
	}
	if c.bare {
		// Not --bare, which ignores the user's login too.
		l.add("--setting-sources", "project,local", "--strict-mcp-config")
	}
	if c.MaxUSD > 0 {
		l.add("--max-budget-usd", strconv.FormatFloat(c.MaxUSD, 'f', -1, 64))
	}
	l.flag("--model", c.model)
	l.flag("--resume", c.Session)
	l.add(c.extra...)
	return l, nil
}
