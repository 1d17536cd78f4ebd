package debt

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/internal/project/config"
	"taskwarden/taskw/jsonedit"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/atomicfile"
	"taskwarden/taskw/textfile"
)

const maxManifest = 32 << 20

// The statuses that we set. An item with any other has been set aside by a person.
const (
	open     = "open"
	resolved = "resolved"
)

// Item is an entry of the manifest.
type Item struct {
	api.DebtItem
	// stored is the entry as the file has it, and "" for a new one. read is what that said.
	stored jsonedit.Value
	read   api.DebtItem
}

// placeOf reads like "cart/total.go:12".
func placeOf(it api.DebtItem) string {
	if it.Line > 0 && it.File != "" {
		return fmt.Sprint(it.File, ":", it.Line)
	}
	return it.File
}

// outstanding also takes the words that people and other programs use for work not done yet.
func (it *Item) outstanding() bool {
	return slices.Contains([]string{"", open, "pending", "in_progress", "in-progress"}, it.Status)
}

func itemOf(entry jsonedit.List) api.DebtItem {
	text := func(key string) string { return textOf(entry.Get(key)) }
	it := api.DebtItem{
		ID: strings.TrimSpace(text("id")), Category: word(text("category")), Severity: word(text("severity")), Title: text("title"),
		Description: text("description"), File: text("file"), Line: numberOf(entry.Get("line")), CodeSnippet: text("codeSnippet"),
		SuggestedFix: text("suggestedFix"), Effort: word(text("effort")), AddedAt: text("addedAt"), Status: word(text("status")),
		ResolvedAt: text("resolvedAt"), LinkedTask: text("linkedTask"), Source: text("source"),
	}
	if it.File = strings.TrimSpace(it.File); it.File != "" {
		it.File = path.Clean(it.File)
	}
	if json.Unmarshal([]byte(entry.Get("tags")), &it.Tags) != nil || it.Tags == nil {
		it.Tags = []string{}
	}
	return it
}

// toStore rewrites only the members that a sweep has changed.
func (it *Item) toStore() jsonedit.Value {
	if it.stored != "" && reflect.DeepEqual(it.DebtItem, it.read) {
		return it.stored
	}
	entry, before := objectOf(it.stored), objectOf(toJSON(it.read))
	for _, member := range objectOf(toJSON(it.DebtItem)).Items {
		switch key, value := member.Key, member.Value; {
		case it.stored != "" && value == before.Get(key):
		case value == `""` && (key == "resolvedAt" || key == "linkedTask"), value == "0":
			entry.Set(key, jsonedit.Null)
		default:
			entry.Set(key, value)
		}
	}
	return entry.Value()
}

// Manifest is the debt manifest of a checkout.
type Manifest struct {
	Items []*Item
	// root has every member of the file, in its order. It is empty if there is no file yet.
	root jsonedit.List
}

// loadManifest reads the manifest under top. A missing one is empty.
func loadManifest(top string) (*Manifest, error) {
	m, err := read(top)
	if errors.Is(err, fs.ErrNotExist) {
		return &Manifest{}, nil
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w; mend it, or remove it to start afresh", api.DebtManifestPath, err)
	}
	return m, nil
}

func read(top string) (*Manifest, error) {
	root, err := os.OpenRoot(top)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	switch info, err := root.Stat(api.DebtManifestPath); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not an ordinary file")
	case info.Size() > maxManifest:
		return nil, fmt.Errorf("it is over %d MiB", maxManifest>>20)
	}
	content, err := root.ReadFile(api.DebtManifestPath)
	if err != nil {
		return nil, err
	}
	return parse(content)
}

func parse(content []byte) (*Manifest, error) {
	text, err := textfile.Exact(content)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(text) == "" {
		return &Manifest{}, nil
	}
	var document json.RawMessage
	if broken, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), &document)); ok {
		return nil, fmt.Errorf("line %d: %w", 1+strings.Count(text[:max(broken.Offset-1, 0)], "\n"), broken)
	}
	root, ok := jsonedit.Value(document).Object()
	if !ok {
		return nil, errors.New("it is not a JSON object")
	}
	entries, ok := root.Get("items").Array()
	if !ok && root.Get("items") != jsonedit.Null {
		return nil, errors.New(`it has no list of "items"`)
	}
	m, ids := &Manifest{root: root}, map[string]int{}
	for i, entry := range entries.Items {
		members, ok := entry.Value.Object()
		if !ok {
			return nil, fmt.Errorf("item %d is not a JSON object", i+1)
		}
		given := itemOf(members)
		it := &Item{given, entry.Value, given}
		if it.ID == "" {
			return nil, fmt.Errorf(`item %d has no "id"`, i+1)
		}
		if first := ids[it.ID]; first > 0 {
			return nil, fmt.Errorf("items %d and %d both have the id %.40q", first, i+1, it.ID)
		}
		ids[it.ID], m.Items = i+1, append(m.Items, it)
	}
	return m, nil
}

// LastSweep is the time of the last sweep as the file gives it, or "".
func (m *Manifest) LastSweep() string { return textOf(m.root.Get("lastSweep")) }

// Open lists the outstanding items, worst first.
func (m *Manifest) Open() []*Item {
	items := slices.DeleteFunc(slices.Clone(m.Items), func(it *Item) bool { return !it.outstanding() })
	slices.SortStableFunc(items, func(a, b *Item) int { return rank(a.Severity) - rank(b.Severity) })
	return items
}

// Resolved counts the items that have been fixed.
func (m *Manifest) Resolved() (n int) {
	for _, it := range m.Items {
		if it.Status == resolved {
			n++
		}
	}
	return n
}

// Warnings name the open items that no level for fixes can reach, for a word that the format does not have.
func (m *Manifest) Warnings() (warnings []string) {
	for _, it := range m.Open() {
		if err := cmp.Or(config.CheckWord("severity", it.Severity, config.DebtSeverities), config.CheckWord("effort", it.Effort, config.DebtEfforts)); err != nil {
			warnings = append(warnings, fmt.Sprintf("%s: %s: %v", api.DebtManifestPath, it.ID, err))
		}
	}
	return warnings
}

func stamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }

func (m *Manifest) encode(r *Result) []byte {
	if m.root.Items == nil {
		m.root = objectOf(`{"version": "1.0"}`)
	}
	m.root.Set("lastSweep", toJSON(stamp(r.At)))
	m.root.Set("lastUpdate", toJSON(stamp(r.At)))
	loop := objectOf(m.root.Get("devLoop"))
	total := numberOf(loop.Get("totalCycles")) + r.Cycles
	loop.Set("cyclesSinceLastSweep", "0")
	loop.Set("totalCycles", toJSON(total))
	loop.Set("lastSweepCycle", toJSON(total))
	loop.Set("autoFixLevel", toJSON(cmp.Or(r.Level, config.NoDebtFix)))
	m.root.Set("devLoop", loop.Value())

	summary, outstanding := objectOf(m.root.Get("summary")), m.Open()
	summary.Set("total", toJSON(len(m.Items)))
	summary.Set("bySeverity", tally(summary.Get("bySeverity"), config.DebtSeverities, outstanding, func(it *Item) string { return it.Severity }))
	summary.Set("byCategory", tally(summary.Get("byCategory"), config.DebtCategories[:5], outstanding, func(it *Item) string { return it.Category }))
	summary.Set("resolved", toJSON(m.Resolved()))
	summary.Set("outstanding", toJSON(len(outstanding)))
	m.root.Set("summary", summary.Value())

	entries := jsonedit.Array()
	for _, it := range m.Items {
		entries.Append("", it.toStore())
	}
	m.root.Set("items", entries.Value())
	var out bytes.Buffer
	_ = json.Indent(&out, []byte(m.root.Value()), "", "  ")
	return append(out.Bytes(), '\n')
}

// tally counts items under the keys that the file has, those that always appear, and any others.
func tally(stored jsonedit.Value, always []string, items []*Item, key func(*Item) string) jsonedit.Value {
	counts, table := map[string]int{}, objectOf(stored)
	for _, it := range items {
		counts[cmp.Or(key(it), "other")]++
	}
	for i, member := range table.Items {
		table.Items[i].Value = toJSON(counts[word(member.Key)])
	}
	for _, name := range slices.Concat(always, slices.Sorted(maps.Keys(counts))) {
		table.Set(name, toJSON(counts[name]))
	}
	return table.Value()
}

// Save writes the manifest and the report of a sweep, each atomically.
func (m *Manifest) Save(top string, r *Result) error {
	root, err := os.OpenRoot(top)
	if err != nil {
		return err
	}
	defer root.Close()
	// Through a Root, a symlink cannot lead out of the checkout.
	if err := root.MkdirAll(path.Dir(api.DebtManifestPath), 0o755); err != nil {
		return err
	}
	if err := rewrite(root, api.DebtReportPath, []byte(m.report(r))); err != nil {
		return err
	}
	return rewrite(root, api.DebtManifestPath, m.encode(r))
}

// rewrite keeps a file's mode, as a list of security holes may be private, and a link to it within root.
func rewrite(root *os.Root, name string, content []byte) error {
	file, mode := filepath.Join(root.Name(), name), fs.FileMode(0o644)
	if info, err := root.Stat(name); err == nil {
		if file, err = filepath.EvalSymlinks(file); err != nil {
			return err
		}
		mode = info.Mode().Perm()
	}
	return atomicfile.Write(file, content, mode)
}
