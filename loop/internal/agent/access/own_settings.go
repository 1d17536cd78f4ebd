package access

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"taskwarden/loop/internal/sys/fileio"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/loop/internal/sys/secret"
	"taskwarden/taskw/textfile"
)

// Show returns what the CLI sees of a file among its Settings: its own
// credentials, but not those of other services, and nothing about other projects.
func (n Needs) Show(path string, content []byte) []byte {
	switch name := filepath.Base(path); {
	case name == ".claude.json":
		return editObject(content, func(state object) {
			delete(state, "projects")
			delete(state, "githubRepoPaths")
			state.scrub("mcpServers")
		})
	case path == filepath.Join(claudeHome(), "settings.json"):
		return editObject(content, n.showClaudeSettings)
	case filepath.Dir(path) == codexHome() && strings.HasSuffix(name, "config.toml"):
		return showCodexConfig(content)
	case path == filepath.Join(geminiHome(), "settings.json"):
		return editObject(content, showGeminiSettings)
	case path == geminiHomeEnv():
		return showGeminiHomeEnv(content)
	case slices.Contains(opencodeConfigs(), path):
		return editObject(content, func(config object) { config.scrub("mcp") })
	case slices.Contains(ampSettings(), path):
		return editObject(content, func(settings object) { settings.scrub("amp.mcpServers") })
	case path == filepath.Join(codexHome(), "hooks.json"):
		return scrubbed(content)
	case slices.Contains(n.hookScripts, path):
		return secret.ScrubScript(content)
	case slices.Contains(n.amazon.files, path):
		return n.amazon.show(content)
	}
	return content
}

// object is a JSON object whose members stay as they were written.
type object map[string]json.RawMessage

// parseJSON reads JSON as people write it in settings, with comments and trailing commas.
func parseJSON(content []byte, into any) error {
	content, err := hujson.Standardize([]byte(textfile.Decode(string(content))))
	if err != nil {
		return err
	}
	return json.Unmarshal(content, into)
}

// readJSON fills in what it can from a CLI's file. Telling the user of a broken one is left to the CLI.
func readJSON(path string, into any) {
	_ = parseJSON(readFile(path), into)
}

// readFile returns nil for what is missing or no regular file. A password manager
// may serve a .env file through a named pipe, whose reader would wait for ever.
func readFile(path string) []byte { return fileio.ReadStart(path, math.MaxInt64) }

// editObject changes a JSON object. A file that is none only loses its credentials.
func editObject(content []byte, edit func(object)) []byte {
	var o object
	if parseJSON(content, &o) != nil || o == nil {
		return scrubbed(content)
	}
	edit(o)
	return encode(o)
}

func encode(value any) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Only what was read as JSON, and plain values, come here.
	return text.Bytes()
}

// scrubbed keeps references to the user's variables, which are withheld or granted by themselves.
func scrubbed(content []byte) []byte { return secret.Scrub(content, os.Environ()...) }

func (o object) scrub(key string) {
	if o[key] = scrubbed(o[key]); !json.Valid(o[key]) {
		delete(o, key)
	}
}

// set puts a value at a path of keys, and makes the objects on the way.
func (o object) set(value any, keys ...string) {
	if len(keys) > 1 {
		inner := object{}
		var was object
		_ = json.Unmarshal(o[keys[0]], &was) // Anything but an object is replaced.
		maps.Copy(inner, was)
		inner.set(value, keys[1:]...)
		value = inner
	}
	o[keys[0]] = encode(value)
}

var (
	pathInText = lazy.Regexp(`(?:~|\$HOME"?|\$\{HOME\}"?)?/[^\s"'\\;|&)}]+`)
	imported   = lazy.Regexp(`(?m)(?:^|\s)@(\S+\.md)\b`)
)

// namedFiles lists the files in the home folder that a setting's text names.
func namedFiles(text string) []string {
	var files []string
	for _, path := range pathInText().FindAllString(text, -1) {
		if start, rest, _ := strings.Cut(path, "/"); start != "" {
			path = inHome(rest)
		}
		if fspath.IsRegular(path) && strings.HasPrefix(path, inHome("")+"/") {
			files = append(files, path)
		}
	}
	return files
}

// useHooks adds the scripts that the text of the user's hooks names.
func (n *Needs) useHooks(text string) {
	scripts := namedScripts(text)
	n.Settings, n.hookScripts = append(n.Settings, scripts...), append(n.hookScripts, scripts...)
}

// namedScripts is namedFiles less the logs and data that a hook's command names too.
func namedScripts(text string) []string {
	return slices.DeleteFunc(namedFiles(text), func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || info.Mode()&0o100 == 0 && !matches([]string{"*.sh", "*.py", "*.js", "*.mjs", "*.cjs", "*.ts", "*.rb"}, filepath.Base(path))
	})
}

// instructions lists a file of instructions, and the Markdown files that it imports with "@".
func instructions(path string) []string {
	files := []string{path}
	for i := 0; i < len(files); i++ {
		for _, m := range imported().FindAllStringSubmatch(string(readFile(files[i])), -1) {
			if next := fspath.Expand(filepath.Dir(files[i]), filepath.Clean(m[1])); !slices.Contains(files, next) {
				files = append(files, next)
			}
		}
	}
	return files
}
