package access

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/lazy"
)

func geminiHome() string { return filepath.Join(folder("GEMINI_CLI_HOME", ""), ".gemini") }

// geminiHomeEnv is where the CLI looks for its key last. Other programs' secrets lie there too.
func geminiHomeEnv() string { return filepath.Join(folder("GEMINI_CLI_HOME", ""), ".env") }

func geminiLogins() []string {
	return within(geminiHome(), "oauth_creds.json", "google_accounts.json", "gemini-credentials.json", "mcp-oauth-tokens.json")
}

// GeminiHasLogin reports whether the user has signed in, rather than given a key.
func GeminiHasLogin() bool { return fspath.Exists(filepath.Join(geminiHome(), "oauth_creds.json")) }

var geminiVariable = lazy.Regexp(`(?m)^[ \t]*(?:export[ \t]+)?(GEMINI_\w+|GOOGLE_(?:API_KEY|CLOUD_PROJECT\w*|CLOUD_LOCATION|GENAI_\w+|\w+_BASE_URL))[ \t]*=[ \t]*["']?([^\s"']*).*\n?`)

func geminiNeeds([]string) Needs {
	var settings struct {
		Hooks    json.RawMessage
		Security struct{ Auth struct{ SelectedType string } }
	}
	readJSON(filepath.Join(geminiHome(), "settings.json"), &settings)
	n := Needs{
		Variables: []string{"GEMINI_API_KEY*", "GOOGLE_API_KEY", "GEMINI_CLI_CUSTOM_HEADERS", "GOOGLE_CLOUD_ACCESS_TOKEN", "GOOGLE_*_BASE_URL"},
		Hosts:     []string{"generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com"},
		State:     []string{geminiHome()},
		Settings: slices.Concat([]string{sharedSkills()}, instructions(filepath.Join(geminiHome(), "GEMINI.md")),
			within(geminiHome(), ".env", "settings.json", "trustedFolders.json", "installation_id", "agents", "commands", "extensions", "hooks", "policies", "skills")),
		Logins:        slices.DeleteFunc(geminiLogins(), func(path string) bool { return strings.HasPrefix(filepath.Base(path), "mcp-") }),
		Conversations: within(geminiHome(), "tmp"),
	}
	n.useHooks(string(settings.Hooks))
	env := usersVariables()
	for _, path := range []string{filepath.Join(geminiHome(), ".env"), geminiHomeEnv()} {
		for _, m := range geminiVariable().FindAllStringSubmatch(string(readFile(path)), -1) {
			if _, set := env[m[1]]; !set {
				env[m[1]] = m[2]
				if path == geminiHomeEnv() {
					n.Settings = append(n.Settings, path)
				}
			}
		}
	}
	n.Hosts = append(n.Hosts, env.servers("GOOGLE_*_BASE_URL", "CODE_ASSIST_ENDPOINT")...)
	if env.on("GOOGLE_GENAI_USE_VERTEXAI") || settings.Security.Auth.SelectedType == "vertex-ai" {
		n.useVertex(env)
	}
	return n
}

// showGeminiSettings sets what has neither an option nor a variable.
func showGeminiSettings(settings object) {
	settings.scrub("mcpServers")
	settings.scrub("hooks")
	settings.set(false, "privacy", "usageStatisticsEnabled")
	settings.set(false, "general", "enableAutoUpdate")
}

func showGeminiHomeEnv(content []byte) []byte {
	return []byte(strings.Join(geminiVariable().FindAllString(string(content), -1), ""))
}
