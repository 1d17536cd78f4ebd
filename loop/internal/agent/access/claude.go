package access

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/internal/sys/environ"
	"taskwarden/loop/internal/sys/secret"
)

func claudeHome() string  { return folder("CLAUDE_CONFIG_DIR", ".claude") }
func claudeState() string { return filepath.Join(folder("CLAUDE_CONFIG_DIR", ""), ".claude.json") }

func claudeLogins() []string { return within(claudeHome(), ".credentials.json") }

func claudeNeeds([]string) Needs {
	n := Needs{
		Variables: []string{
			"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS", "ANTHROPIC_*BASE_URL", "ANTHROPIC_IDENTITY_TOKEN*",
			"ANTHROPIC_FOUNDRY_*", "ANTHROPIC_AWS_*", "CLAUDE_CODE_OAUTH_*", "CLAUDE_CODE_CLIENT_KEY*", "CLAUDE_CODE_API_KEY_HELPER_*",
		},
		Hosts: []string{"api.anthropic.com", "platform.claude.com", "claude.ai"},
		State: []string{claudeHome(), claudeState()},
		Settings: slices.Concat([]string{claudeState()}, instructions(filepath.Join(claudeHome(), "CLAUDE.md")),
			within(claudeHome(), "settings.json", "rules", "agents", "commands", "skills", "plugins", "hooks", "output-styles")),
		Logins:        claudeLogins(),
		Conversations: within(claudeHome(), "projects"),
	}
	env := usersVariables()
	for _, path := range []string{filepath.Join(claudeHome(), "settings.json"), "/etc/claude-code/managed-settings.json"} {
		var settings struct {
			Env          variables
			Hooks        json.RawMessage
			APIKeyHelper string
		}
		readJSON(path, &settings)
		maps.Copy(env, settings.Env)
		n.useHooks(string(settings.Hooks))
		n.Settings = append(n.Settings, namedFiles(settings.APIKeyHelper)...)
	}
	n.Settings = append(n.Settings, env["CLAUDE_CODE_CLIENT_CERT"], env["CLAUDE_CODE_CLIENT_KEY"], env["ANTHROPIC_IDENTITY_TOKEN_FILE"])
	n.Hosts = append(n.Hosts, env.servers("ANTHROPIC_*BASE_URL", "CLAUDE_CODE_CUSTOM_OAUTH_URL")...)
	if env.on("CLAUDE_CODE_USE_BEDROCK") {
		n.useBedrock(env)
	}
	if env.on("CLAUDE_CODE_USE_VERTEX") {
		n.useVertex(env)
	}
	if resource := env["ANTHROPIC_FOUNDRY_RESOURCE"]; resource != "" {
		n.Hosts = append(n.Hosts, resource+".services.ai.azure.com")
	}
	return n
}

// showClaudeSettings treats the variables in the settings like those of the user's shell.
// Of the rest, only the helper holds a credential of the CLI's own.
func (n Needs) showClaudeSettings(settings object) {
	for key := range settings {
		if key != "env" && key != "apiKeyHelper" {
			settings.scrub(key)
		}
	}
	var env object
	if json.Unmarshal(settings["env"], &env) != nil {
		return
	}
	var entries []string
	for name, value := range env {
		var text string
		_ = json.Unmarshal(value, &text) // Any other value is judged by its name.
		entries = append(entries, name+"="+text)
	}
	_, withheld := secret.Environment(entries, n.Variables)
	for _, entry := range withheld {
		name, _, _ := strings.Cut(entry, "=")
		delete(env, name)
	}
	settings.set(env, "env")
}

// ClaudeLoginIsDue reports whether the CLI uses a login that has expired and can
// be renewed. When renewing fails for a passing reason, the CLI sends the old
// token all the same, and reports only that it was refused.
func ClaudeLoginIsDue(env environ.List) bool {
	var login struct {
		ClaudeAiOauth struct {
			RefreshToken string
			ExpiresAt    int64
		}
	}
	readJSON(claudeLogins()[0], &login)
	otherKey := cmp.Or(env.Get("ANTHROPIC_API_KEY"), env.Get("ANTHROPIC_AUTH_TOKEN"), env.Get("CLAUDE_CODE_OAUTH_TOKEN"))
	return otherKey == "" && login.ClaudeAiOauth.RefreshToken != "" && time.UnixMilli(login.ClaudeAiOauth.ExpiresAt).Before(time.Now())
}
