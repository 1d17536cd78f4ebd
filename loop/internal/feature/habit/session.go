package habit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/taskw"
	"taskwarden/taskw/gtd"
)

const sessionFile = "ops/session_state.md"

// Focus is where the work on a task stands.
type Focus struct {
	Task       taskw.Task
	LastAction string
	// OpenLoops is what is left to do, and Blockers what holds it up.
	OpenLoops, Blockers []string
}

// session keeps the session state file.
type session struct {
	sync.Mutex
	// path stays empty, once tried, if the file is not ours to write.
	tried bool
	path  string
}

// Focus writes ops/session_state.md for all the tasks under way, the latest to move last.
// If the file is not ours to write, the first call says why and later ones do nothing.
// Only the first starts a program.
func (h *Habits) Focus(open ...Focus) error {
	if !h.env.Settings().SessionState {
		return nil
	}
	s := &h.session
	s.Lock()
	defer s.Unlock()
	if !s.tried {
		if len(open) == 0 && !fspath.Lexists(filepath.Join(h.env.Top, sessionFile)) {
			return nil // There is nothing to wipe.
		}
		s.tried = true
		var err error
		if s.path, err = h.claimSessionFile(); err != nil {
			return fmt.Errorf("%s is not kept: %w; mend that, or set habits.session_state = false", sessionFile, err)
		}
	}
	if s.path == "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(s.path), 0o755); err != nil {
		return err
	}
	// Written in place, as a temporary file would show in git status. It is cut to
	// length afterwards, as ext4 flushes a file that was emptied first.
	file, err := os.OpenFile(s.path, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	n, err := file.WriteString(h.sessionState(open))
	return errors.Join(err, file.Truncate(int64(n)), file.Close())
}

var sessionPattern = lazy.Regexp(`^\s*(?:\[[\d :-]+\] Focus: .*(?:\n(?:Last action|Open loops|Blockers):.*)*)?\s*$`)

// HideSession has git ignore ops/session_state.md. Call it before a workspace copies the
// ignore rules, so that no agent's file of that name is committed. It starts no program.
func (h *Habits) HideSession() {
	if h.env.Settings().SessionState {
		_, _ = h.hideSessionFile() // Focus says what is wrong.
	}
}

// hideSessionFile returns the file's path, unless it is one of the user's own.
func (h *Habits) hideSessionFile() (string, error) {
	path, err := h.inCheckout(sessionFile)
	if err != nil {
		return "", err
	}
	if top, _ := resolve(h.env.Top); path != filepath.Join(top, sessionFile) {
		return "", errors.New("its path has a link in it")
	}
	text, err := readText(path)
	if err != nil {
		return "", err
	}
	if !sessionPattern().MatchString(text) {
		return "", errors.New("it holds other text")
	}
	return path, h.env.Exclude("/" + sessionFile)
}

// claimSessionFile returns the file's path if writing to it cannot show in git status.
func (h *Habits) claimSessionFile() (string, error) {
	path, err := h.hideSessionFile()
	if err != nil {
		return "", err
	}
	git := func(args ...string) (string, error) {
		return run(context.Background(), time.Minute, h.env.Top, "git", append(args, "--", sessionFile)...)
	}
	if _, err := git("check-ignore", "--quiet"); err == nil {
		return path, nil
	}
	switch tracked, err := git("ls-files"); {
	case err != nil:
		return "", fmt.Errorf("git ls-files: %w", err)
	case tracked != "":
		return "", errors.New("git tracks it, so it would show as changed (`git rm --cached` ends that)")
	}
	return "", errors.New(`a .gitignore takes it back in with a "!" pattern, so it would show in git status`)
}

func (h *Habits) sessionState(open []Focus) string {
	if len(open) == 0 {
		return ""
	}
	line := func(parts ...string) string { return cmp.Or(gtd.OneLine(strings.Join(parts, "; "), 500), "none") }
	f := open[len(open)-1]
	loops, blockers := slices.Clone(f.OpenLoops), slices.Clone(f.Blockers)
	for _, other := range open[:len(open)-1] {
		label := "#" + taskw.ShortID(other.Task.UUID)
		loops = append(loops, label+" "+gtd.OneLine(other.Task.Description, 60))
		if len(other.Blockers) > 0 {
			blockers = append(blockers, label+" "+gtd.OneLine(other.Blockers[0], 100))
		}
	}
	return fmt.Sprintf("[%s] Focus: %s (#%s)\nLast action: %s\nOpen loops: %s\nBlockers: %s\n",
		h.local(h.env.Now()), line(f.Task.Description), taskw.ShortID(f.Task.UUID), line(f.LastAction), line(loops...), line(blockers...))
}
