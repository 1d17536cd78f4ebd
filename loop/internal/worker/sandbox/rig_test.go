package sandbox_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"taskwarden/e2e/need"
	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/proc"
	"taskwarden/loop/internal/worker/sandbox"
	"taskwarden/loop/internal/worker/sandbox/policy"
	"taskwarden/tracer"
)

// rig is a scratch home folder with a checkout, secrets, documents and a workspace.
type rig struct {
	tb       testing.TB
	home     string
	settings policy.Settings
	project  policy.Project
	phase    sandbox.Phase
	traced   bool

	mu   sync.Mutex
	seen []api.Sighting
}

const kept = "kept\n"

func newRig(tb testing.TB) *rig {
	tb.Helper()
	need.Time(tb)
	if t, ok := tb.(*testing.T); ok {
		t.Parallel()
	}
	// TempDir's names are too long for a socket.
	home, err := os.MkdirTemp("", "box")
	must(tb, err)
	tb.Cleanup(func() { must(tb, proc.RemoveAll(home)) })
	r := &rig{tb: tb, home: home}
	r.project = policy.Project{
		Checkout: r.path("shop"), State: r.path(".local/state/taskwarden"), Protected: []string{r.path(".task")},
		Env: []string{"HOME=" + home, "PATH=/usr/bin:/bin"},
	}
	r.phase = sandbox.Phase{Workspace: r.project.State + "/work", Temp: r.project.State + "/tmp", Saw: r.saw}
	for _, name := range []string{
		".local/state/taskwarden/work/code", "shop/code", "shop/.env", "shop/.git/config", ".task/pending.data",
		".bashrc", "notes/a", "notes/b", ".ssh/id", ".aws/credentials", ".config/acme/login.json", "code/blog/.env",
	} {
		r.write(name, kept)
	}
	need.Namespaces(tb)
	if err := sandbox.Probe(r.project.State); err != nil {
		need.Missing(tb, "a machine that allows the private view: "+err.Error())
	}
	return r
}

// inBothSandboxes runs a test in the view and under Landlock.
func inBothSandboxes(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	for _, mode := range []policy.Mode{policy.PrivateView, policy.Landlock} {
		t.Run(string(mode), func(t *testing.T) {
			r := newRig(t)
			r.settings.Mode = mode
			test(t, r)
		})
	}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.home, name) }

func (r *rig) write(name, content string) {
	r.tb.Helper()
	mode := os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	must(r.tb, os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	must(r.tb, os.WriteFile(r.path(name), []byte(content), mode))
}

func (r *rig) link(name, target string) {
	r.tb.Helper()
	must(r.tb, os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	must(r.tb, os.Symlink(target, r.path(name)))
}

func (r *rig) read(name string) string {
	content, _ := os.ReadFile(r.path(name))
	return string(content)
}

func (r *rig) setenv(entries ...string) {
	for _, entry := range entries {
		r.project.Env = append(r.project.Env, strings.ReplaceAll(entry, "~", r.home))
	}
}

func (r *rig) saw(seen api.Sighting) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seen = append(r.seen, seen)
}

var kernel = sync.OnceValue(tracer.Open)

type follower struct{}

func (follower) Follow(pid int, sink func(tracer.Profile)) (io.Closer, error) {
	return kernel().Follow(pid, sink)
}

// trace has the rig's scripts traced with eBPF.
func (r *rig) trace() {
	need.Root(r.tb)
	if kernel().Mode() != tracer.EBPF {
		need.Missing(r.tb, "eBPF")
	}
	r.traced, r.phase.Keeper.Tracer = true, follower{}
}

// with opens a box for a function, which returns the layer to keep its writes in, if any.
func (r *rig) with(use func(*sandbox.Box) string) {
	r.tb.Helper()
	r.seen = nil
	site, err := sandbox.Survey(r.settings, r.project)
	must(r.tb, err)
	defer func() { must(r.tb, site.Close()) }()
	box, err := site.Open(r.phase)
	must(r.tb, err)
	layer := ""
	defer func() { must(r.tb, box.CloseInto(layer)) }()
	layer = use(box)
}

// in runs a script, which comes on stdin so that no command line names what it touches.
func (r *rig) in(box *sandbox.Box, script string) (string, int) {
	r.tb.Helper()
	var output bytes.Buffer
	spec := proc.Spec{Argv: []string{"bash"}, Stdin: strings.NewReader(script), Stdout: &output, Stderr: &output}
	if r.traced {
		spec.Trace = func(tracer.Profile) {}
	}
	process, err := box.Start(r.tb.Context(), spec)
	must(r.tb, err)
	exit := process.Wait()
	must(r.tb, exit.Err)
	return output.String(), exit.Code
}

func (r *rig) run(script string) (output string, exit int) {
	r.tb.Helper()
	r.with(func(box *sandbox.Box) string {
		output, exit = r.in(box, script)
		return ""
	})
	return output, exit
}

// allows returns the output of a script whose every command must succeed.
func (r *rig) allows(script string) string {
	r.tb.Helper()
	output, exit := r.run("set -e; " + script)
	if exit != 0 {
		r.tb.Fatalf("%s: status %d\n%s", script, exit, output)
	}
	return output
}

// refuses insists that each command fails, and not for a slip in the test.
func (r *rig) refuses(commands ...string) {
	r.tb.Helper()
	r.with(func(box *sandbox.Box) string {
		for _, command := range commands {
			if output, exit := r.in(box, command); exit == 0 || exit == 127 || strings.Contains(output, "syntax error") || strings.Contains(output, kept) {
				r.tb.Errorf("%s: status %d\n%s", command, exit, output)
			}
		}
		return ""
	})
}

// hasItsOwn ends the test unless a box is in other namespaces than the test, so that no probe reaches the machine's.
func (r *rig) hasItsOwn(kinds ...string) {
	r.tb.Helper()
	for _, kind := range kinds {
		ours, err := os.Readlink("/proc/self/ns/" + kind)
		must(r.tb, err)
		if strings.TrimSpace(r.allows("readlink /proc/self/ns/"+kind)) == ours {
			r.tb.Fatalf("the box shares the machine's %s namespace", kind)
		}
	}
}

// reports compares what the last box saw, each as "kind verb path" and perhaps its grant's key.
func (r *rig) reports(want ...string) {
	r.tb.Helper()
	var got []string
	for _, seen := range r.seen {
		if seen.Kind != "" {
			got = append(got, strings.TrimSpace(fmt.Sprint(seen.Kind, " ", seen.Touch.Verb, " ", strings.Replace(seen.Touch.Path, r.home, "~", 1), " ", seen.Grant.Key)))
		}
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Compact(slices.Sorted(slices.Values(got)))); diff != "" {
		r.tb.Errorf("-want +got:\n%s", diff)
	}
}

// Root's view is built with other rights than a user's, so root runs the tests again as one.
func TestAllOfItAsAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	need.Time(t)
	if os.Geteuid() != 0 {
		return
	}
	const nobody = 65534
	cmd := exec.Command("/proc/self/exe", "-test.skip=Traced|OrdinaryUser")
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
