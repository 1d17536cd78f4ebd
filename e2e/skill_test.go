package e2e_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"taskwarden/loop/api"
)

func TestEveryCommandOfTheSkillWorks(t *testing.T) {
	t.Parallel()
	for queue, create := range map[string]func(testing.TB) *project{
		"taskwarrior": newProject,
		"manifest":    func(tb testing.TB) *project { return newManifestProject(tb) },
	} {
		t.Run(queue, func(t *testing.T) {
			t.Parallel()
			p := create(t)
			p.tw(0, "skill", "install")
			files, _ := filepath.Glob(filepath.Join(p.home, ".agents/skills/taskwarden/references/*.md"))
			after := map[string]func(id string){
				"annotate.md": func(id string) { mentions(t, p.tw(0, "prompt", id, "implement").stdout, "migrate them on read") },
				"create.md": func(id string) {
					mentions(t, p.tw(0, "prompt", id, "implement").stdout, "Files expected to change:\n- cart/total.go", "criteria\n\n- a refund")
				},
				"start.md":    func(id string) { same(t, "commits", strings.Join(p.landed(), " "), id) },
				"complete.md": func(id string) { same(t, "state", p.row(id).State, api.StateDone) },
			}
			for _, file := range append(files, filepath.Join(p.home, ".agents/skills/taskwarden/SKILL.md")) {
				blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(p.read(file), -1)
				if blocks == nil {
					continue
				}
				id := strings.TrimSpace(p.tw(0, "add", "For "+filepath.Base(file)).stdout)
				for _, block := range blocks {
					p.output("sh", "-ec", regexp.MustCompile(`\bID\b`).ReplaceAllString(block[1], id))
				}
				if check := after[filepath.Base(file)]; check != nil {
					check(id)
					delete(after, filepath.Base(file))
				}
			}
			same(t, "files not seen", len(after), 0)
		})
	}
}

func TestSkillGoesToTheChosenAgent(t *testing.T) {
	t.Parallel()
	p := bareProject(t)
	p.tw(0, "skill", "install", "--agent", "claude")
	same(t, "installed for Claude Code", p.exists(filepath.Join(p.home, ".claude/skills/taskwarden/SKILL.md")), true)
	mentions(t, p.tw(api.ExitUsage, "skill", "install", "--agent", "clod").stderr, "claude, codex")
	p.tw(api.ExitUsage, "skill")
	same(t, "installed for all", p.exists(filepath.Join(p.home, ".agents")), false)
}
