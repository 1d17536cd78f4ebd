package warrior

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"taskwarden/taskw/internal/watch"
)

// ErrAbsent means that Taskwarrior is not installed, or has never been run.
var ErrAbsent = errors.New("no Taskwarrior")

// install is the user's Taskwarrior: its program, configuration and data.
type install struct {
	program, version string
	rc, dir          string
	env              []string
	// sqlite marks 3.x, which keeps a database where 2.x keeps text files.
	sqlite bool
}

// settings is what matters here of the user's configuration.
type settings struct {
	stamp      string
	dataDir    string
	hooksDir   string
	priorities []string
	// durations says that the estimate UDA holds a duration and not minutes.
	durations bool
	// aliased lists the words of our commands that the user has redefined.
	aliased []string
}

func locate(ctx context.Context, env []string) (install, settings, error) {
	in := install{env: env}
	for _, dir := range filepath.SplitList(in.getenv("PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, "task")); err == nil && filepath.IsAbs(path) {
			// Go Task's program has the same name, and would run a Taskfile.
			if version, err := in.ask(ctx, path, "--version"); err == nil && in.accept(ctx, path, strings.TrimSpace(version)) {
				break
			}
		}
	}
	if in.program == "" {
		return in, settings{}, fmt.Errorf(`%w: its program, task, is not on PATH; install it, or set queue = "manifest"`, ErrAbsent)
	}
	home := in.getenv("HOME")
	candidates := []string{filepath.Join(home, ".taskrc"), filepath.Join(cmp.Or(in.getenv("XDG_CONFIG_HOME"), home+"/.config"), "task", "taskrc")}
	if named := in.getenv("TASKRC"); named != "" {
		candidates = []string{in.expand(named)}
	}
	at := slices.IndexFunc(candidates, func(path string) bool { _, err := os.Stat(path); return err == nil })
	if at < 0 {
		return in, settings{}, fmt.Errorf("%w: %s does not exist; run `task` once to create it, or set queue = \"manifest\"", ErrAbsent, candidates[0])
	}
	in.rc = candidates[at]
	in.env = append(slices.Clip(in.env), "TASKRC="+in.rc)
	found, err := in.readSettings(ctx)
	if err != nil {
		return in, found, err
	}
	in.dir = found.dataDir
	in.env = append(in.env, "TASKDATA="+in.dir)
	return in, found, nil
}

// accept takes the program if it is Taskwarrior, which prints a bare version number.
func (in *install) accept(ctx context.Context, path, version string) bool {
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil {
		return false
	}
	// So does Go Task of late, from 3.40 on.
	if major == 3 && minor >= 40 {
		if help, _ := in.ask(ctx, path, "--help"); strings.Contains(help, "Taskfile") {
			return false
		}
	}
	in.program, in.version, in.sqlite = path, version, major >= 3
	return true
}

func (in install) readSettings(ctx context.Context) (settings, error) {
	found := settings{stamp: watch.Stamp(in.rc)}
	shown, err := in.ask(ctx, in.program, "rc.hooks=off", "rc.gc=off", "rc.verbose=nothing", "rc.color=off", "rc._forcecolor=off",
		"rc.debug=0", "rc.debug.hooks=0", "rc.debug.parser=0", "rc.alias._show=_show", "_show")
	if err != nil {
		return found, fmt.Errorf("task cannot read %s: %w", in.rc, err)
	}
	values := map[string]string{}
	for line := range strings.Lines(shown) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		values[key] = value
	}
	found.dataDir = in.expand(cmp.Or(in.getenv("TASKDATA"), values["data.location"], "~/.task"))
	found.hooksDir = in.expand(cmp.Or(values["hooks.location"], filepath.Join(found.dataDir, "hooks")))
	found.durations = values["uda.estimate.type"] == "duration"
	found.priorities = strings.Split(values["uda.priority.values"], ",")
	if !slices.Contains(found.priorities, "") {
		found.priorities = append(found.priorities, "")
	}
	for _, word := range []string{"export", "import", "purge", "modify", "annotate", "start", "stop", "done"} {
		if _, ok := values["alias."+word]; ok {
			found.aliased = append(found.aliased, word)
		}
	}
	return found, nil
}

// ask runs a command that touches no task, and may therefore be killed.
func (in install) ask(ctx context.Context, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	var out, messages bytes.Buffer
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = in.env, &out, &messages, time.Second
	if err := cmd.Run(); err != nil {
		return out.String() + messages.String(), failure(cmp.Or(ctx.Err(), err), messages.String())
	}
	return out.String(), nil
}

func (in install) getenv(name string) string {
	for _, entry := range slices.Backward(in.env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// expand reads a path as task does.
func (in install) expand(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		path = "${HOME}" + path[1:]
	}
	path = os.Expand(path, in.getenv)
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

func (in install) path(name string) string { return filepath.Join(in.dir, name) }

// stamp changes whenever the tasks or the configuration do.
func (in install) stamp() string {
	if in.sqlite {
		return watch.Stamp(in.rc, in.path("taskchampion.sqlite3"), in.path("taskchampion.sqlite3-wal"))
	}
	// undo.data grows with each edit, however close in time two of them are.
	return watch.Stamp(in.rc, in.path(pendingFile), in.path(completedFile), in.path(undoFile))
}
