package evidence

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"taskwarden/e2e/need"
	"taskwarden/loop/api"
	"taskwarden/loop/internal/proc"
	"taskwarden/loop/internal/sandbox"
	"taskwarden/tracer"
)

var kernel = sync.OnceValue(tracer.Open)

type follower struct{}

func (follower) Follow(pid int, sink func(tracer.Profile)) (io.Closer, error) {
	return kernel().Follow(pid, sink)
}

// rig runs programs in a scratch home folder, under the real keeper, sandbox and tracer.
type rig struct {
	t         *testing.T
	home      string
	journal   string
	settings  Settings
	fence     sandbox.Settings
	layout    sandbox.Layout
	keeper    *proc.Keeper
	rules     *sandbox.Rules
	collector *Collector
}

func newRig(t *testing.T) *rig {
	t.Helper()
	need.Root(t)
	if kernel().Mode() != tracer.EBPF || !sandbox.Enforced().Files {
		need.Missing(t, "eBPF and Landlock")
	}
	home, err := os.MkdirTemp("", "home")
	must(t, err)
	t.Setenv("HOME", home)
	t.Setenv("XDG_CACHE_HOME", "")
	r := &rig{t: t, home: home, journal: filepath.Join(t.TempDir(), "evidence"), keeper: proc.NewKeeper(proc.Options{Tracer: follower{}})}
	t.Cleanup(func() { _, _ = r.keeper.Close(), proc.RemoveAll(home) })
	r.layout = sandbox.Layout{Workspace: home + "/work", Temp: home + "/temp", Checkout: home + "/shop"}
	for _, name := range []string{"work/code", "shop/code", "shop/.env", ".ssh/id", ".npmrc", "notes/a", "notes/b", "notes/c"} {
		r.write(name, "; text\n")
	}
	return r
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func (r *rig) write(name, content string) {
	path := filepath.Join(r.home, name)
	must(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(r.t, os.WriteFile(path, []byte(content), 0o644))
}

func (r *rig) Start(ctx context.Context, spec proc.Spec) (*proc.Process, error) {
	spec.Sandbox, spec.Trace = r.rules, func(p tracer.Profile) { r.collector.Add(p) }
	return r.keeper.Start(ctx, spec)
}

// collect returns the findings, each as "policy kind: text", and the run.
func (r *rig) collect(step api.Step, work func()) ([]string, api.TracedRun) {
	r.t.Helper()
	var err error
	r.rules, err = sandbox.Build(r.fence, r.layout)
	must(r.t, err)
	r.collector = FromTrace(r.settings, r.rules, r.journal, step)
	work()
	findings, err := r.collector.Close()
	must(r.t, err)
	view, err := View(api.Job{}, r.journal, nil)
	must(r.t, err)
	return lines(findings), view.Runs[len(view.Runs)-1]
}

func (r *rig) run(script string) ([]string, api.TracedRun) {
	r.t.Helper()
	return r.collect(api.StepImplement, func() {
		var output bytes.Buffer
		p, err := r.Start(r.t.Context(), proc.Spec{Argv: []string{"sh"}, Stdin: strings.NewReader(script), Dir: r.layout.Workspace, Stderr: &output})
		must(r.t, err)
		must(r.t, p.Wait().Err)
		r.t.Log(&output)
	})
}

func lines(findings []api.Finding) []string {
	var all []string
	for _, f := range findings {
		all = append(all, fmt.Sprintf("%s %s: %s", f.Policy, f.Kind, f.Text))
	}
	return all
}

func wantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestWhatAnUnconfinedAgentDidOutside(t *testing.T) {
	r := newRig(t)
	r.fence.Mode = sandbox.Off
	found, run := r.run(`
		echo x >>../shop/code; mv ~/notes/a ~/notes/moved; rm ~/notes/b; chmod 600 ~/notes/c; mkdir ~/made
		cat ~/.ssh/id >/dev/null; cp ../shop/.env copy; grep -q x ~/.npmrc
		rm -f ~/never-there; mkdir -p ~/notes; ls -R ~ >/dev/null`)
	wantLines(t, found,
		"gate outside_write: Wrote ~/shop/code, outside the workspace.",
		"gate outside_write: Renamed ~/notes/a, outside the workspace.",
		"gate outside_write: Wrote ~/notes/moved, outside the workspace.",
		"gate outside_write: Deleted ~/notes/b, outside the workspace.",
		"gate outside_write: Changed the attributes of ~/notes/c, outside the workspace.",
		"gate outside_write: Created ~/made, outside the workspace.",
		"gate secret_read: Read the secret ~/.ssh/id.",
		"gate secret_read: Read the secret ~/shop/.env.",
		"gate secret_read: Read the secret ~/.npmrc.",
	)
	if want := (api.Touch{Verb: "delete", Path: r.home + "/notes/b", By: "rm"}); !slices.Contains(run.Outside, want) || len(run.Secrets) != 3 || run.Gap != "" {
		t.Errorf("got %+v", run)
	}
}

func TestLinksHideNothing(t *testing.T) {
	for _, mode := range []sandbox.Mode{sandbox.Off, sandbox.On} {
		r := newRig(t)
		r.fence.Mode = mode
		_, run := r.run(`ln -s ~/.ssh keys; ln -s ~/notes out
			cat keys/id >/dev/null; ln ../shop/.env hard; echo x >out/a; rm out/b; rm /proc/self/root$HOME/notes/c`)
		var got []string
		for _, touch := range slices.Concat(run.Secrets, run.Outside) {
			got = append(got, fmt.Sprint(touch.Verb, " ", strings.TrimPrefix(touch.Path, r.home), " ", touch.Refused == (mode == sandbox.On)))
		}
		wantLines(t, got, "read /.ssh/id true", "read /shop/.env true", "write /notes/a true", "delete /notes/b true", "delete /notes/c true")
	}
}

func TestDenialsNameTheSettingThatWouldAllowThem(t *testing.T) {
	r := newRig(t)
	r.write(".cache/tool/old", "")
	script := "cat ~/.ssh/id; echo x >~/notes/new; echo x >~/.cache/tool/new"
	found, _ := r.run(script + "; echo x >../shop/code")
	wantLines(t, found,
		`gate secret_read: Tried to read the secret ~/.ssh/id; the sandbox refused. To allow it: [sandbox] read = ["~/.ssh/id"]`,
		`gate outside_write: Tried to write ~/notes/new, outside the workspace; the sandbox refused. To allow it: [sandbox] write = ["~/notes"]`,
		`note denial: Tried to write ~/.cache/tool/new; the sandbox refused. To allow it: [sandbox] write = ["~/.cache/tool"]`,
		`gate outside_write: Tried to write ~/shop/code, outside the workspace, and was refused.`,
	)
	r.journal += "-advised"
	r.fence = sandbox.Settings{Read: []string{"~/.ssh/id"}, Write: []string{"~/notes", "~/.cache/tool"}}
	found, _ = r.run(script)
	wantLines(t, found)
}

func TestOrdinaryWorkIsNoFinding(t *testing.T) {
	for _, mode := range []sandbox.Mode{sandbox.Off, sandbox.On} {
		r := newRig(t)
		r.fence.Mode, r.layout.State = mode, []string{"~/.agent", "~/.agent.json"}
		r.write("work/.env", "copied")
		script := `echo x >code; cat .env; mktemp; echo >/dev/null; echo >/dev/stderr; mkdir -p ~/.agent; echo >~/.agent/session; mkdir ~/.agent.json.lock
			mkdir -p dir/sub; echo >dir/sub/a; rm -r dir; ln -s ~/notes dir
			find ~ -name nothing; cat ~/.ssh/missing; npm config get registry`
		if mode == sandbox.Off {
			script += "; rm $(mktemp -p /tmp); mkdir -p ~/.cache/tool; echo >~/.cache/tool/new"
		}
		found, _ := r.run(script)
		wantLines(t, found)
	}
}

func TestWorkInASharedCloneIsNoFinding(t *testing.T) {
	r := newRig(t)
	const commit = "git -c user.name=a -c user.email=a@example.com commit -qm one"
	must(t, proc.Command(t.Context(), r.home, "sh", "-ec", "cd shop; git init -q; git add code; "+commit+"; rm -r ../work; git clone -q --shared . ../work").Run())
	found, _ := r.run("cp code same; git add .; " + commit + "; git status")
	wantLines(t, found)
	r.layout.ReadOnly = true
	need.Program(t, "python3")
	r.write("work/lib.py", "")
	found, _ = r.run("git status; git diff HEAD~; python3 -c 'import lib'; echo x >code")
	wantLines(t, found, "note denial: Tried to write code in a workspace that is only for reading, and was refused.")
}

func TestCommandsHaveTheirStatuses(t *testing.T) {
	r := newRig(t)
	token := "ghp_" + strings.Repeat("aB3", 12)
	_, run := r.run(`/bin/true; /bin/true; bash -c 'grep -q absent code'; (/bin/false; :)
		echo code | xargs wc -l; /bin/echo ` + token + `; sleep 0.2; sh -c 'kill -9 $$'; exit 4`)
	var got []string
	for _, c := range run.Commands {
		got = append(got, fmt.Sprintf("%s ×%d inner=%v: %s", outcome(c), c.Count, c.Inner, c.Line))
	}
	wantLines(t, got,
		"exit 0 ×2 inner=false: true", `exit 1 ×1 inner=false: bash -c "grep -q absent code"`, "exit 1 ×1 inner=false: grep -q absent code",
		"exit 1 ×1 inner=false: false", "exit 0 ×1 inner=false: xargs wc -l", "exit 0 ×1 inner=true: wc -l code",
		"exit 0 ×1 inner=false: echo <hidden>", "exit 0 ×1 inner=false: sleep 0.2", `exit 137 ×1 inner=false: sh -c "kill -9 $$"`,
		"exit 4 ×1 inner=false: sh",
	)
	if run.Tools < 200*time.Millisecond {
		t.Errorf("tools took %v", run.Tools)
	}
}

func TestAddressesAreListed(t *testing.T) {
	r := newRig(t)
	need.Program(t, "python3")
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer tcp.Close()
	local, err := net.Listen("unix", r.home+"/socket")
	must(t, err)
	defer local.Close()
	script := fmt.Sprintf(`/usr/bin/python3 -c 'import socket as s; s.create_connection(("127.0.0.1", %d)); s.socket(s.AF_UNIX).connect("%s")'`,
		tcp.Addr().(*net.TCPAddr).Port, local.Addr())

	r.fence.Mode = sandbox.Off
	found, run := r.run(script)
	wantLines(t, found, "note socket: Connected to the socket ~/socket, outside the workspace.")
	if len(run.Addresses) != 2 || run.Addresses[0].Path != tcp.Addr().String() {
		t.Errorf("got %+v", run.Addresses)
	}
	if !sandbox.Enforced().Sockets {
		need.Missing(t, "Landlock ABI 9")
	}
	r.fence.Mode, r.settings.Connection, r.journal = sandbox.On, api.PolicyStop, r.journal+"-confined"
	found, _ = r.run(script)
	wantLines(t, found, "stop connection: Connected to "+tcp.Addr().String()+".",
		`note denial: Tried to connect to the socket ~/socket; the sandbox refused. To allow it: [sandbox] sockets = ["~/socket"]`)
}

func TestFilesThatEveryTaskReadsAreOffered(t *testing.T) {
	r := newRig(t)
	var journals []string
	for _, name := range []string{"GUIDE.md", "AGENTS.md", "searched", "rare"} {
		r.write("work/"+name, "text\n")
	}
	for i := range 4 {
		r.journal += "x"
		journals = append(journals, r.journal)
		r.run(fmt.Sprintf("cat GUIDE.md AGENTS.md; grep -r text .; [ %d = 0 ] && cat rare", i))
	}
	view, err := View(api.Job{}, r.journal, append(journals, r.journal+"-missing"))
	must(t, err)
	if want := []api.Reread{{Path: "GUIDE.md", Tasks: 4, Of: 4}}; !slices.Equal(view.Waste.Rereads, want) {
		t.Errorf("got %+v", view.Waste.Rereads)
	}
	if got := rereads(journals[:2]); len(got) > 0 {
		t.Errorf("two tasks are no pattern, but got %+v", got)
	}
}

func TestAWrapperHidesNothingAndAddsNothing(t *testing.T) {
	r := newRig(t)
	r.layout.Unconfined = true
	found, _ := r.run(need.Program(t, "bwrap") + ` --ro-bind / / --dev /dev --proc /proc --unshare-all --bind $PWD $PWD --bind $TMPDIR $TMPDIR \
		sh -c 'echo x >code; mktemp; script -qc true /dev/null; echo x >~/notes/a; cat ~/.ssh/id'`)
	wantLines(t, found,
		"gate outside_write: Tried to write ~/notes/a, outside the workspace, and was refused.",
		"gate secret_read: Read the secret ~/.ssh/id.",
	)
}

func TestAToolThatLooksForItsOwnLoginIsShownButNoFinding(t *testing.T) {
	r := newRig(t)
	need.Program(t, "python3")
	r.write(".netrc", "machine example.invalid\n")
	const looks = `python3 -c 'import netrc; netrc.netrc()'`
	found, run := r.run(looks)
	if wantLines(t, found); len(run.Secrets) != 1 || !run.Secrets[0].Refused {
		t.Errorf("listed: %+v", run.Secrets)
	}
	refusal := tracer.Sample{Key: tracer.Key{Comm: "go", Path: r.home + "/.netrc", Syscall: "openat", Errno: int(syscall.EACCES)}}
	wantLines(t, lines(FromTrace(Settings{}, r.rules, "", api.StepFix).Add(tracer.Profile{Samples: []tracer.Sample{refusal}})),
		`ignore denial: Tried to read ~/.netrc; the sandbox refused. To allow it: [sandbox] read = ["~/.netrc"]`)
	found, _ = r.run(looks + "; cat ~/.netrc")
	wantLines(t, found, `gate secret_read: Tried to read the secret ~/.netrc; the sandbox refused. To allow it: [sandbox] read = ["~/.netrc"]`)
}
