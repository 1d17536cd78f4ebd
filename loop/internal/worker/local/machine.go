// Package local is the worker that runs orders on this machine: in workspaces
// under the state folder, each process under a keeper, confined and traced.
package local

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"taskwarden/loop/internal/agent/access"
	"taskwarden/loop/internal/project"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/sys/proc"
	"taskwarden/loop/internal/worker/sandbox"
	"taskwarden/loop/internal/worker/sandbox/policy"
	"taskwarden/loop/internal/worker/sandbox/registry"
	"taskwarden/tracer"
)

// SpareSlot is the worker for the checks that a person asks for. No job leases it.
const SpareSlot = 0

// Machine is what the workers of one run share.
type Machine struct {
	project  *project.Project
	settings *config.Config
	// tracer returns nil where nothing is traced.
	tracer func() *tracer.Tracer

	mu   sync.Mutex
	site *sandbox.Site
	// unmounted are the folders that checks remove, which a mount point would not let them.
	unmounted sync.Map
	// flaky holds the checks that fail now and then without any change.
	flaky sync.Map
	// litter has, for each check, the files that it changes without any change of an agent's.
	litter sync.Map
	// turns has a unit for each check that runs, and all of them for one that runs alone.
	turns *semaphore.Weighted
	// running and begun count checks, so that a failed one can tell whether another ran at the same time.
	running, begun atomic.Int64
}

// allTurns is more than the checks that can run at once.
const allTurns = 1 << 20

// New returns the machine as settings describe it. It looks at nothing yet. trace may be nil.
func New(p *project.Project, settings *config.Config, trace func() *tracer.Tracer) *Machine {
	return &Machine{project: p, settings: settings, tracer: trace, turns: semaphore.NewWeighted(allTurns)}
}

// Probe reports whether processes can be confined as the settings ask.
func (m *Machine) Probe(ctx context.Context) error {
	site, err := m.survey(ctx)
	if err != nil {
		return err
	}
	return site.Probe()
}

// Warnings lists the grants that undo the sandbox's purpose.
func (m *Machine) Warnings() []string { return policy.Warnings(m.settings.Sandbox, m.describe()) }

// Exposed reports whether a confined process can write the checkout, the ledger or the queue.
func (m *Machine) Exposed(ctx context.Context) bool {
	site, err := m.survey(ctx)
	return err != nil || site.Exposed()
}

// Close removes the sandbox's files. Call it after the last worker's Close.
func (m *Machine) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	site := m.site
	if m.site = nil; site == nil {
		return nil
	}
	return site.Close()
}

func (m *Machine) survey(ctx context.Context) (_ *sandbox.Site, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.site != nil {
		return m.site, nil
	}
	gitSettings, err := m.project.Repo.Settings(ctx)
	if err != nil {
		return nil, err
	}
	p := m.describe()
	p.GitConfig, p.GitPaths = gitSettings.UserConfig()
	if m.settings.Sandbox.Private() && !m.settings.Sandbox.Network.Open() {
		managers := registry.Survey(ctx, m.project.Top, p.Env)
		p.Hosts, p.Proxies = managers.Hosts(ctx), managers.Proxies(ctx)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m.site, err = sandbox.Survey(m.settings.Sandbox, p)
	return m.site, err
}

// describe tells the sandbox what is the user's, and which programs the settings name.
func (m *Machine) describe() policy.Project {
	p, c := m.project, m.settings
	described := policy.Project{
		Checkout: p.Top, State: p.StateDir, Protected: []string{p.Repo.CommonDir},
		Secrets: c.Evidence.Secrets, Logins: access.Logins(), Env: proc.Environ(),
	}
	if p.Warrior != nil {
		described.Protected = append(described.Protected, p.Warrior.DataDir(), p.Warrior.RCFile(), p.Warrior.StateDir())
	}
	described.Commands, described.Tracked = namedCommands(c.Commands(), c.OwnCommands)
	described.Commands = append(described.Commands, []string{os.Getenv("SHELL")})
	return described
}

// namedCommands parts the commands that the user has set from the words of those that the repository has.
func namedCommands(all, own config.Commands) (commands [][]string, tracked []string) {
	add := func(words []string, isOwn bool) {
		if isOwn {
			commands = append(commands, words)
		} else {
			tracked = append(tracked, words...)
		}
	}
	for _, words := range all.Agents {
		add(words, slices.ContainsFunc(own.Agents, func(mine []string) bool { return slices.Equal(mine, words) }))
	}
	for _, line := range all.Lines {
		for _, words := range commandWords(line) {
			add(words, slices.Contains(own.Lines, line))
		}
	}
	return commands, tracked
}

// commandWords splits a shell line into its commands, and those into words.
func commandWords(line string) (commands [][]string) {
	for _, command := range strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(";&|()\n", r) }) {
		commands = append(commands, strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\"'", r) }))
	}
	return commands
}

// keeperOptions name a keeper's state file, by which a restart finds what it left.
func (m *Machine) keeperOptions(name string) (options proc.Options) {
	// With no state file, no other command takes a person's keeper for a dead supervisor's.
	if m.tracer != nil {
		options.StateFile, options.Tracer = m.project.Path("keepers", name), follower{m.tracer()}
	}
	return options
}

type follower struct{ *tracer.Tracer }

func (f follower) Follow(pid int, sink func(tracer.Profile)) (io.Closer, error) {
	return f.Tracer.Follow(pid, sink)
}

// Reap waits for what a killed supervisor's workers left running, or ends it.
func Reap(p *project.Project) error { return reap(p, "") }

// Reap does the same for one slot, which no other process may be using.
func (w *Worker) Reap() error { return reap(w.project, strconv.Itoa(w.slot)+"-") }

func reap(p *project.Project, prefix string) error {
	entries, _ := os.ReadDir(p.Path("keepers"))
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		if err := proc.Reap(p.Path("keepers", entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// Remove deletes the workspaces of the slots that are not in use, and the warm layer if none is.
func (m *Machine) Remove(inUse func(slot int) bool) (removed int, err error) {
	entries, _ := os.ReadDir(m.project.StateDir)
	for _, entry := range entries {
		if slot, notSlot := strconv.Atoi(entry.Name()); notSlot == nil && !inUse(slot) {
			if w := m.Worker(slot); w.taken() {
				continue
			} else if failed := w.remove(context.Background()); failed != nil {
				err = errors.Join(err, failed)
			} else {
				removed++
			}
		}
	}
	if lock, busy := m.lockWarm(exclusive); busy == nil {
		defer lock.Close()
		err = errors.Join(err, proc.RemoveAll(filepath.Join(m.project.StateDir, warmLayer)))
	}
	return removed, err
}
