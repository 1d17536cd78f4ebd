package manifest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"taskwarden/taskw"
)

const (
	api     = "S7-coupon-api"
	field   = "S8-coupon-field"
	tax     = "S9-tax-rates"
	receipt = "S10-receipt-mail"
)

var noon = time.Date(2026, 4, 1, 12, 0, 0, 0, time.UTC)

// project is a scratch folder with a manifest.
type project struct {
	testing.TB
	*Queue
}

func testdata(tb testing.TB, name string) string {
	content, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		tb.Fatal(err)
	}
	return string(content)
}

func sample(tb testing.TB) string { return testdata(tb, "manifest.json") }

// newProject starts from this manifest, or from a new one.
func newProject(tb testing.TB, content string) project {
	top := tb.TempDir()
	p := project{TB: tb}
	p.must(Init(top))
	p.must(os.Mkdir(top+"/.git", 0o755))
	p.Queue = open(tb, top, "")
	if content != "" {
		p.put("manifest.json", content)
	}
	p.put(api+".md", testdata(tb, api+".md"))
	return p
}

func open(tb testing.TB, top, owner string) *Queue {
	q, err := Open(top, Options{Project: "shop", GitDir: top + "/.git", Owner: owner})
	if err != nil {
		tb.Fatal(err)
	}
	return q
}

func (p project) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p project) beside(name string) string { return filepath.Join(filepath.Dir(p.path), name) }

func (p project) put(name, content string) {
	p.Helper()
	p.must(os.WriteFile(p.beside(name), []byte(content), 0o644))
}

func (p project) content() string {
	content, err := os.ReadFile(p.path)
	p.must(err)
	return string(content)
}

// userEdits replaces a text in the live file, as a person would.
func (p project) userEdits(old, new string) {
	p.Helper()
	p.put("manifest.json", swap(p, p.content(), old, new))
}

func swap(tb testing.TB, text, old, new string) string {
	tb.Helper()
	if !strings.Contains(text, old) {
		tb.Fatalf("no %q in:\n%s", old, text)
	}
	return strings.Replace(text, old, new, 1)
}

func (p project) apply(changes ...taskw.Change) {
	p.Helper()
	p.must(p.Apply(p.Context(), changes...))
}

func (p project) read() taskw.Snapshot {
	p.Helper()
	snapshot, err := p.Read(p.Context())
	p.must(err)
	return snapshot
}

func (p project) task(id string) taskw.Task {
	p.Helper()
	task, err := taskw.Find(p.read().Tasks, id)
	p.must(err)
	return task
}

func (p project) wantError(err error, part string) {
	p.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		p.Errorf("got error %v, want one that says %q", err, part)
	}
}

func own(text string) []string { return []string{taskw.OwnPrefix + text} }
