package local

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"taskwarden/loop/internal/project"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/worker"
)

// bench is a worker that has a job open, in a real repository.
type bench struct {
	*Worker
	t *testing.T
}

func newBench(t *testing.T) bench {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", home)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	b := bench{t: t}
	hashes := strings.Fields(b.sh(home, `git config --global user.name Test; git config --global user.email test@example.com
		git init -q --template= -b main shop; cd shop; echo sum >cart.py; echo Shop >README.md; printf 'lib/\nbuild/\n*.log\n.venv\n' >.gitignore
		git add -A; git commit -qm Start; git rev-parse HEAD HEAD^{tree}`))
	r, err := repo.Open(t.Context(), filepath.Join(home, "shop"))
	b.check(err)
	t.Cleanup(func() { r.Close() })
	p := &project.Project{Home: &project.Home{Repo: r, Top: r.Top, StateDir: filepath.Join(home, "state")}}
	b.Worker = New(p, &config.Config{}, nil).Worker(1)
	b.check(b.Open(t.Context(), worker.Place{Job: 1, Branch: "main", Base: hashes[0], Tree: hashes[1]}))
	return b
}

func (b bench) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b bench) sh(dir, script string) string {
	b.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		b.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func TestAWorkspaceIsRemovedOnlyOnceItsEditsAreSaved(t *testing.T) {
	b := newBench(t)
	b.sh(b.work.Dir, `echo mine >hand.txt`)
	remove := func(why string, want int, fails bool) {
		t.Helper()
		removed, err := b.Remove(func(int) bool { return false })
		if removed != want || (err != nil) != fails || fspath.Lexists(filepath.Join(b.work.Dir, "hand.txt")) != (want == 0) {
			t.Fatalf("%s: removed %d, with %v", why, removed, err)
		}
	}
	shell, err := b.lockTaken(syscall.LOCK_EX)
	b.check(err)
	remove("with a shell open", 0, false)
	shell.Close()

	b.sh(b.project.Top, `git update-ref refs/taskwarden/saved HEAD`)
	remove("with no room for the ref", 0, true)

	b.sh(b.project.Top, `git update-ref -d refs/taskwarden/saved`)
	remove("at last", 1, false)
	if _, err := os.Stat(b.dir); err == nil || b.sh(b.project.Top, `git show $(git for-each-ref --format='%(refname):hand.txt' refs/taskwarden/saved)`) != "mine" {
		t.Error("the slot is left, or the edit is lost")
	}
}

func TestWorkThatWouldNotLandIsMentioned(t *testing.T) {
	for script, want := range map[string]string{
		`mkdir lib; touch lib/total.py`:                                                              "note lib/total.py, note lib/total.py",
		`mkdir lib; touch lib/total.sql; echo lib/total.sql >>README.md`:                             "note lib/total.sql, note lib/total.sql",
		`mkdir build .venv; touch build/cart.py build/x.o .venv/a.py a.log; echo a.log >>.gitignore`: ", ",
		`echo fix >>cart.py; git stash -q`:                                                           "told, note cart.py",
		`touch new.py; git stash -qu`:                                                                "told, note new.py",
		`echo fix >>cart.py; git stash -q; echo other >>cart.py`:                                     "note cart.py, note cart.py",
		`echo fix >>cart.py; git stash -q; git stash apply -q`:                                       ", ",
	} {
		b := newBench(t)
		b.sh(b.work.Dir, script)
		tree, err := b.Snapshot(t.Context())
		b.check(err)
		rounds := make([]string, 2)
		for i := range rounds {
			checks, err := b.leftWork(t.Context(), tree)
			b.check(err)
			for _, check := range checks {
				if !check.Passed {
					rounds[i] = "told"
				}
				for _, left := range check.Left {
					rounds[i] += string(left.Policy) + " " + left.Path
				}
			}
		}
		if got := strings.Join(rounds, ", "); got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func TestNoJobTakesOverAnothersFilesOrProcesses(t *testing.T) {
	b := newBench(t)
	b.sh(b.work.Dir, `echo first >first.txt`)
	place, _ := b.current()
	place.KeepFiles = true
	b.check(b.Open(t.Context(), place))
	if place.Job = 2; !errors.Is(b.Open(t.Context(), place), worker.ErrLost) {
		t.Error("a job has been given another's files as its own")
	}

	// A keeper's file is emptied once all that it had started has ended.
	b.check(os.MkdirAll(b.project.Path("keepers"), 0o700))
	b.sh(b.project.Path("keepers"), `echo {} | tee 1-clean 11-clean`)
	b.check(b.Reap())
	if left := b.sh(b.project.Path("keepers"), `grep -l . *`); left != "11-clean" {
		t.Errorf("the keepers %q are left", left)
	}
}
