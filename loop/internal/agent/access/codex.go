package access

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

func codexHome() string { return folder("CODEX_HOME", ".codex") }

func codexLogins() []string { return within(codexHome(), "auth.json", ".credentials.json") }

// codexConfig is the part of config.toml that says what the CLI will reach for.
type codexConfig struct {
	Provider     string              `toml:"model_provider"`
	OpenAI       string              `toml:"openai_base_url"`
	ChatGPT      string              `toml:"chatgpt_base_url"`
	Instructions string              `toml:"model_instructions_file"`
	Catalog      string              `toml:"model_catalog_json"`
	Plugins      map[string]struct{} `toml:"plugins"`
	Providers    map[string]struct {
		URL     string                   `toml:"base_url"`
		Key     string                   `toml:"env_key"`
		Headers map[string]string        `toml:"env_http_headers"`
		AWS     struct{ Profile string } `toml:"aws"`
	} `toml:"model_providers"`
}

func codexConfigs() []string { return within(codexHome(), "config.toml", "*.config.toml") }

// readCodexConfig reads what it can. Telling the user of a broken file is left to the CLI.
func readCodexConfig(path string) (config codexConfig, text []byte) {
	text = readFile(path)
	_ = toml.Unmarshal(text, &config)
	return config, text
}

// CodexHasPlugins reports whether the user's settings name a plugin.
func CodexHasPlugins() bool {
	return slices.ContainsFunc(codexConfigs(), func(path string) bool {
		config, _ := readCodexConfig(path)
		return len(config.Plugins) > 0
	})
}

func codexNeeds([]string) Needs {
	env, configs := usersVariables(), codexConfigs()
	n := Needs{
		Variables: []string{"OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "OPENAI_IDENTITY_TOKEN*", "OPENAI_BASE_URL"},
		Hosts:     append(env.servers("OPENAI_BASE_URL", "CODEX_*_URL", "CODEX_*_URL_OVERRIDE"), "api.openai.com", "auth.openai.com", "chatgpt.com"),
		State:     []string{codexHome(), env["CODEX_SQLITE_HOME"]},
		Settings: slices.Concat(configs, []string{sharedSkills()},
			within(codexHome(), ".env", "AGENTS.md", "AGENTS.override.md", "hooks.json", "hooks", "agents", "rules", "skills", "plugins", "models_cache.json")),
		Logins:        within(codexHome(), "auth.json"),
		Conversations: within(codexHome(), "sessions"),
	}
	for _, path := range slices.Concat(configs, within(codexHome(), "hooks.json"), []string{"/etc/codex/config.toml"}) {
		config, text := readCodexConfig(path)
		n.Settings = slices.Concat(n.Settings, namedScripts(string(text)), namedFiles(config.Instructions+" "+config.Catalog))
		if filepath.Ext(path) == ".json" {
			n.useHooks(string(text))
		}
		n.Hosts = append(n.Hosts, servers(config.OpenAI, config.ChatGPT)...)
		for _, provider := range config.Providers {
			n.Hosts = append(n.Hosts, servers(provider.URL)...)
			n.Variables = slices.AppendSeq(append(n.Variables, provider.Key), maps.Values(provider.Headers))
		}
		switch config.Provider {
		case "ollama":
			n.Hosts = append(n.Hosts, "localhost:11434")
		case "lmstudio":
			n.Hosts = append(n.Hosts, "localhost:1234")
		case "amazon-bedrock":
			env["AWS_PROFILE"] = cmp.Or(config.Providers[config.Provider].AWS.Profile, env["AWS_PROFILE"])
			n.useBedrock(env)
		}
	}
	return n
}

// showCodexConfig keeps the credentials of model providers, and no others.
func showCodexConfig(content []byte) []byte {
	config, shown := map[string]any{}, map[string]any{}
	if toml.Unmarshal(content, &config) != nil || toml.Unmarshal(scrubbed(content), &shown) != nil {
		return scrubbed(content)
	}
	// Elsewhere a key named like a credential only names a variable or a store.
	for _, key := range []string{"mcp_servers", "shell_environment_policy", "otel", "hooks", "notify"} {
		if _, ok := config[key]; ok {
			config[key] = keepVariableNames(config[key], shown[key])
		}
	}
	// Codex's ACP adapter takes no options for the start of the CLI, which would then fetch from GitHub and the account's apps.
	features, _ := config["features"].(map[string]any)
	if features == nil {
		features = map[string]any{}
	}
	if features["apps"] = false; !CodexHasPlugins() {
		features["plugins"] = false
	}
	config["features"] = features
	text, err := toml.Marshal(config)
	if err != nil {
		return scrubbed(content)
	}
	return text
}

// keepVariableNames puts back, in a scrubbed table, the settings that only name a variable.
func keepVariableNames(whole, shown any) any {
	from, _ := whole.(map[string]any)
	to, _ := shown.(map[string]any)
	for key := range to {
		if strings.HasSuffix(key, "_env_var") || key == "env_http_headers" {
			to[key] = from[key]
		} else {
			keepVariableNames(from[key], to[key])
		}
	}
	return shown
}
