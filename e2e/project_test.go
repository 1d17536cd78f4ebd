package e2e_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"

	"taskwarden/e2e/need"
	"taskwarden/loop/api"
	"taskwarden/taskw"
	"taskwarden/tracer"
)

// project is a scratch repository named shop, with a HOME and task data of its own.
//
// Its check fails while a file named BROKEN exists. Its agent is scripted: see agent.
type project struct {
	tb testing.TB
	// root holds everything; dir is the checkout; notes is a folder that agents and checks may write, as $NOTES.
	root, dir, home, notes string
	env                    []string
}

// newProject returns a project whose queue is Taskwarrior.
func newProject(tb testing.TB) *project {
	tb.Helper()
	need.Program(tb, "task")
	p := bareProject(tb)
	p.write(filepath.Join(p.home, ".taskrc"), "data.location="+filepath.Join(p.home, ".task")+"\nconfirmation=off\nverbose=nothing\n")
	must(tb, os.Mkdir(filepath.Join(p.home, ".task"), 0o755))
	return p
}

// newManifestProject returns a project whose queue is a committed manifest with these tasks, given as JSON objects.
func newManifestProject(tb testing.TB, tasks ...string) *project {
	tb.Helper()
	p := bareProject(tb)
	var indented bytes.Buffer
	must(tb, json.Indent(&indented, []byte(`{"version": "1.0", "lastUpdated": "2026-01-01T00:00:00Z", "tasks": [`+strings.Join(tasks, ",")+"]}\n"), "", "  "))
	p.commit(manifestPath, indented.String())
	return p
}

const manifestPath = "docs/planning/tasks/manifest.json"

// bareProject returns a project without a queue.
func bareProject(tb testing.TB) *project {
	tb.Helper()
	need.Namespaces(tb)
	root, err := os.MkdirTemp("", "tw-")
	must(tb, err)
	p := &project{tb: tb, root: root, dir: filepath.Join(root, "shop"), home: filepath.Join(root, "home"), notes: filepath.Join(root, "notes")}
	p.env = []string{
		"HOME=" + p.home, "PATH=" + filepath.Dir(program(tb)), "NOTES=" + p.notes, "LANG=C.UTF-8", "TZ=UTC", "SHELL=/bin/sh",
		"GIT_CONFIG_NOSYSTEM=1", "GORACE=atexit_sleep_ms=0", "TMPDIR=" + filepath.Join(root, "tmp"), "E2E_ROOT=" + root,
		"TASKWARDEN_TRACE_HELPER=" + tracer.HelperPath(),
	}
	tb.Cleanup(p.cleanUp)
	for _, dir := range []string{p.dir, p.home, p.notes, filepath.Join(root, "tmp")} {
		must(tb, os.Mkdir(dir, 0o755))
	}
	p.write(filepath.Join(p.home, ".gitconfig"), "[user]\nname = Test User\nemail = test@example.com\n[init]\ndefaultBranch = main\n")
	p.write(filepath.Join(p.home, ".config/taskwarden/config.toml"), fmt.Sprintf(
		"[agent]\nuse = \"command\"\nmodel = \"scripted\"\ncommand = [\"sh\", %q]\n[sandbox]\nwrite = [%q]\n", filepath.Join(root, "agent.sh"), p.notes))
	p.agent("")
	p.git("init", "-q")
	p.write(".git/info/exclude", "/.taskwarden.local.toml\n")
	p.write(".taskwarden.toml", "checks = [\"test ! -e BROKEN\"]\n")
	p.commit("README.md", "# shop\n")
	return p
}

// processes lists the live processes that this project's commands have started.
func (p *project) processes() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if environ, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "environ")); bytes.Contains(environ, []byte("E2E_ROOT="+p.root+"\x00")) {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// quiet waits until none of the project's processes is left.
func (p *project) quiet() {
	p.tb.Helper()
	need.Eventually(p.tb, "every process to end", func() bool { return len(p.processes()) == 0 })
}

func (p *project) cleanUp() {
	for pids := p.processes(); len(pids) > 0; pids = p.processes() {
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	if log := p.read(".git/taskwarden/logs/supervisor.log"); strings.Contains(log, "DATA RACE") || strings.Contains(log, "goroutine ") {
		p.tb.Errorf("the supervisor's log:\n%s", log)
	}
	_ = os.RemoveAll(p.root)
}

// path takes a name as relative to the checkout.
func (p *project) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(p.dir, name)
}

func (p *project) write(name, content string) {
	p.tb.Helper()
	must(p.tb, os.MkdirAll(filepath.Dir(p.path(name)), 0o755))
	mode := os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	must(p.tb, os.WriteFile(p.path(name), []byte(content), mode))
}

// read returns "" for a missing file.
func (p *project) read(name string) string {
	content, _ := os.ReadFile(p.path(name))
	return string(content)
}

func (p *project) exists(name string) bool {
	_, err := os.Lstat(p.path(name))
	return err == nil
}

// commit writes a file, and commits everything in the checkout.
func (p *project) commit(name, content string) {
	p.tb.Helper()
	p.write(name, content)
	p.git("add", "-A")
	p.git("commit", "-qm", "Write "+name)
}

// configure sets the user's own .taskwarden.local.toml.
func (p *project) configure(format string, args ...any) {
	p.write(".taskwarden.local.toml", fmt.Sprintf(format, args...))
}

// command prepares a program from the tests' PATH, in the checkout.
func (p *project) command(name string, args ...string) *exec.Cmd {
	if !filepath.IsAbs(name) {
		name = filepath.Join(filepath.Dir(program(p.tb)), name)
	}
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = p.dir, slices.Clone(p.env)
	return cmd
}

// output runs a program that must succeed, and returns its stdout, trimmed.
func (p *project) output(name string, args ...string) string {
	p.tb.Helper()
	r := launch(p.tb, p.command(name, args...)).wait()
	if r.exit != 0 {
		p.tb.Fatalf("%s %q: status %d\n%s", name, args, r.exit, r.all())
	}
	return strings.TrimRight(r.stdout, "\n")
}

func (p *project) git(args ...string) string  { p.tb.Helper(); return p.output("git", args...) }
func (p *project) task(args ...string) string { p.tb.Helper(); return p.output("task", args...) }

// start runs taskwarden in the background.
func (p *project) start(args ...string) *child {
	p.tb.Helper()
	return launch(p.tb, p.command("taskwarden", args...))
}

// tw runs taskwarden, which must end with this status.
func (p *project) tw(exit int, args ...string) result {
	p.tb.Helper()
	r := p.start(args...).wait()
	if r.exit != exit {
		p.tb.Fatalf("taskwarden %q: status %d, want %d\n%s", args, r.exit, exit, r.all())
	}
	return r
}

// twJSON runs taskwarden, and decodes what it prints.
func twJSON[T any](p *project, args ...string) (value T) {
	p.tb.Helper()
	must(p.tb, json.Unmarshal([]byte(p.tw(0, args...).stdout), &value))
	return value
}

func (p *project) status() api.Status {
	p.tb.Helper()
	return twJSON[api.Status](p, "status", "--json")
}

// row returns a task's row of the status, or the zero Row.
func (p *project) row(key string) api.Row {
	p.tb.Helper()
	rows := p.status().Rows
	if i := slices.IndexFunc(rows, func(row api.Row) bool { return row.Key == key }); i >= 0 {
		return rows[i]
	}
	return api.Row{}
}

// heldFor fails unless the task is held for this reason, and returns why.
func (p *project) heldFor(key string, reason api.HoldReason) string {
	p.tb.Helper()
	row := p.row(key)
	if row.Hold == nil || row.Hold.Reason != reason {
		p.tb.Fatalf("want %s held for %s; it is %s with %+v", key, reason, row.State, row.Hold)
	}
	return row.Hold.Why
}

// add adds a +agent task of the project with plain `task`, and returns its UUID.
// modifiers are Taskwarrior's, such as "+gate" or "depends:UUID".
func (p *project) add(description string, modifiers ...string) string {
	p.tb.Helper()
	created := p.task(slices.Concat([]string{"rc.verbose=new-uuid", "add", "project:shop", "+agent"}, modifiers, []string{"--", description})...)
	return strings.TrimSuffix(strings.TrimPrefix(created, "Created task "), ".")
}

// addMany imports n tasks at once, each depending on the last if chained.
func (p *project) addMany(n int, chained bool) (ids []string) {
	p.tb.Helper()
	var records strings.Builder
	for i := range n {
		id, depends := uuid.NewString(), ""
		if chained && i > 0 {
			depends = fmt.Sprintf(`,"depends":[%q]`, ids[i-1])
		}
		fmt.Fprintf(&records, `{"uuid":%q,"description":"Task %d","project":"shop","tags":["agent"],"status":"pending","entry":%q%s}`+"\n",
			id, i+1, time.Now().UTC().Format("20060102T150405Z"), depends)
		ids = append(ids, id)
	}
	p.write(filepath.Join(p.root, "import.json"), records.String())
	p.task("import", filepath.Join(p.root, "import.json"))
	return ids
}

// exported is a task as Taskwarrior has it.
type exported struct {
	UUID, Description, Project, Priority, Start string
	Status                                      taskw.Status
	Tags, Depends                               []string
	Annotations                                 []struct{ Description string }
}

// notes joins the annotations, one a line.
func (e exported) notes() (text string) {
	for _, annotation := range e.Annotations {
		text += annotation.Description + "\n"
	}
	return text
}

func (p *project) export(filter ...string) (tasks []exported) {
	p.tb.Helper()
	must(p.tb, json.Unmarshal([]byte(p.task(append(filter, "export")...)), &tasks))
	return tasks
}

func (p *project) exportOne(id string) exported {
	p.tb.Helper()
	tasks := p.export(id)
	same(p.tb, "tasks with the UUID "+id, len(tasks), 1)
	return tasks[0]
}

// landed lists the tasks that main's commits name, oldest first.
func (p *project) landed() []string {
	p.tb.Helper()
	return strings.Fields(p.git("log", "--reverse", "--format=%(trailers:key=Task,valueonly)", "main"))
}
