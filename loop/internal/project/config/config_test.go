package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

// load reads these files, where "user" names the user's own and "tracked" marks the local one as tracked.
func load(tb testing.TB, files map[string]string) (*Config, error) {
	top := tb.TempDir()
	tb.Setenv("TASKWARDEN_CONFIG", filepath.Join(top, "user"))
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(top, name), []byte(content), 0o644); err != nil {
			tb.Fatal(err)
		}
	}
	_, tracked := files["tracked"]
	return Load(top, func(string) bool { return tracked })
}

func mustLoad(tb testing.TB, files map[string]string) *Config {
	tb.Helper()
	c, err := load(tb, files)
	if err != nil {
		tb.Fatal(err)
	}
	return c
}

func TestLaterFilesWinKeyByKey(t *testing.T) {
	c := mustLoad(t, map[string]string{
		"user":     "attempts = 9\nchecks = [{run = 'a', unconfined = true, paths = ['x']}, 'b']\n[agent]\nuse = 'codex'\ntimeout = '1h'",
		SharedFile: "attempts = 2\n[agent]\nmodel = 'm'",
		LocalFile:  "[[checks]]\nrun = 'c'\n[review]\nself = false",
	})
	if got := fmt.Sprint(c.Attempts, c.Checks, c.Agent.Use, c.Agent.Model, c.Agent.Timeout, c.Review.Self, c.Review.Min); got != "2 [{c [] false}]codexm1h0m0s false 2" {
		t.Fatal(got)
	}
}

func TestHoweverItWasSaved(t *testing.T) {
	const clean = "queue = \"manifest\"\nnotes = \"\"\"\none\ntwo\"\"\"\nchecks = [\"make\"]\n[agent]\nuse = \"codex\"\ntimeout = \"5m\"\n"
	want := mustLoad(t, map[string]string{SharedFile: clean})
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, content := range map[string]string{
		"BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": utf16, "blank lines": "\n\n" + clean + "\n \n",
		"letter case": strings.NewReplacer("queue", "Queue", "manifest", "Manifest", "[agent]", "[Agent]", "codex", "Codex", "5m", "5M").Replace(clean),
	} {
		if got := mustLoad(t, map[string]string{SharedFile: content}); !reflect.DeepEqual(got, want) || got.Agent.Timeout.Duration != 5*time.Minute {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestBadSettingsNameTheirLine(t *testing.T) {
	for content, want := range map[string]string{
		"\nchecs = []":                           `:2: unknown key "checs"`,
		"checks = [{run = 'a', path = 'b'}]":     `:1: unknown key`,
		"[agent]\nchecks = []":                   `:2: unknown key "agent.checks"; move checks above`,
		"agent = 'claude'":                       `:1: this key takes a [table]`,
		"[agent]\nuse = claude":                  `:2: no value starts here; put text in straight quotes`,
		"notes = “curly”":                        `:1: no value starts here`,
		"notes = 'caf\xe9'":                      `: line 1 is not UTF-8`,
		"checks = 'make'":                        `:1: this key takes a list`,
		"checks = ['']":                          `:1: checks has an entry without a command`,
		"attempts = '3'":                         `:1: this key takes a number`,
		"\n\nattempts = 0":                       `:3: attempts is 0`,
		"[agent]\ntimeout = 'soon'":              `:2: "soon" is not a length of time`,
		"[agent]\ntimeout = 45":                  `:2: `,
		"[agent]\nuse = 'cluade'":                `:2: agent.use is "cluade"; use one of: claude`,
		"[agent]\nfallback = ['nobody']":         `:2: agent.fallback is "nobody"`,
		"[review]\nmin = 6":                      `:2: review.min is 6, above review.max`,
		"[workspace]\ncopy = ['../secret']":      `:2: workspace.copy names`,
		"notes = '" + strings.Repeat("x", 2<<20): "over 1 MiB",
	} {
		if _, err := load(t, map[string]string{SharedFile: content}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: %.300v", content, err)
		}
	}
}

func TestReviewersInheritOnlyFromTheSameAgent(t *testing.T) {
	c := mustLoad(t, map[string]string{LocalFile: "[agent]\nuse = 'claude'\nmodel = 'big'\nargs = ['-x']\n[review]\nagents = ['Codex', {model = 'small'}, 'claude']"})
	var got []string
	for round := range 4 {
		first := c.Reviewer(round).Agents[0]
		got = append(got, fmt.Sprint(first.Use, "/", first.Model, first.Args))
	}
	if fmt.Sprint(got) != "[codex/[] claude/small[-x] claude/big[-x] codex/[]]" {
		t.Fatal(got)
	}
}

func TestChecksAreDetectedUnlessSet(t *testing.T) {
	if c := mustLoad(t, map[string]string{"Cargo.toml": ""}); !c.Detected || fmt.Sprint(c.CheckCommands()) != "[cargo test]" {
		t.Errorf("got %v", c.Checks)
	}
	if c := mustLoad(t, map[string]string{"go.mod": "", SharedFile: "checks = []"}); c.Checks == nil || len(c.Checks) > 0 {
		t.Errorf("an empty list became %#v", c.Checks)
	}
}

func TestEveryKeyIsInTheManual(t *testing.T) {
	pages := map[string]string{"sandbox": "security", "evidence": "evidence", "habits": "habits", "pipeline": "planning", "debt": "debt", "forge": "forge", "workers": "workers"}
	var walk func(table reflect.Type, page string)
	walk = func(table reflect.Type, page string) {
		manual, err := os.ReadFile("../../../../docs/" + page + ".md")
		if err != nil {
			t.Fatal(err)
		}
		for field := range table.Fields() {
			key, inner := field.Tag.Get("toml"), field.Type
			if key != "" && key != "-" && !regexp.MustCompile("[`.[]"+key+"[]`]|\\b"+key+" += ").Match(manual) {
				t.Errorf("docs/%s.md lacks %s of %s", page, key, table)
			}
			if inner.Kind() == reflect.Slice {
				inner = inner.Elem()
			}
			if inner.Kind() == reflect.Struct {
				walk(inner, cmp.Or(pages[key], page))
			}
		}
	}
	walk(reflect.TypeFor[Config](), "config")
}
