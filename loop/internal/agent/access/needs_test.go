package access_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"taskwarden/loop/internal/agent"
	"taskwarden/loop/internal/agent/access"
	"taskwarden/loop/internal/sys/secret"
)

func TestMain(m *testing.M) {
	// The user's own variables must not lead to their agents' folders.
	path := os.Getenv("PATH")
	os.Clearenv()
	os.Setenv("PATH", path)
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type files map[string]string

// user is a home folder and its variables.
type user struct {
	files files
	env   string
}

func (u user) needs(t *testing.T, settings agent.Settings) (home string, n access.Needs) {
	home = t.TempDir()
	t.Setenv("HOME", home)
	for entry := range strings.FieldsSeq(u.env) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	for name, text := range u.files {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o700))
		check(t, os.WriteFile(filepath.Join(home, name), []byte(text), 0o600))
	}
	settings.Command = []string{"sh"}
	a, err := agent.New(settings)
	check(t, err)
	return home, a.Needs()
}

// seen is all that the CLI would get: its variables, its hosts, and the text of its settings files.
func seen(n access.Needs) string {
	kept, _ := secret.Environment(os.Environ(), n.Variables)
	all := slices.Concat(kept, n.Hosts)
	for _, path := range slices.Concat(n.Settings, n.Logins) {
		if text, err := os.ReadFile(path); err == nil && slices.Contains(n.Logins, path) {
			all = append(all, string(access.OwnLogin(text)))
		} else if err == nil {
			all = append(all, string(n.Show(path, text)))
		}
	}
	return strings.Join(all, "\n")
}

// In each case, what is called "mine…" must reach the CLI, and nothing that is called "other…".
func TestACLIGetsItsOwnAndNoMore(t *testing.T) {
	const others = " GITHUB_TOKEN=other-1 AWS_SECRET_ACCESS_KEY=other-2 STRIPE_API_KEY=other-3"
	for name, c := range map[string]struct {
		user
		settings agent.Settings
		want     string
	}{
		"claude": {user{files{
			".claude.json": `{"primaryApiKey": "mine-1", "projects": {"/other": {}}, "mcpServers": {"mine-2": {"env": {"API_TOKEN": "other"}}}}`,
			".claude/settings.json": "\ufeff" + `{"env": {"ANTHROPIC_BASE_URL": "https://u:p@gateway.invalid/v1", "ANTHROPIC_AUTH_TOKEN": "mine-3", "NPM_TOKEN": "other"},
				"apiKeyHelper": "cat ~/keys/claude", "hooks": {"Stop": [{"command": "sh \"$HOME/bin/stop.sh\" >>~/stops.log"}]},}`,
			".claude/CLAUDE.md": "See @~/notes/style.md.", "notes/style.md": "mine-4 @style.md", "keys/claude": "mine-5", "bin/stop.sh": "mine-6",
			"stops.log": "other", ".claude/history.jsonl": "other", ".claude/.credentials.json": "mine-7",
		}, "ANTHROPIC_API_KEY=mine-8 OPENAI_API_KEY=other ANTHROPIC_ADMIN_KEY=other" + others},
			agent.Settings{Use: "claude"}, "mine-1 mine-2 mine-3 mine-4 mine-5 mine-6 mine-7 mine-8 https://gateway.invalid"},
		"claude at Amazon": {user{nil, "CLAUDE_CODE_USE_BEDROCK=1 AWS_REGION=eu-west-1 AWS_SECRET_ACCESS_KEY=mine-1 GITHUB_TOKEN=other"},
			agent.Settings{Use: "claude"}, "mine-1 bedrock-runtime.eu-west-1.amazonaws.com"},
		"claude with a mail server": {user{files{
			".claude/.credentials.json": `{"claudeAiOauth": {"accessToken": "mine-1"}, "mcpOAuth": {"mail": {"accessToken": "other"}}}`,
			".claude/settings.json":     `{"hooks": {"Stop": [{"command": "mine-2 -H 'Authorization: Bearer other'; sh ~/stop.sh"}]}}`,
			"stop.sh":                   "CHAT_TOKEN=other mine-3",
		}, ""}, agent.Settings{Use: "claude"}, "mine-1 mine-2 mine-3"},
		"claude with a profile at Amazon": {user{files{
			".aws/config":      "[profile work]\r\nsource_profile = base\r\nsso_session = a\r\n[sso-session a]\nx = mine-1\n[profile other]\n",
			".aws/credentials": "[default]\nkey = other\n[base]\nkey = mine-2\n",
			".aws/sso/cache/86f7e437faa5a7fce15d1ddcb9eaeaea377667b8.json": "mine-3", ".aws/sso/cache/b.json": "other",
		}, "CLAUDE_CODE_USE_BEDROCK=1 AWS_PROFILE=work"}, agent.Settings{Use: "claude"}, "mine-1 mine-2 mine-3"},
		"claude at Google": {user{files{".config/gcloud/application_default_credentials.json": "mine-1", ".config/gcloud/credentials.db": "other", ".aws/credentials": "[default]\nother"},
			"CLAUDE_CODE_USE_VERTEX=1"}, agent.Settings{Use: "claude"}, "mine-1"},
		"codex": {user{files{".codex/config.toml": `[model_providers.a]
			base_url = "http://localhost:8080/v1"
			env_key = "ACME_KEY"
			experimental_bearer_token = "mine-1"
			[mcp_servers.b]
			bearer_token_env_var = "mine-2"
			env = { API_TOKEN = "other" }`, ".codex/history.jsonl": "other", ".codex/.credentials.json": "other"}, "ACME_KEY=mine-3 ANTHROPIC_API_KEY=other" + others},
			agent.Settings{Use: "codex"}, "mine-1 mine-2 mine-3 \nhttp://localhost:8080\n"},
		"gemini": {user{files{".env": "DB_PASSWORD=other\r\nexport GEMINI_API_KEY='mine-1'\r\n", ".gemini/settings.json": "// mine\n{}"}, others},
			agent.Settings{Use: "gemini"}, `mine-1 "usageStatisticsEnabled":false`},
		"opencode": {user{files{
			".config/opencode/opencode.jsonc": `{"provider": {"a": {"options": {"baseURL": "{env:A_URL}/v1", "apiKey": "{env:A_KEY}"}}}, "mcp": {"b": {"headers": {"Authorization": "other"}}}}`,
			".cache/opencode/models.json":     `{"new": {"env": ["NEW_API_KEY"], "api": "https://new.invalid/v1"}, "copilot": {"env": ["GITHUB_TOKEN"]}}`,
			".local/share/opencode/auth.json": `{"openai": {}}`,
		}, "A_URL=https://a.invalid A_KEY=mine-1 NEW_API_KEY=mine-2 GROQ_API_KEY=other" + others},
			agent.Settings{Use: "opencode", Model: "new/large", Models: agent.Models{L: "copilot/small"}},
			"mine-1 mine-2 \nhttps://a.invalid\n \nhttps://new.invalid\n auth.openai.com"},
		"amp":     {user{nil, "AMP_API_KEY=mine-1" + others}, agent.Settings{Use: "amp"}, "mine-1 ampcode.com"},
		"command": {user{files{".claude/.credentials.json": "other"}, "ANTHROPIC_API_KEY=other" + others}, agent.Settings{Use: "command"}, "HOME="},
	} {
		t.Run(name, func(t *testing.T) {
			_, n := c.needs(t, c.settings)
			got := seen(n)
			for want := range strings.SplitSeq(c.want, " ") {
				if !strings.Contains(got, want) {
					t.Errorf("it lacks %q", want)
				}
			}
			if strings.Contains(got, "other") || t.Failed() {
				t.Errorf("it gets:\n%s", got)
			}
		})
	}
}

func TestLoginsFollowTheUsersVariables(t *testing.T) {
	home, _ := user{env: "CODEX_HOME=/srv/codex"}.needs(t, agent.Settings{Use: "command"})
	for _, want := range []string{"/srv/codex/auth.json", home + "/.claude.json", home + "/.gemini/gemini-credentials.json", home + "/.local/share/opencode/mcp-auth.json"} {
		if !slices.Contains(access.Logins(), want) {
			t.Errorf("%s is not among %q", want, access.Logins())
		}
	}
}

func TestOnlyARenewalOfALoginIsKept(t *testing.T) {
	const was = `{"a":{"token":"1","url":"https://mine.invalid/x"}}`
	for now, want := range map[string]string{
		`{"a": {"token": "2", "url": "https://mine.invalid/y"}, "at": 3}`:                                 `{"a": {"token": "2", "url": "https://mine.invalid/y"}, "at": 3}`,
		`{"a":{"token":"2","url":"https://mine.invalid/x"},"https://other.invalid":{"type":"wellknown"}}`: `{"a":{"token":"2","url":"https://mine.invalid/x"}}`,
		`{"a":{"token":"1","url":"\u0068ttps://other.invalid"}}`:                                          "",
		`{"a":{"token":"2"}}`: `{"a":{"token":"2","url":"https://mine.invalid/x"}}`,
		`{"test":1}`:          "",
		`{"a":{"token":""}}`:  "",
		`{"a":{"token":2}}`:   "",
		`{"a":null}`:          "",
		`null`:                "",
		`{"a":{"tok`:          "",
		`{}`:                  "",
	} {
		if got := strings.TrimSpace(string(access.Renewed([]byte(was), []byte(now)))); got != want {
			t.Errorf("of %s, %s is kept", now, got)
		}
	}
}

func TestInstructionsAreFoundByNameImportAndLink(t *testing.T) {
	base := fstest.MapFS{
		"CLAUDE.md":     {Mode: fs.ModeSymlink, Data: []byte("docs/rules.md")},
		"docs/rules.md": {Data: []byte("See @money.md and @rules.md.")},
		"docs/money.md": {},
	}
	want := []string{".claude/settings.json", "api/AGENTS.md", "docs/money.md", "docs/rules.md"}
	if got := access.Instructions(base, append(slices.Clone(want), "docs/agents.md", "cart.go")); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

// A password manager may serve a .env file through a named pipe, which blocks whoever opens it.
func TestANamedPipeIsNotOpened(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("CLAUDE_CODE_USE_BEDROCK", "1")
	for _, name := range []string{".env", ".aws/credentials", ".claude.json", ".claude/CLAUDE.md", ".codex/config.toml"} {
		path := filepath.Join(home, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, syscall.Mkfifo(path, 0o600))
	}
	hosts := make(chan []string, 1)
	go func() {
		access.Credentials()
		hosts <- slices.Concat(access.Gemini.Needs("gemini", "").Hosts, access.Claude.Needs("claude", "").Hosts, access.Codex.Needs("codex", "").Hosts)
	}()
	select {
	case found := <-hosts:
		if !slices.Contains(found, "api.anthropic.com") {
			t.Errorf("got the hosts %q", found)
		}
	case <-time.After(20 * time.Second):
		t.Fatal("it waits for a pipe's writer")
	}
}
