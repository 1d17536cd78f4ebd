package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"taskwarden/taskw"
)

func read(t *testing.T, file, text string) Listing {
	t.Helper()
	list, err := readListing(file, text)
	equal(t, err, nil)
	return list
}

// graph gives each task as its last word, its priority, and the last words of what it waits for.
func graph(t *testing.T, list Listing) string {
	t.Helper()
	tasks, words := built(t, list.Drafts, shop()), map[string]string{"after": "queued"}
	for _, task := range tasks {
		title := strings.Fields(remark().ReplaceAllString(task.Description, ""))
		words[task.UUID] = title[len(title)-1]
	}
	var lines []string
	for _, task := range tasks {
		line := strings.TrimSuffix(words[task.UUID]+":"+task.Priority, ":")
		for _, uuid := range task.Depends {
			line += "<" + words[uuid]
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, " ")
}

var phases = "# Tasks\n\n**Prerequisites**: plan.md\n\n" + strings.Repeat("Much prose. ", 99) + `

## Phase 1: Setup
- [x] T001 Make folders
- [ ] T002 Add tools
## Phase 2: Redeeming (Priority: P1)
### Tests
- [ ] T003 [P] [US1] Test vouchers
- [ ] T004 [P] [US1] Test baskets
### Code
- [ ] T005 [P] Model voucher
- [ ] T006 Write discount (depends on T003-T004)
## Phase 3: Empty
## Phase 4: Polish
- [ ] T007 [P] Write docs
- [ ] T008 [P] Tune speed
## Dependencies
- T008 blocks T007
- Polish depends on all stories
## Success criteria
- [ ] It sells
`

const taskHeadings = `# Coupons
## Overview
Codes lower the total.
## Steps
### Task 1: Pick currency
- [x] ask
### Task 2: Add table
**Files:**
- Create: db.sql
- [x] write it
- [ ] test it
#### Acceptance criteria
- codes are unique
### Task 3: Add endpoint
Serve them.
### Task 4: Write docs ✅
`

const stories = `{"description": "Coupons", "userStories": [
 {"id": "US-1", "title": "Pick currency", "priority": 1, "passes": true},
 {"id": "US-2", "title": "Add endpoint", "priority": 10, "acceptanceCriteria": ["410"]},
 {"id": "US-3", "title": "Add table", "priority": "2", "notes": null}]}`

const beads = `{"id": "s-1", "title": "Pick currency", "status": "closed", "priority": 2}
{"id": "s-2", "title": "Whole epic", "priority": 4, "issue_type": "epic", "dependencies": [{"depends_on_id": "s-4", "type": "blocks"}]}
{"id": "s-3", "title": "Add endpoint", "priority": 2, "dependencies": [{"depends_on_id": "s-2", "type": "parent-child"}, {"depends_on_id": "s-1", "type": "blocks"}]}

{"id": "s-4", "title": "Add table", "priority": 0, "labels": ["area:db"], "dependencies": [{"depends_on_id": "s-5", "type": "related"}]}
{"id": "s-5", "title": "Later", "status": "deferred", "priority": 1}
{"id": "s-6", "title": "After that", "priority": 1, "dependencies": [{"depends_on_id": "s-5", "type": "blocks"}]}
{"id": "s-7", "title": "Elsewhere", "priority": 1, "dependencies": [{"depends_on_id": "other-1", "type": "blocks"}]}
`

func TestPlansKeepTheirOrderPriorityAndDoneMarks(t *testing.T) {
	for name, c := range map[string]struct{ text, want, warning string }{
		"phases": {phases, "tools vouchers:H<tools baskets:H<tools voucher:H<vouchers<baskets discount:H<vouchers<baskets<voucher docs<speed<discount speed<discount",
			"line 25: left out, as criteria of the whole plan are no tasks; line 23: a dependency is kept only as text"},
		"task headings":        {taskHeadings, "table endpoint<table", ""},
		"phases of bullets":    {"# Phase 1\n- [ ] a\n- [ ] b\n# Phase 2\n- [ ] c\n  - [ ] d\n", "a b c<a<b<d d<a<b", ""},
		"tasks in phases":      {"# Phase 1\n## Task 1: a\n## Task 2: b\n# Phase 2\n## Task 3: c\n", "a b<a c<b", ""},
		"dotted numbers":       {"## 1. One\n- [ ] 1.1 a\n- [ ] 1.2 b\n## 2. Two\n- [ ] 2.1 c\n", "a b<a c<b", ""},
		"priority headings":    {"## 🔴 High Priority\n### Cart\n- [ ] a\n## Priority 2\n- [ ] b\n## Low\n- [ ] c\n## Low memory\n- [ ] d\n", "a:H b:M c:L d", ""},
		"names, not places":    {"# Issue 412\n- [ ] S3 buckets\n- [ ] a\n# Issue 530\n- [ ] b\n", "buckets a b", ""},
		"against the order":    {"1. [ ] a (depends on 3)\n2. [ ] b\n3. [ ] c\n", "a<c b<a c", ""},
		"of a whole section":   {"# Stage 1\n- [ ] a\n# Mail\nDepends on: Stage 1\n- [ ] b\n", "a b<a", ""},
		"an odd box":           {"- [~] a\n- [ ] b\n", "b", "line 1: left out"},
		"only prose":           {"- [ ] Price depends on weight\n- [ ] Retry after 2 seconds\n- [ ] b\n  - Requires: Go 1.26\n", "weight seconds b", "lines 1, 4: a dependency"},
		"after the last phase": {"# Phase 1\n- [ ] a\n# Phase 2\n- [ ] b\n# Final Phase: Polish\n- [ ] c\n", "a b<a c<b", ""},
		"after the last task":  {"## Steps\n### Task 1: a\n### Task 2: b\n## Afterwards\n- [ ] c\n", "a b<a c<b", ""},
		"lettered phases":      {"# Phase A\n- [ ] a\n# Phase B: More\n- [ ] b\n# Plan C\n# Phase N\n- [ ] c\n", "a b<a c<b", ""},
		"Roman phases":         {"# Stage IV\n- [ ] a\n# Stage V\n- [ ] b\n", "a b<a", ""},
		"captions":             {"**High Priority**\n- [ ] a\n\nLow priority:\n- [ ] b\n**Notes**\n- [ ] c\n", "a:H b:L c:L", ""},
		"phases in bold":       {"**Phase 1: Start**\n- [ ] a\n\n**Phase 2:**\n- [ ] b\n", "a b<a", ""},
		"marked priorities":    {"## Low\n- [ ] [P0] a\n- [ ] priority:M b\n- [ ] (1) high c\n", "a:H b:M c:L", ""},
		"past an odd box":      {"1. [ ] a\n2. [~] b\n3. [ ] c\n", "a c<a", "line 2: left out"},
		"before and once":      {"- [ ] A-1 a\n- [ ] A-2 b (before A-1)\n- [ ] A-3 once A-4 is done c\n- [ ] A-4 d\n  - Required by: A-2\n\nA-3 must land before A-1.\n", "a<c<b b<d c<d d", ""},
		"arrows":               {"- [ ] A-1 a\n- [ ] A-2 b\n- [ ] A-3 Rename x -> c\n\nA-3 → A-2 -> A-1\n\ncart -> till\n", "a<b b<c c", ""},
		"moved one ahead":      {"1. [ ] a\n2. [ ] b (depends on 3)\n3. [ ] c\n", "a b<c<a c<a", ""},
		"several phrases":      {"- [ ] A-1 a\n- [ ] A-2 b\n- [ ] A-3 Requires A-1. Blocks A-2. c\n", "a b<c c<a", ""},
		"unknown words":        {"- [ ] A-1 a\n- [ ] A-2 given A-1 b\n- [ ] A-3 c (after A-1)\n  - Use A-1's table and UTF-8\n", "a b c<a", "line 2: another item is named"},
		"a list of pairs":      {"- [ ] A-1 a\n- [ ] A-2 b\n# Dependencies\n- A-1: A-2\n# Notes\nA-1, A-2\n", "a b", "line 4: another item is named"},
		"a table":              {"- [ ] A-1 a\n- [ ] A-2 b\n\n| Task | Size | Depends on |\n|:--|---|:-:|\n| A-1 | 2 | A-2 |\n| A-2 | 1 | - |\n", "a<b b", ""},
		"headings with ids":    {"## US-1: One\nDepends on: US-2\n- [ ] a\n## US-2: Two\n- [ ] b\n## US-3: Three\n- [ ] c\n", "a<b b c", ""},
		"hyphenated tasks":     {"## TASK-01: a\n**Status:** Done\n- [ ] x\n## TASK-02: b\n**Depends on:** TASK-03\n## TASK-03: c\nStatus: not done\n", "b<c c", ""},
		"inserted tasks":       {"## Task 1: a\n## Task 1b: b\n- [ ] x\n## Task 2: c\n", "a b<a c<b", ""},
		"parts not indented":   {"- [ ] 1. a\n- [ ] 1.1 b\n- [ ] 1.2 c\n- [ ] 2. d\n", "a<b<c b c<b d<a", ""},
		"not to be done":       {"- [ ] a\n- [ ] ~~b~~\n## Out of scope\n- [ ] c\n", "a", "line 4: left out, as the heading"},
		"leading priorities":   {"- [ ] **P0**: a\n- [ ] b\n## Critical bugs\n- [ ] c\n", "a:H b c:H", ""},
		"a bare list":          {`[{"description": "a", "passes": true}, {"description": "b", "passes": false}, {"description": "c"}]`, "b c<b", ""},
		"features":             {`{"id": "p", "title": "All", "features": [{"id": "F1", "title": "a", "passes": false, "notes": ["Depends on F2."]}, {"id": "F2", "title": "b"}, {"id": "F3", "title": "c", "status": "cancelled"}]}`, "a<b b", "left out: F3 (cancelled)"},
		"blocked from outside": {`{"id": "s-1", "title": "a", "status": "blocked", "dependencies": [{"depends_on_id": "s-2", "type": "related"}]}`, "", "left out: s-1 (blocked)"},
		"other stories": {`{"user_stories": [{"id": 1, "title": "a", "status": "Done"}, {"id": 2, "title": "b", "requires": 3, "deps": null}, {"id": 3, "title": "c", "blocks": [4, 9]}, {"id": 4, "title": "d"}]}`,
			"b<c c d<c", `3 blocks "9", which the file lacks`},
		"a bead from a spreadsheet": {`{"id": "s-1", "title": "a", "status": " open ", "priority": 1.0}`, "a:H", ""},
		"a deferred bead":           {`{"id": "s-1", "title": "a", "defer_until": "2999-01-01T00:00:00Z"}` + "\n" + `{"id": "s-2", "title": "b", "defer_until": "2001-01-01T00:00:00Z"}`, "b", "left out: s-1 (deferred until"},
		"stories":                   {stories, "table endpoint<table", ""},
		"stories with links":        {strings.Replace(stories, `"notes": null`, `"dependsOn": ["us-1", "US-2"]`, 1), "table:M<endpoint endpoint:L", ""},
		"beads": {beads, "table:H endpoint:M<table epic:L<table<endpoint",
			"left out: s-5 (deferred), s-7 (waits for other-1, which the file lacks), s-6 (waits for s-5)"},
	} {
		t.Run(name, func(t *testing.T) {
			list := read(t, "f", c.text)
			equal(t, graph(t, list), c.want)
			if got := strings.Join(list.Warnings, "; "); list.Spec || !strings.HasPrefix(got, c.warning) || c.warning == "" && got != "" {
				t.Errorf("a spec is %t, and the warnings are %q", list.Spec, got)
			}
		})
	}
}

func TestTheWaysToWriteADependency(t *testing.T) {
	const start = "- [ ] Add the table\n  - id: store\n- [ ] Add the endpoint"
	for _, way := range []string{
		"\n  - Depends on: store", "\n  - **Depends on:** `store`", "\n  - **Blocked by**: #1", "\n  depends-on: STORE", "\n  - depends_on: [store]",
		"\n  - Requires: Add the table", "\n  - Dependencies: store (for the codes)", "\n  - Depends on:\n    - store\n  - Mind refunds", " (depends on store)", " (after: store)",
		"\n  - Depends on \"Add the table\".", "\n  - Depends on store", "\n  - Depends on： store", "\n  - Mind it, depends:store",
		" (blocked on store)", " (waiting on store)", "\n  - Pre-requisite: store", "\n  - See @depends(store)", "\n  - Size: 2 | dep:store | soon", "\n  - Builds on store",
	} {
		list := read(t, "f", start+way+"\n")
		if got := graph(t, list); got != "table endpoint<table" || list.Warnings != nil {
			t.Errorf("%q gives %s, %q", way, got, list.Warnings)
		}
	}
	equal(t, graph(t, read(t, "f", start+"\n  - Blocks: store\n  - Depends on: none\n  - depends: after\n")), "table<endpoint endpoint<queued")
	for _, way := range []string{"\n  - Depends on: store, stoer", " (depends on T009)"} {
		if _, problems := buildTasks(read(t, "f", start+way).Drafts, shop()); len(problems) != 1 || !strings.HasPrefix(problems[0], "line 3 depends on") {
			t.Errorf("%q: %q", way, problems)
		}
	}
}

func TestATaskHeadingKeepsItsStepsAndThePlansIntro(t *testing.T) {
	list := read(t, "plan.md", taskHeadings)
	equal(t, list.Ticked, 2)
	equal(t, list.Drafts[0].Details, "**Files:**\n- Create: db.sql\n- [x] write it\n- [ ] test it\n\nFrom plan.md, under Steps: Codes lower the total.")
	equal(t, list.Drafts[0].Criteria, []string{"codes are unique"})
}

func TestEveryFormatCanBeImportedTwice(t *testing.T) {
	imported := func(text string) World {
		world := shop()
		for i, task := range built(t, read(t, "f", text).Drafts, world) {
			task.Status = []taskw.Status{taskw.Completed, taskw.Pending}[min(i, 1)]
			world.Tasks = append(world.Tasks, taskw.Change{UUID: task.UUID, Create: &task}.ApplyTo(taskw.Task{}))
		}
		return world
	}
	for _, text := range []string{phases, taskHeadings, stories, beads} {
		list := read(t, "f", text)
		rest, done := list.WithoutQueued("f", imported(text))
		equal(t, fmt.Sprint(rest.Drafts, done, slices.Equal(rest.Warnings, list.Warnings)), "[] 1 true")
	}
	rest, _ := read(t, "f", strings.Replace(beads, "Add endpoint", "Reworded", 1)).WithoutQueued("f", imported(beads))
	equal(t, len(rest.Drafts), 0)
	rest, _ = read(t, "f", "1. [ ] a\n2. [ ] new\n3. [ ] b\n").WithoutQueued("f", imported("1. [ ] a\n2. [ ] b\n"))
	equal(t, rest.Warnings, []string{"in the queue already, and left without a dependency that the file now has: new2"})
}

func TestBrokenJSONIsNamedAndNotGivenToAnAgent(t *testing.T) {
	for text, want := range map[string]string{
		stories[:90]: "line 2: the JSON is cut short", strings.Replace(stories, "true", `"yes"`, 1): `"passes" of the story "US-1" is "yes"`,
		beads + "<<<<<<< HEAD\n": "line 9: invalid character", "// Coupons\n" + stories: "line 1: invalid character",
	} {
		if _, err := readListing("f.json", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for _, spec := range []string{`{"openapi": "3.1"}`, "{\"id\": 1,\n\"title\": \"Shop\"}", `["a"]`} {
		equal(t, read(t, "api.json", spec).Spec, true)
	}
}

func TestAStoryKeepsTheFieldsOfOtherTools(t *testing.T) {
	d := read(t, "f", `{"stories": [{"id": 1, "title": "a", "acceptance_criteria": "it works", "steps": ["b", "c"], "files": []}]}`).Drafts[0]
	equal(t, d.Criteria, []string{"it works"})
	equal(t, d.Details, "steps: b\nc\n\nFrom f, under 1")
}

func TestAStorysPriorityMayBeNoNumber(t *testing.T) {
	list := read(t, "f", `{"userStories": [{"id": "a", "title": "a", "priority": "NaN", "dependsOn": ["b"]}, {"id": "b", "title": "b", "priority": 1}]}`)
	equal(t, graph(t, list), "b:H a:L<b")
}

func TestALabelCannotKeepATaskFromRunning(t *testing.T) {
	equal(t, read(t, "f", `{"id": "s-1", "title": "a", "labels": ["reference", "cart"]}`).Drafts[0].Tags, []string{"cart"})
}
