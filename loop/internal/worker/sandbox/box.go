// Package sandbox starts an agent, a check or a hook confined to what a policy allows.
//
// Survey looks at the user's machine once, and gives a Site with the policy for
// the project. Site.Open makes a Box for one phase. By default that is the private
// view, in which nothing else exists and writes go to a layer that is thrown
// away. A Box also reports what its processes tried beyond their workspace.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent/access"
	"taskwarden/loop/internal/sys/environ"
	"taskwarden/loop/internal/sys/proc"
	"taskwarden/loop/internal/sys/secret"
	"taskwarden/loop/internal/worker/sandbox/fence"
	"taskwarden/loop/internal/worker/sandbox/policy"
	"taskwarden/tracer"
)

// Site is a policy together with the files on disk that the views of all its phases share.
type Site struct {
	*policy.Policy
	// dir holds the skeleton and each phase's layers, and is locked while they are in use.
	dir      *os.File
	clearing sync.WaitGroup
	spare    proc.Spare
	// mountPoints has, for each list of folders that phases mount, a func that returns the layer which holds them.
	mountPoints sync.Map
	// inAgentFolders has, for each folder of an agent's settings, what stands in for its files.
	inAgentFolders sync.Map
}

// Survey looks at the machine. Close the Site after its last Box.
func Survey(settings policy.Settings, project policy.Project) (*Site, error) {
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	s := &Site{Policy: policy.New(settings, project)}
	if err := s.makeSkeleton(); err != nil {
		return nil, errors.Join(fmt.Errorf("prepare the sandbox: %w", err), s.Close())
	}
	return s, nil
}

// Phase says what one agent run, round of checks or hook works with. Paths are absolute.
type Phase struct {
	Workspace string
	// ReadOnly keeps the workspace from being written, as for a reviewer.
	ReadOnly bool
	// Temp is a folder that is the phase's own to write, at the same path inside and outside.
	Temp string
	// Binds are files and folders to read, and sockets in them to connect to.
	Binds []Bind
	// Folders lie in the workspace, copy-on-write, and Layers beneath all else that
	// can be written. Only a view has them.
	Folders []Folder
	Layers  Layers

	// Agent is what the phase's agent needs, and Conversations where its job keeps those.
	Agent         access.Needs
	Conversations string
	// Unconfined is for a check marked so, and for an agent under a wrapper.
	Unconfined bool
	// Attended says that a person is at the keyboard.
	Attended bool

	Keeper proc.Options
	// Saw gets what the phase does or tries beyond its workspace, the last before Close returns. It may be nil.
	Saw func(api.Sighting)
}

// Bind shows Source at Path.
type Bind struct{ Path, Source string }

// Folder is made of its Sources, the uppermost first. Its Path is relative to the workspace.
type Folder struct {
	Path    string
	Sources []string
}

// Box confines the processes of one phase, which it runs one after the other.
type Box struct {
	// Dir is the workspace as they see it, and Env their environment.
	Dir string
	Env []string

	site    *Site
	phase   Phase
	mode    policy.Mode
	keeper  *proc.Keeper
	witness *witness

	ruleset *os.File
	// view and fence are nil in the weaker modes.
	view  *view
	fence *fence.Fence
}

// ModeOf returns how a phase would be confined.
func (s *Site) ModeOf(unconfined bool) policy.Mode {
	switch {
	case unconfined:
		return policy.Off
	case s.Settings.Private():
		return policy.PrivateView
	}
	return s.Settings.Mode
}

// Open makes the Box for a phase.
func (s *Site) Open(p Phase) (_ *Box, err error) {
	if err := os.MkdirAll(p.Temp, 0o700); err != nil {
		return nil, err
	}
	p.Keeper.Memory = s.Settings.MemoryBound()
	b := &Box{Dir: p.Workspace, site: s, phase: p, mode: s.ModeOf(p.Unconfined), keeper: proc.NewKeeper(p.Keeper)}
	b.witness = newWitness(b)
	env := s.environment(p)
	switch b.mode {
	case policy.PrivateView:
		env, err = b.enterView(env)
	case policy.Landlock:
		env = append(env, "GIT_CONFIG_GLOBAL="+s.skeleton(filepath.Join(s.Home, ".gitconfig")))
		b.ruleset, err = b.landlock()
		fallthrough
	default:
		env = append(env, "TMPDIR="+p.Temp)
	}
	if b.Env = env; err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// Confined reports whether the kernel keeps the processes in, and a read-only workspace as it is.
func (b *Box) Confined() bool { return b.mode != policy.Off }

// Start starts a process in the workspace. A nil spec.Env means Env.
func (b *Box) Start(ctx context.Context, spec proc.Spec) (*proc.Process, error) {
	if spec.Dir, spec.Landlock = b.Dir, b.ruleset; spec.Env == nil {
		spec.Env = b.Env
	}
	spec.Env = append(slices.Clip(spec.Env), policy.PathVariable+"="+environ.List(spec.Env).Get("PATH"))
	if trace := spec.Trace; trace != nil {
		spec.Trace = func(batch tracer.Profile) {
			trace(batch)
			b.witness.observe(batch)
		}
	}
	return b.keeper.Start(ctx, spec)
}

// Mention takes the text of one of the agent's tool calls, which shows what it asked for.
func (b *Box) Mention(text string) { b.witness.mention(text) }

// Close ends the phase. What it wrote outside its workspace is reported and thrown away.
func (b *Box) Close() error { return b.CloseInto("") }

// CloseInto is Close, but moves those writes into the folder of a layer.
func (b *Box) CloseInto(layer string) (err error) {
	if b.view != nil {
		err = b.view.logins.finish()
	}
	if b.fence != nil {
		b.fence.Close()
	}
	b.ruleset.Close()
	// The kernel takes its time over a view's end, which only a layer that is kept has to wait for.
	if layer != "" || !b.keeper.Vacant() {
		err = errors.Join(err, b.keeper.Close())
	}
	if b.view == nil {
		return err
	}
	b.reportWrites()
	if layer != "" && err == nil {
		err = b.keep(layer)
	}
	b.removeView()
	return err
}

// environment is the user's, less the credentials that neither they nor the phase's agent have a claim to.
func (s *Site) environment(p Phase) environ.List {
	kept, _ := secret.Environment(s.Env, slices.Concat(s.Settings.Env, p.Agent.Variables))
	if p.Attended {
		return kept
	}
	return slices.Concat(kept, unattended, []string{"CI=" + cmp.Or(s.Env.Get("CI"), "true")})
}

// unattended tells programs that nobody is at the keyboard.
var unattended = []string{
	"EDITOR=true", "VISUAL=true", "GIT_EDITOR=true", "GIT_SEQUENCE_EDITOR=true", "PAGER=cat", "GIT_PAGER=cat", "MANPAGER=cat",
	"BROWSER=true", "GIT_TERMINAL_PROMPT=0", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never", "PIP_NO_INPUT=1",
	"DEBIAN_FRONTEND=noninteractive", "COREPACK_ENABLE_DOWNLOAD_PROMPT=0",
}
