package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"taskwarden/loop/internal/agent/access"
	"taskwarden/loop/internal/agent/acp"
	"taskwarden/loop/internal/sys/proc"
)

// adapters is in the order of detection.
var adapters = []*adapter{&claude, &codex, &gemini, &opencode, &amp, &anyACP, &command}

// Settings choose an agent and say how to call it.
type Settings struct {
	// Use is one of Names. Empty means "command" when Command is set, else Detect.
	Use string `toml:"use"`
	// Command is the program, for "command" and "acp"; for another agent it replaces the CLI's usual name.
	Command []string `toml:"command"`
	Model   string   `toml:"model"`
	// Models go before Model, for a task that has a brainpower.
	Models Models   `toml:"models"`
	Args   []string `toml:"args"`
	// Wrapper goes in front of the whole command line; {workspace} and {temp} in it are replaced.
	Wrapper []string `toml:"wrapper"`
	// Bare runs the CLI without the user's own hooks and plugins.
	Bare bool `toml:"bare"`
}

// Models names a model for each brainpower.
type Models struct {
	L string `toml:"L"`
	M string `toml:"M"`
	H string `toml:"H"`
}

func (s Settings) model(brainpower string) string {
	byPower := map[string]string{"L": s.Models.L, "M": s.Models.M, "H": s.Models.H}
	return cmp.Or(byPower[strings.ToUpper(brainpower)], s.Model)
}

// Spawner starts an agent's process, perhaps confined and traced.
type Spawner interface {
	Start(ctx context.Context, spec proc.Spec) (*proc.Process, error)
	// Renewals brings a login that the agent has renewed to the user's file, and counts those so far.
	Renewals() int
}

// Agent is a configured agent. It is safe for concurrent use.
type Agent struct {
	*adapter
	settings Settings
}

// adapter is all that is particular to one CLI.
type adapter struct {
	name   string
	tested string // the version that the conformance suite runs
	// install and login tell the user what to do.
	install, login string
	access         access.CLI
	// countsDollars is set where the CLI says what its calls cost.
	countsDollars bool

	launch func(call) (launch, error)
	open   func(session string) []string
	// decoder returns the reader of one run's JSON lines; nil means plain text.
	decoder func(*turn) func(line []byte)
	// watchLog sees each line of stderr, for a CLI whose events leave something out.
	watchLog func(t *turn, line string)
	// lostSession is what its stderr says, in lower case, when it does not start for want of the conversation.
	lostSession string
	// explain classifies a failed exit, where the events do not or not fully.
	explain func(t *turn, exit int, stderr string)

	// converses: it speaks ACP, in place of a decoder. Its vendor is the CLI behind it, if that is known.
	converses bool
	vendor    *adapter
}

// call is a Request with the settings that apply to it.
type call struct {
	Request
	model string
	bare  bool
	extra []string
	// debug asks for the CLI's own account of a start that failed.
	debug bool
}

// launch is what follows the program's name, and what is added to its environment.
type launch struct {
	args, env []string
	// prompt replaces the request's, unless it is empty.
	prompt string
	// turn is what an agent that converses is asked.
	turn acp.Turn
}

// flag adds an option, unless its value is empty.
func (l *launch) flag(name, value string) {
	if value != "" {
		l.add(name, value)
	}
}

func (l *launch) add(args ...string) { l.args = append(l.args, args...) }

// New checks the settings and returns their agent.
func New(s Settings) (*Agent, error) {
	a, err := Elsewhere(s)
	if err != nil {
		return nil, err
	}
	if s = a.settings; missing(s.Command[0]) && len(s.Wrapper) == 0 {
		return nil, fmt.Errorf("the agent's program %q was not found: %s", s.Command[0], a.install)
	}
	if len(s.Wrapper) > 0 && missing(s.Wrapper[0]) {
		return nil, fmt.Errorf("the agent's wrapper %q was not found: install it, or change wrapper", s.Wrapper[0])
	}
	return a, nil
}

// Elsewhere is New for an agent that only other machines run, so that this one need not have its program.
func Elsewhere(s Settings) (*Agent, error) {
	if s.Use == "" && len(s.Command) > 0 {
		s.Use = command.name
	}
	if s.Use == "" {
		var err error
		if s.Use, err = Detect(); err != nil {
			return nil, err
		}
	}
	a, err := named(s.Use)
	if err != nil {
		return nil, err
	}
	switch given := len(s.Command) > 0; {
	case a == &command && !given:
		return nil, errors.New(`use = "command" needs the program too, such as command = ["./my-agent"]`)
	case a == &anyACP && !given:
		return nil, errors.New(`use = "acp" needs the program too, such as command = ["gemini", "--acp"]. ` +
			"One in a tracked file may be waiting for your consent, which `taskwarden allow` gives")
	case a == &anyACP:
		a = overACP(&s)
	case !given:
		s.Command = []string{a.name}
	}
	return &Agent{a, s}, nil
}

// Settled names the agent that detection finds here, so that another machine does not choose its own.
func (s Settings) Settled() Settings {
	if s.Use == "" && len(s.Command) == 0 {
		s.Use, _ = Detect()
	}
	return s
}

// missing cannot tell for a relative path, which is looked up in the workspace.
func missing(program string) bool {
	if strings.Contains(program, "/") && !filepath.IsAbs(program) {
		return false
	}
	_, err := exec.LookPath(program)
	return err != nil
}

func named(name string) (*adapter, error) {
	for _, a := range adapters {
		if a.name == word(name) {
			return a, nil
		}
	}
	return nil, fmt.Errorf("there is no agent %q: use one of %s", name, strings.Join(Names(), ", "))
}

// Names lists the agents, "acp" and "command" last.
func Names() []string {
	names := make([]string, len(adapters))
	for i, a := range adapters {
		names[i] = a.name
	}
	return names
}

// SkillDir returns the folder where the named agent looks for skills, and for an
// empty name the one that agents share.
func SkillDir(name string) (string, error) {
	if _, err := os.UserHomeDir(); err != nil {
		return "", err
	}
	a, err := named(cmp.Or(name, command.name))
	if err != nil {
		return "", err
	}
	return a.access.Skills(), nil
}

// Name is one of Names. That of an ACP agent goes on with its program, as in "acp:gemini".
func (a *Agent) Name() string { return a.name }

// Known reports whether it gets a vendor's key, login and hosts. Any other agent needs grants.
func (a *Agent) Known() bool { return a.open != nil }

// MayCountDollars is false for an agent that never reports its cost. Over ACP, only a phase can tell.
func (a *Agent) MayCountDollars() bool { return a.countsDollars || a.converses }

// Resumes reports whether Request.Session has any effect.
func (a *Agent) Resumes() bool { return a.open != nil || a.converses }

// Needs says what a sandbox must let the CLI reach. It reads the user's variables and the CLI's settings.
func (a *Agent) Needs() access.Needs {
	s := a.settings
	return a.access.Needs(s.Command[0], s.Model, s.Models.L, s.Models.M, s.Models.H)
}

// Interactive is the command that opens a conversation on a terminal, in its workspace. It is nil for an agent that has none.
func (a *Agent) Interactive(session string) []string {
	if a.open == nil || session == "" {
		return nil
	}
	program := a.settings.Command
	if cli := a.vendor; cli != nil {
		// The CLI itself opens the conversations that it had over ACP.
		if program = program[:1]; filepath.Base(program[0]) != cli.name {
			program = []string{cli.name}
		}
		if missing(program[0]) {
			return nil
		}
	}
	return slices.Concat(program, a.open(session))
}
