package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"taskwarden/loop/internal/agent"
	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/loop/internal/worker/sandbox/policy"
)

// Worker is one of [[workers]]. With none of SSH, Kubernetes and Command, it is this machine.
type Worker struct {
	Name string `toml:"name"`
	// Slots is nil unless the user has set it. See Size.
	Slots      *int        `toml:"slots"`
	SSH        string      `toml:"ssh"`
	Kubernetes *Kubernetes `toml:"kubernetes"`
	Command    []string    `toml:"command"`
	// Sandbox is this worker's mode. Another machine never takes sandbox.mode, which was chosen for this one.
	Sandbox policy.Mode `toml:"sandbox"`
}

// Kubernetes describes a worker's Jobs.
type Kubernetes struct {
	Image string `toml:"image"`
	// Context and Namespace default to kubectl's, as a run starts.
	Context        string `toml:"context"`
	Namespace      string `toml:"namespace"`
	ServiceAccount string `toml:"service_account"`
	// Secrets are those of the namespace whose keys become the pod's variables.
	Secrets   []string  `toml:"secrets"`
	Resources Resources `toml:"resources"`
}

// Resources has quantities by the cluster's own names, such as "cpu".
type Resources struct {
	Requests map[string]string `toml:"requests" json:"requests,omitempty"`
	Limits   map[string]string `toml:"limits" json:"limits,omitempty"`
}

// Size is how many tasks the worker takes at once.
func (w Worker) Size() int { return *cmp.Or(w.Slots, new(1)) }

// Remote reports whether the worker is reached through a command.
func (w Worker) Remote() bool { return w.SSH != "" || w.Kubernetes != nil || w.Command != nil }

// Private reports whether a remote worker must make the private view.
func (w Worker) Private() bool { return policy.Settings{Mode: w.Sandbox}.Private() }

// RunsHere reports whether any agent or check runs on this machine.
func (c *Config) RunsHere() bool {
	return len(c.Workers) == 0 || slices.ContainsFunc(c.Workers, func(w Worker) bool { return !w.Remote() })
}

// NewAgent asks for the agent's program only if this machine is to run it.
func (c *Config) NewAgent(settings agent.Settings) (*agent.Agent, error) {
	if c.RunsHere() {
		return agent.New(settings)
	}
	return agent.Elsewhere(settings)
}

// followWorkers sets what the list of workers implies.
func (c *Config) followWorkers(parallelIsSet bool) {
	slots := 0
	for _, w := range c.Workers {
		if slots += w.Size(); !w.Remote() {
			c.Sandbox.Mode = cmp.Or(w.Sandbox, c.Sandbox.Mode)
		}
	}
	if slots > 0 && !parallelIsSet {
		c.Parallel = min(slots, MaxParallel)
	}
}

var workerName = lazy.Regexp(`^[A-Za-z0-9][\w.-]{0,29}$`)

func (c *Config) validateWorkers() error {
	for i := range c.Workers {
		w, earlier := &c.Workers[i], c.Workers[:i]
		switch {
		case !workerName().MatchString(w.Name):
			return fmt.Errorf(`workers has the name %.40q; give each one up to 30 letters, digits, dots and dashes, as in name = "box"`, w.Name)
		case slices.ContainsFunc(earlier, func(other Worker) bool { return strings.EqualFold(other.Name, w.Name) }):
			return fmt.Errorf("workers has two named %q; rename one", w.Name)
		case !w.Remote() && slices.ContainsFunc(earlier, func(other Worker) bool { return !other.Remote() }):
			return fmt.Errorf("workers has this machine twice; give %q one of ssh, kubernetes and command, or raise the other's slots", w.Name)
		}
		if err := w.validate(); err != nil {
			return fmt.Errorf("workers has %q, whose %w", w.Name, err)
		}
	}
	return nil
}

func (w *Worker) validate() error {
	switch {
	case w.SSH != "" && (w.Kubernetes != nil || w.Command != nil) || w.Kubernetes != nil && w.Command != nil:
		return errors.New("way there is unclear; keep one of ssh, kubernetes and command")
	case strings.HasPrefix(w.SSH, "-") || strings.ContainsFunc(w.SSH, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }):
		return fmt.Errorf(`ssh is %q; name only the host, as in "me@box", and put options in ~/.ssh/config`, w.SSH)
	case w.Command != nil && (len(w.Command) == 0 || strings.TrimSpace(w.Command[0]) == ""):
		return errors.New(`command names no program; write it like ["docker", "run", "-i", "--rm", "IMAGE", "taskwarden", "worker"]`)
	case w.Kubernetes != nil && strings.TrimSpace(w.Kubernetes.Image) == "":
		return errors.New(`kubernetes names no image; write it like { image = "IMAGE:TAG" }`)
	}
	mode := string(w.Sandbox)
	err := oneOf("sandbox", &mode, string(policy.PrivateView), string(policy.Landlock), string(policy.Off))
	w.Sandbox = policy.Mode(mode)
	return cmp.Or(err, within("slots", w.Size(), 1, MaxParallel))
}
