package access

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"taskwarden/loop/internal/sys/lazy"
)

func opencodeLogins() []string { return within(dataDir("opencode"), "auth.json", "mcp-auth.json") }

func opencodeConfigs() []string {
	files := append(within(configDir("opencode"), "config.json", "opencode.json", "opencode.jsonc"), os.Getenv("OPENCODE_CONFIG"))
	return absolute(append(files, within(os.Getenv("OPENCODE_CONFIG_DIR"), "opencode.json", "opencode.jsonc")...))
}

// opencodeProvider is an entry of OpenCode's catalogue, or of the user's settings.
type opencodeProvider struct {
	Env     []string
	API     string
	Options struct{ BaseURL, Profile string }
}

type opencodeConfig struct {
	Model      string
	SmallModel string `json:"small_model"`
	Provider   object
}

// opencodeHosts has what the catalogue lacks: the hosts that are built into a
// provider's library, and those of logins. Any other is refused, and named.
var opencodeHosts = map[string][]string{
	"opencode":       {"opencode.ai", "*.opencode.ai"},
	"anthropic":      {"api.anthropic.com"},
	"openai":         {"api.openai.com", "auth.openai.com", "chatgpt.com"},
	"google":         {"generativelanguage.googleapis.com"},
	"github-copilot": {"*.githubcopilot.com"},
	"openrouter":     {"openrouter.ai"},
	"xai":            {"api.x.ai", "auth.x.ai"},
	"groq":           {"api.groq.com"},
	"mistral":        {"api.mistral.ai"},
	"cerebras":       {"api.cerebras.ai"},
	"cohere":         {"api.cohere.com"},
	"deepinfra":      {"api.deepinfra.com"},
	"togetherai":     {"api.together.xyz"},
	"perplexity":     {"api.perplexity.ai"},
	"vercel":         {"ai-gateway.vercel.sh"},
}

var opencodeVariable = lazy.Regexp(`\{env:(\w+)\}|\$\{(\w+)\}`)

func opencodeNeeds(models []string) Needs {
	env := usersVariables()
	catalogueFile := cmp.Or(env["OPENCODE_MODELS_PATH"], filepath.Join(cacheDir("opencode"), "models.json"))
	n := Needs{
		Variables: []string{"OPENCODE_API_KEY", "OPENCODE_AUTH_CONTENT", "OPENCODE_CONFIG_CONTENT", "OPENCODE_CONSOLE_TOKEN"},
		Hosts:     slices.Clone(opencodeHosts["opencode"]),
		State:     xdgDirs("opencode"),
		Settings: slices.Concat(opencodeConfigs(), within(claudeHome(), "CLAUDE.md", "skills"), []string{
			configDir("opencode"), cacheDir("opencode"), env["OPENCODE_CONFIG_DIR"], catalogueFile, sharedSkills(),
			filepath.Join(folder("XDG_STATE_HOME", ".local/state"), "opencode/model.json"),
		}),
		Logins:        within(dataDir("opencode"), "auth.json"),
		Conversations: []string{dataDir("opencode")},
	}
	expand := func(text string) string {
		return opencodeVariable().ReplaceAllStringFunc(text, func(name string) string { return env[strings.Trim(strings.TrimPrefix(name, "{env:"), "${}")] })
	}

	// The user has chosen the providers that they configured or logged in to.
	var config opencodeConfig
	for _, path := range opencodeConfigs() {
		readJSON(path, &config)
	}
	_ = parseJSON([]byte(env["OPENCODE_CONFIG_CONTENT"]), &config)
	chosen := object{}
	readJSON(opencodeLogins()[0], &chosen)
	_ = parseJSON([]byte(env["OPENCODE_AUTH_CONTENT"]), &chosen)
	own := append(slices.AppendSeq(slices.Collect(maps.Keys(chosen)), maps.Keys(config.Provider)), providersOf(config.Model, config.SmallModel)...)
	for _, text := range config.Provider {
		var p opencodeProvider
		_ = parseJSON(text, &p)
		env["AWS_PROFILE"] = cmp.Or(expand(p.Options.Profile), env["AWS_PROFILE"])
		n.Hosts, n.Variables = append(n.Hosts, servers(expand(p.API), expand(p.Options.BaseURL))...), append(n.Variables, p.Env...)
		n.Settings = append(n.Settings, namedFiles(string(text))...)
		for _, m := range opencodeVariable().FindAllStringSubmatch(string(text), -1) {
			n.Variables = append(n.Variables, m[1])
		}
	}

	catalogue := map[string]opencodeProvider{}
	for id := range opencodeHosts {
		catalogue[id] = opencodeProvider{Env: []string{strings.ToUpper(id) + "_API_KEY"}}
	}
	catalogue["google"] = opencodeProvider{Env: []string{"GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY"}}
	readJSON(catalogueFile, &catalogue)
	// With no model named anywhere, OpenCode takes any provider whose key is set.
	anyProvider := models[0] == "" && config.Model == ""
	asked := providersOf(models...)
	for id, p := range catalogue {
		// A repository may name the model, so that alone earns no token with other uses, such as GitHub's.
		keys := slices.DeleteFunc(slices.Clone(p.Env), func(name string) bool { return !strings.HasSuffix(name, "_API_KEY") || env[name] == "" })
		switch {
		case slices.Contains(own, id):
			n.Variables = append(n.Variables, p.Env...)
		case len(keys) > 0 && (anyProvider || slices.Contains(asked, id)):
			n.Variables = append(n.Variables, keys...)
		default:
			continue
		}
		n.Hosts = slices.Concat(n.Hosts, opencodeHosts[id], servers(expand(p.API)), env.servers(strings.ToUpper(id)+"_BASE_URL"))
		n.Variables = append(n.Variables, strings.ToUpper(id)+"_BASE_URL")
	}
	for _, id := range own {
		switch {
		case id == "amazon-bedrock":
			n.useBedrock(env)
		case strings.HasPrefix(id, "google-vertex"):
			n.useVertex(env)
		case id == "azure" && env["AZURE_RESOURCE_NAME"] != "":
			n.Hosts = append(n.Hosts, env["AZURE_RESOURCE_NAME"]+".openai.azure.com")
		}
	}
	return n
}

func providersOf(models ...string) []string {
	for i, model := range models {
		models[i], _, _ = strings.Cut(model, "/")
	}
	return models
}
