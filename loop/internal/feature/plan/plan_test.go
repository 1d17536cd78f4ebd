package plan

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"taskwarden/taskw"
	"taskwarden/taskw/textfile"
)

func shop() World {
	n := 0
	return World{
		Project: "shop", Priorities: []string{"H", "M", "L", ""}, Files: []string{"README.md", "lib/cart.sh"},
		NewID: func(string) string { n++; return fmt.Sprint("new", n) },
		Tasks: []taskw.Task{
			{UUID: "big", Number: 7, Description: "Big", Project: "shop.web", Status: taskw.Pending, Priority: "H", Tags: []string{"agent", "gate", "db"}},
			{UUID: "after", Status: taskw.Pending, Project: "shop", Description: "Show coupons", Depends: []string{"big"}, Files: []string{"later.go"}},
			{UUID: "gone", Status: taskw.Deleted},
		},
	}
}

func outline(tasks []taskw.Task) (lines []string) {
	for _, t := range tasks {
		lines = append(lines, fmt.Sprint(t.UUID, " ", t.Description, " ", t.Tags, " ", t.Depends))
	}
	return lines
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(diff)
	}
}

func built(t *testing.T, drafts []Draft, world World) []taskw.Task {
	t.Helper()
	tasks, problems := buildTasks(drafts, world)
	equal(t, problems, nil)
	return tasks
}

func sample(t testing.TB) string {
	content, err := os.ReadFile("testdata/checklist.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestAnAgentsPlanIsChecked(t *testing.T) {
	const good = `"description": "D", "criteria": ["c"], "tags": ["x"]`
	for list, want := range map[string]string{
		`{"id": 1, ` + good + `}, {"id": 2, "depends": [1, "after"], "references": ["later.go", "lib/", "README.md#top", "https://example.com"], ` + good + `}`:  "",
		`{"id": "a", "files": ["new/a.go"], ` + good + `}, {"id": "b", "depends": ["A"], ` + good + `}, {"depends": ["b"], "references": ["new"], ` + good + `}`: "",
		`{"files": ["a.go"], ` + good + `}, {"references": ["a.go"], ` + good + `}`:                                                                              `task 2 refers to "a.go"`,
		`{"references": ["li"], ` + good + `}`:                                      `refers to "li"`,
		`{"references": ["../secret"], ` + good + `}`:                               "outside the repository",
		`{"files": ["/etc/passwd"], ` + good + `}`:                                  "outside the repository",
		`{"id": "a", "depends": ["a"], ` + good + `}`:                               `cycle: task "a" → task "a"`,
		`{"id": "a", ` + good + `}, {"id": "a", ` + good + `}`:                      "same id",
		`{"depends": [7], ` + good + `}`:                                            `depends on "7", which is neither`,
		`{"depends": ["gone"], ` + good + `}`:                                       "was deleted",
		`{"priority": "P9", ` + good + `}`:                                          "this queue has H M L",
		`{"dependencies": ["a"], ` + good + `}`:                                     `unknown field "dependencies"`,
		`{"run": "rm -r .", ` + good + `}`:                                          `unknown field "run"`,
		`{"description": "D", "criteria": "c"}`:                                     `"criteria" must not be a JSON string`,
		`{"description": " ", "criteria": ["c"], "tags": ["x"]}`:                    "no description",
		`{"description": "D", "tags": ["x"]}`:                                       "no criteria",
		`{"description": "D", "criteria": ["c"], "tags": ["agent", "+gate"]}`:       "no tag that names its area",
		`{"description": "D", "criteria": ["c"], "tags": ["x", "mend_base"]}`:       "reserved",
		`{"description": "D", "criteria": ["c"], "tags": ["project:other"]}`:        "bad tag",
		`{"details": "` + strings.Repeat("x", taskw.MaxText+1) + `", ` + good + `}`: "over 16 KiB",
		strings.Repeat(`{},`, maxTasks) + `{}`:                                      "at most 500",
	} {
		drafts, _, err := fromBlock([]byte(`{"tasks": [` + list + `]}`))
		got := fmt.Sprint(err)
		if err == nil {
			world := shop()
			world.ByAgent = true
			tasks, problems := buildTasks(drafts, world)
			got = strings.Join(problems, "; ")
			equal(t, tasks == nil, want != "")
		}
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%.200s\n got %q, want %q", list, got, want)
		}
	}
	if _, _, err := fromBlock([]byte(`{"steps": []}`)); err == nil {
		t.Error("a block without tasks passed for an empty plan")
	}
}

func TestPartsInheritTheGateAndCannotWaitForTheirWhole(t *testing.T) {
	world := shop()
	world.Parent, world.ByAgent = &world.Tasks[0], true
	part := built(t, []Draft{{Description: "Part"}}, world)[0]
	equal(t, fmt.Sprint(part.Project, " ", part.Priority, " ", part.Tags), "shop.web H [agent db gate]")
	if _, problems := buildTasks([]Draft{{Description: "Part", Depends: []ID{"after"}}}, world); len(problems) != 1 {
		t.Fatalf("problems: %q", problems)
	}
}

func TestChecklistReadsAlikeHoweverItIsSaved(t *testing.T) {
	text := sample(t)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for name, saved := range map[string]string{
		"clean": text, "utf-16": utf16, "windows": "\ufeff" + strings.ReplaceAll(text, "\n", " \r\n"),
		"typed": strings.NewReplacer("[x]", "[X]", "[ ] ", "[]\u00a0", "   - [", "\t* [", "files:", "Files :").Replace(text),
	} {
		t.Run(name, func(t *testing.T) {
			text, err := textfile.Plain([]byte(saved))
			equal(t, err, nil)
			list := read(t, "todo.md", text)
			equal(t, fmt.Sprint(list.Spec, list.Ticked), "false 2")
			tasks := built(t, list.Drafts, shop())
			equal(t, outline(tasks), []string{
				"new1 Round totals to the cent [agent backend] []",
				"new2 Show coupons [agent cart] [new1 new3]",
				"new3 Add the field [agent cart] [new1]",
				"new4 Drop the legacy prices [agent checklist gate] [new1]",
			})
			equal(t, tasks[0].Spec, "- Mind refunds.\n\nFrom todo.md, under Cart: Prices are in cents.")
			equal(t, fmt.Sprint(tasks[0].Files, tasks[0].Criteria), "[lib/cart.sh tests/cart.sh] [0.005 rounds up]")
			equal(t, strings.Contains(tasks[3].Spec, "not a task"), true)
		})
	}
}

func TestAnItemsOwnCriteriaAreNoTasks(t *testing.T) {
	drafts := read(t, "f", "- [ ] One\n  **Acceptance criteria:**\n  - [ ] It works\n  - It is fast\n- [ ] Two\n").Drafts
	equal(t, len(drafts), 2)
	equal(t, append(drafts[0].Criteria, drafts[0].Description), []string{"It works", "It is fast", "One"})
}

func TestImportingAgainAddsOnlyWhatIsNew(t *testing.T) {
	list, _ := read(t, "f", "1. [ ] Show coupons\n2. [x] Rest\n3. [ ] Tell\n").WithoutQueued("f", shop())
	equal(t, outline(built(t, list.Drafts, shop())), []string{"new1 Tell [agent checklist] [after]"})
}

func TestImportingAgainRedoesNothingOfTheSameFile(t *testing.T) {
	for _, c := range []struct {
		first, again string
		done         int
	}{{"docs/todo.md", "./todo.md", 1}, {"todo.md", "other.md", 0}, {"stdin", "stdin", 0}} {
		const list = "# Cart\nSome: prose.\n- [ ] Add tests\n"
		world := shop()
		task := built(t, read(t, c.first, list).Drafts, world)[0]
		task.Status = taskw.Completed
		world.Tasks = append(world.Tasks, taskw.Change{UUID: task.UUID, Create: &task}.ApplyTo(taskw.Task{}))
		rest, done := read(t, c.again, list+"# Mail\n- [ ] Add tests\n").WithoutQueued(c.again, world)
		fresh := rest.Drafts
		equal(t, []int{len(fresh), done}, []int{2 - c.done, c.done})
		equal(t, fresh[len(fresh)-1].Tags, []string{"mail"})
	}
}

func TestSpecsAreToldFromChecklists(t *testing.T) {
	for text, spec := range map[string]bool{
		"Just words.\n- and a bullet\n":                     true,
		"# API\n## 3. Acceptance criteria:\n- [ ] Works\n":  true,
		"**Definition of Done**\n- [ ] Works\n":             true,
		"Acceptance Criteria\n---\n- [ ] Works\n":           true,
		strings.Repeat("Much prose. ", 80) + "\n- [ ] One":  true,
		"A short word first.\n\n- [ ] One\n":                false,
		"- [ ] Write the acceptance criteria\n- [a](b.md)":  false,
		"- [ ] One\n  Acceptance criteria:\n  - it works\n": false,
	} {
		if got := read(t, "f", text).Spec; got != spec {
			t.Errorf("%q: a spec is %v", text, got)
		}
	}
}

func TestAnUneditedFormGivesTheSamePlan(t *testing.T) {
	drafts := append(read(t, "todo.md", sample(t)).Drafts, Draft{
		ID: "odd", Description: `Say "hi" \ 'there'`, Tags: []string{"x"}, Priority: "m", Depends: []ID{"after"}, Details: "'''\n\"\"\"\n[[task]]\n\tend\\",
	})
	tasks := built(t, drafts, shop())
	form, err := formOf(tasks)
	equal(t, err, nil)
	again, err := fromForm(form)
	equal(t, err, nil)
	equal(t, built(t, again, shop()), tasks)
}

func TestAFormsFaultIsNamedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"[[task]]\ndescriptoin = 'x'": `line 2: unknown key "task.descriptoin"`, "[[task]]\n\ntags = 'x'": "line 3: wrong kind of value",
		"[[task]]\nid = 'x": "line 2", "# nothing": "no [[task]] left", "\xff": "not UTF-8",
	} {
		if _, err := fromForm([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

// FuzzSources checks that whatever becomes a plan is one that every queue takes.
func FuzzSources(f *testing.F) {
	for _, text := range []string{sample(f), phases, taskHeadings, stories, beads} {
		f.Add(text)
	}
	f.Add(`{"tasks": [{"id": 1, "description": "D", "tags": ["x"], "depends": ["big"]}]}`)
	f.Add("[[task]]\ndescription = 'D'\ntags = ['x']\n")
	f.Fuzz(func(t *testing.T, text string) {
		block, _, _ := fromBlock([]byte(text))
		form, _ := fromForm([]byte(text))
		list, _ := readListing("f", text)
		for _, drafts := range [][]Draft{list.Drafts, block, form} {
			tasks, _ := buildTasks(drafts, shop())
			for _, task := range tasks {
				if err := (taskw.Change{UUID: task.UUID, Create: &task, AddTags: task.Tags, AddDepends: task.Depends}).Validate(); err != nil {
					t.Fatal(err)
				}
			}
		}
	})
}
