package warrior

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"taskwarden/taskw"
	"taskwarden/taskw/internal/watch"
)

// The files of 2.6, in the order in which they are locked.
const (
	pendingFile   = "pending.data"
	completedFile = "completed.data"
	undoFile      = "undo.data"
	backlogFile   = "backlog.data"
)

// Our own files in the data folder.
const (
	// lockFile keeps taskwarden's processes apart on 3.x.
	lockFile = "taskwarden.lock"
	// hookRC is the configuration of a `task` that a hook runs while we hold the locks.
	hookRC = "taskwarden.taskrc"
)

const (
	// maxExport is the size of the largest export that is read.
	maxExport = 512 << 20
	// busyAttempts is how often a command is tried while the database of 3.x is locked.
	busyAttempts = 8
	// hookRefusal is task's exit status when a hook has failed or said no.
	hookRefusal = 4
)

// overrides set aside whatever in a .taskrc would prompt, chatter, or change our records.
var overrides = []string{
	"rc.gc=off", "rc.locking=off", "rc.context=", "rc.json.array=on", "rc.verbose=nothing",
	"rc.color=off", "rc._forcecolor=off", "rc.detection=off", "rc.obfuscate=off",
	"rc.debug=0", "rc.debug.hooks=0", "rc.debug.parser=0",
	"rc.confirmation=off", "rc.bulk=0", "rc.recurrence.confirmation=no", "rc.dependency.confirmation=off",
	"rc.default.project=", "rc.default.due=", "rc.default.scheduled=", "rc.date.iso=on",
	"rc.journal.time=off", "rc.expressions=infix",
}

// session is the right to run task: it lasts while the locks are held.
type session struct {
	ctx      context.Context
	install  install
	settings settings
	locks    []*os.File
	hooked   bool
}

// locked runs work in a session.
func (q *Queue) locked(ctx context.Context, work func(*session) error) error {
	if watch.Stamp(q.install.rc) != q.settings.stamp {
		changed, err := q.install.readSettings(ctx)
		if err != nil {
			return err
		}
		q.settings = changed
	}
	s := &session{ctx: ctx, install: q.install, settings: q.settings}
	defer s.unlock()
	if err := s.lock(); err != nil {
		return err
	}
	hooks, _ := os.ReadDir(q.settings.hooksDir)
	s.hooked = len(hooks) > 0
	if q.install.sqlite {
		return work(s)
	}
	if err := s.recover(); err != nil {
		return err
	}
	if s.hooked {
		rc := q.install.path(hookRC)
		defer os.Remove(rc)
		if err := os.WriteFile(rc, fmt.Appendf(nil, "include %s\nlocking=off\ngc=off\n", q.install.rc), 0o600); err != nil {
			return err
		}
		s.install.env = append(slices.Clip(s.install.env), "TASKRC="+rc)
	}
	return work(s)
}

// lock takes locks that belong to the open file, so that a child can inherit
// them, and that exclude the ordinary locks of the user's task.
func (s *session) lock() error {
	names := []string{pendingFile, completedFile, undoFile, backlogFile}
	if s.install.sqlite {
		names = []string{lockFile}
	}
	if err := os.MkdirAll(s.install.dir, 0o755); err != nil {
		return err
	}
	for _, name := range names {
		file, err := os.OpenFile(s.install.path(name), os.O_RDWR|os.O_CREATE, 0o666)
		if err != nil {
			return fmt.Errorf("lock Taskwarrior's data: %w", err)
		}
		s.locks = append(s.locks, file)
		// Polled, because a blocking wait cannot be cancelled.
		for wait := 200 * time.Microsecond; ; wait = min(2*wait, 10*time.Millisecond) {
			err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
			if err == nil {
				break
			}
			if !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EACCES) {
				return fmt.Errorf("lock %s: %w", file.Name(), err)
			}
			if s.ctx.Err() != nil {
				return context.Cause(s.ctx)
			}
			time.Sleep(wait)
		}
	}
	return nil
}

func (s *session) unlock() {
	for _, file := range slices.Backward(s.locks) {
		// Closing is not enough: a hook's daemon may have inherited the file.
		_ = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
		_ = file.Close()
	}
}

// export returns the records of these tasks, or of all. Even an export can
// write: it expires tasks and spawns recurring ones.
func (s *session) export(ids ...string) (out string, err error) {
	err = s.guarded(false, 0, func() (err error) {
		out, err = s.run("", append(slices.Clip(ids), "export")...)
		return err
	})
	return out, err
}

// store writes records, of which created are new.
func (s *session) store(records string, created int) error {
	return s.guarded(true, created, func() error {
		_, err := s.run(records, "import")
		return refused(err)
	})
}

// refused marks a write that a hook has turned down as one not to try again.
func refused(err error) error {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == hookRefusal {
		return fmt.Errorf("%w: a Taskwarrior hook refused it: %w", taskw.ErrInvalid, err)
	}
	return err
}

// takeBack undoes an import that failed halfway, as 3.x commits each record by itself.
func (s *session) takeBack(records string, created []string) error {
	s.ctx = context.WithoutCancel(s.ctx)
	_, err := s.run(records, "rc.hooks=off", "import")
	if err == nil && len(created) > 0 {
		_, err = s.run("", slices.Concat([]string{"rc.hooks=off"}, created, []string{"purge"})...)
	}
	if err != nil {
		return fmt.Errorf("a part of the changes may have been made: %w", err)
	}
	return nil
}

func (s *session) run(input string, words ...string) (string, error) {
	args := slices.Clone(overrides)
	for _, word := range s.settings.aliased {
		args = append(args, "rc.alias."+word+"="+word)
	}
	args = append(args, words...)
	for attempt := 1; ; attempt++ {
		if s.ctx.Err() != nil {
			return "", context.Cause(s.ctx)
		}
		out, err := s.runOnce(input, args)
		if err == nil || attempt == busyAttempts || !strings.Contains(err.Error(), "database is locked") {
			return out, err
		}
		pause(s.ctx, attempt)
	}
}

// runOnce gives task files in memory for its streams. With pipes, our death would be its death.
func (s *session) runOnce(input string, args []string) (string, error) {
	var streams [3]*os.File
	for i := range streams {
		fd, err := unix.MemfdCreate("task", unix.MFD_CLOEXEC)
		if err != nil {
			return "", fmt.Errorf("make room for task's output: %w", err)
		}
		streams[i] = os.NewFile(uintptr(fd), "task")
		defer streams[i].Close()
	}
	if _, err := streams[0].WriteAt([]byte(input), 0); err != nil {
		return "", err
	}
	cmd := exec.Command(s.install.program, args...)
	cmd.Env, cmd.ExtraFiles = s.install.env, s.locks
	cmd.Stdin, cmd.Stdout, cmd.Stderr = streams[0], streams[1], streams[2]
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Run(); err != nil {
		messages, _ := content(streams[2])
		return "", fmt.Errorf("task failed: %w", failure(err, messages))
	}
	return content(streams[1])
}

func content(file *os.File) (string, error) {
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	if info.Size() > maxExport {
		return "", fmt.Errorf("task printed more than %d MiB; `task purge` removes deleted tasks for good", maxExport>>20)
	}
	var text strings.Builder
	text.Grow(int(info.Size()))
	_, err = io.Copy(&text, io.NewSectionReader(file, 0, info.Size()))
	return text.String(), err
}

// failure adds to err what task said about it.
func failure(err error, messages string) error {
	var said []string
	for line := range strings.Lines(messages) {
		if line = taskw.CleanText(line); line != "" && !strings.Contains(line, " override") {
			said = append(said, line)
		}
	}
	if len(said) == 0 {
		return err
	}
	return fmt.Errorf("%.1000s (%w)", strings.Join(said, "; "), err)
}
