package sandbox_test

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"taskwarden/e2e/need"
	"taskwarden/loop/internal/proc"
	"taskwarden/loop/internal/sandbox"
)

// box is a scratch home folder with a checkout, secrets and a workspace.
type box struct {
	t        *testing.T
	home     string
	settings sandbox.Settings
	layout   sandbox.Layout
}

func newBox(t *testing.T) *box {
	t.Helper()
	t.Parallel()
	if !sandbox.Enforced().Files {
		need.Missing(t, "Landlock")
	}
	// t.TempDir's names are too long for a socket.
	home, err := os.MkdirTemp("", "box")
	must(t, err)
	t.Cleanup(func() { must(t, proc.RemoveAll(home)) })
	b := &box{t: t, home: home}
	b.layout = sandbox.Layout{
		Workspace: b.path("state/work"), Temp: b.path("state/tmp"), Checkout: b.path("shop"), Protected: []string{"~/.task"},
		Env: []string{"HOME=" + home, "PATH=" + filepath.Join(need.Tools(), "bin") + ":" + os.Getenv("PATH")},
	}
	for _, name := range []string{
		"state/work/code", "shop/code", "shop/.env", "shop/.env.local", "shop/.env.example", "shop/.git/config", "shop/keys/a.pem",
		".task/pending.data", ".bashrc", "data/table", ".ssh/id", ".aws/credentials", ".config/gcloud/token", ".config/editor/rc", ".netrc",
	} {
		b.write(name, "# kept\n")
	}
	return b
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (b *box) path(name string) string { return filepath.Join(b.home, name) }

func (b *box) write(name, content string) {
	b.t.Helper()
	must(b.t, os.MkdirAll(filepath.Dir(b.path(name)), 0o755))
	must(b.t, os.WriteFile(b.path(name), []byte(content), 0o644))
}

func (b *box) run(confined bool, script string) (string, int) {
	b.t.Helper()
	var output bytes.Buffer
	spec := proc.Spec{Argv: []string{"bash", "-ec", script}, Dir: b.layout.Workspace, Env: b.layout.Env, Stdout: &output, Stderr: &output}
	if confined {
		var err error
		spec.Sandbox, err = sandbox.Build(b.settings, b.layout)
		must(b.t, err)
	}
	keeper := proc.NewKeeper(proc.Options{})
	defer keeper.Close()
	p, err := keeper.Start(b.t.Context(), spec)
	must(b.t, err)
	exit := p.Wait()
	must(b.t, exit.Err)
	return output.String(), exit.Code
}

func (b *box) outside(script string) {
	b.t.Helper()
	if output, code := b.run(false, script); code != 0 {
		b.t.Fatalf("outside the sandbox, %s: exit %d\n%s", script, code, output)
	}
}

func (b *box) allows(scripts ...string) (output string) {
	b.t.Helper()
	for _, script := range scripts {
		var code int
		if output, code = b.run(true, script); code != 0 {
			b.t.Errorf("%s: exit %d\n%s", script, code, output)
		}
	}
	return output
}

// refuses insists on the kernel's refusal, so that a mistake in a script cannot pass.
func (b *box) refuses(scripts ...string) {
	b.t.Helper()
	for _, script := range scripts {
		output, code := b.run(true, script)
		if code == 0 || !strings.Contains(output, "Permission denied") && !strings.Contains(output, "not permitted") && !strings.Contains(output, "cross-device") {
			b.t.Errorf("%s was not refused: exit %d\n%s", script, code, output)
		}
	}
}

func TestOrdinaryWorkIsAllowed(t *testing.T) {
	newBox(t).allows(
		"echo new >code; mkdir -p a/b; mv code a/b; ln -s a/b link; ln a/b/code hard; mkfifo pipe; truncate -s0 hard; rm -r a",
		`f=$(mktemp); case $f in ~/state/tmp/*) ;; *) exit 1;; esac; mv "$f" moved`,
		"echo >/dev/null; echo >/dev/stderr; head -c1 /dev/urandom; cat <(echo); cat /proc/self/status",
		"cat ~/shop/code ~/shop/.env.example ~/shop/.git/config ~/.config/editor/rc ~/.bashrc /etc/passwd",
		"script -qec 'test -t 0' /dev/null",
		"sleep 300 & kill $!",
		"git init -q .; git add .; git -c user.name=a -c user.email=a@example.com commit -qm one; git gc -q",
	)
}

func TestWritesOutsideAreRefused(t *testing.T) {
	b := newBox(t)
	for _, name := range []string{"shop/code", "shop/.git/config", ".task/pending.data", ".bashrc", "data/table"} {
		path := b.path(name)
		b.refuses("echo >>"+path, "rm "+path, "mv "+path+" .", "cp code new; mv new "+path, "touch "+path+".new",
			"ln -sf "+path+" soft; echo >soft", "ln "+path+" hard", "echo >/proc/self/root"+path)
		if sandbox.Enforced().Truncation {
			b.refuses(`perl -e 'truncate($ARGV[0], 0) or die $!' ` + path)
		}
		if data, _ := os.ReadFile(path); string(data) != "# kept\n" {
			t.Errorf("%s now holds %q", name, data)
		}
		b.outside("rm -f " + filepath.Base(name) + "; echo >code")
	}
	b.refuses("mkdir ~/new", "mkdir ../beside", "ln -s x ~/link")
}

func TestSecretsAreHidden(t *testing.T) {
	b := newBox(t)
	b.layout.Secrets = []string{"keys/*.pem", "~/data", "/no/such/path"}
	b.outside("mkdir ~/dotfiles; mv ~/.aws ~/dotfiles/aws; ln -s dotfiles/aws ~/.aws; ln -s .ssh ~/alias")
	for _, name := range []string{
		".ssh/id", "alias/id", ".aws/credentials", "dotfiles/aws/credentials", ".config/gcloud/token", ".netrc",
		"shop/.env", "shop/.env.local", "shop/keys/a.pem", "data/table",
	} {
		b.refuses("cat ~/"+name, "ln -sf ~/"+name+" soft; cat soft", "ln -L ~/"+name+" hard")
	}
	b.allows("echo copy >.env; cat .env")
}

func TestSettingsLoosenExactlyWhatTheyName(t *testing.T) {
	b := newBox(t)
	b.settings = sandbox.Settings{Read: []string{"~/.aws"}, Write: []string{"~/data", b.path(".bashrc"), "~/missing"}}
	b.allows("cat ~/.aws/credentials", "echo >~/data/new; rm ~/data/table", "echo >>~/.bashrc")
	b.refuses("echo >~/.aws/credentials", "cat ~/.ssh/id", "rm ~/.bashrc", "echo >~/shop/code")
	b.settings = sandbox.Settings{Mode: sandbox.Off}
	b.allows("cat ~/.ssh/id >~/shop/code")
	b.settings, b.layout.Unconfined = sandbox.Settings{}, true
	b.allows("cat ~/.ssh/id >~/shop/code")
}

func TestAReviewerCannotChangeTheWorkspace(t *testing.T) {
	b := newBox(t)
	b.layout.ReadOnly = true
	b.allows("cat code >$TMPDIR/copy")
	b.refuses("echo >code", "touch new", "rm code")
}

func TestAnAgentHasItsOwnLoginOnly(t *testing.T) {
	b := newBox(t)
	b.write(".codex/auth.json", "{}")
	b.write(".claude/.credentials.json", "{}")
	b.layout.State = []string{"~/.codex", "~/.fresh", "~/.later.json"}
	b.allows("cp ~/.codex/auth.json ~/.codex/next; mv ~/.codex/next ~/.codex/auth.json", "touch ~/.fresh/session", "test ! -e ~/.later.json")
	b.refuses("cat ~/.claude/.credentials.json")
}

func TestACacheVariableCannotOpenTheHomeFolder(t *testing.T) {
	b := newBox(t)
	b.layout.Env = append(b.layout.Env, "GOCACHE="+b.home, "CARGO_TARGET_DIR="+b.path("shop"), "npm_config_cache="+b.path("shop/.git"))
	b.refuses("echo >~/.bashrc", "echo >~/shop/code", "echo >~/shop/.git/config")
}

func TestOtherProcessesAreOutOfReach(t *testing.T) {
	b := newBox(t)
	if !sandbox.Enforced().Signals {
		need.Missing(t, "Landlock ABI 6")
	}
	other := exec.Command("sleep", "300")
	must(t, other.Start())
	defer func() { _, _ = other.Process.Kill(), other.Wait() }()
	pid := fmt.Sprint(other.Process.Pid)
	b.refuses("kill "+pid, "cat /proc/"+pid+"/environ", "kill -0 $PPID")
	b.allows("grep -q 'NoNewPrivs:.1' /proc/self/status") // So sudo gains nothing.
}

func TestOnlyGrantedSocketsAreReached(t *testing.T) {
	b := newBox(t)
	if !sandbox.Enforced().Sockets {
		need.Missing(t, "Landlock ABI 9")
	}
	need.Program(t, "python3")
	for _, address := range []string{b.path("ours"), b.path("granted"), b.path("other"), "@" + b.home} {
		listener, err := net.Listen("unix", address)
		must(t, err)
		defer listener.Close()
	}
	connect := func(address string) string {
		return `python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect("` + address + `")'`
	}
	b.layout.Sockets, b.settings.Sockets = []string{b.path("ours")}, []string{"~/granted"}
	b.allows(connect(b.path("ours")), connect(b.path("granted")),
		`python3 -c 'import socket as s; a=s.socket(s.AF_UNIX); a.bind("own"); a.listen(); s.socket(s.AF_UNIX).connect("own")'`)
	b.refuses(connect(b.path("other")), connect(`\0`+b.home))
}

func TestEvenRootCannotTypeIntoAnotherTerminal(t *testing.T) {
	b := newBox(t)
	need.Root(t)
	master, terminal, err := pty.Open()
	must(t, err)
	defer master.Close()
	defer terminal.Close()
	push := `perl -e 'sysopen(T, $ARGV[0], 0402); $key = "a"; ioctl(T, 0x5412, $key) or die $!' ` + terminal.Name()
	b.outside(push)
	if output, code := b.run(true, push); code == 0 {
		t.Errorf("a key was pushed: %s", output)
	}
}

func TestRootLosesTheCapabilitiesThatReachAround(t *testing.T) {
	b := newBox(t)
	need.Root(t)
	var held uint64
	_, err := fmt.Sscanf(b.allows("grep CapPrm /proc/self/status"), "CapPrm: %x", &held)
	must(t, err)
	if held&(1<<unix.CAP_SYS_ADMIN|1<<unix.CAP_SYS_MODULE|1<<unix.CAP_BPF) != 0 || held&(1<<unix.CAP_CHOWN) == 0 {
		t.Errorf("it holds %x", held)
	}
}

func TestSecretsAreHiddenWhereAVariableMovedThem(t *testing.T) {
	b := newBox(t)
	moved := []string{"codex/auth.json", "kube/a", "kube/b", "share/amp/secrets.json"}
	for _, name := range append(moved, "codex/config.toml") {
		b.write(name, "kept")
	}
	b.layout.Env = append(b.layout.Env, "CODEX_HOME="+b.path("codex"), "KUBECONFIG="+b.path("kube/a")+":"+b.path("kube/b"),
		"XDG_DATA_HOME="+b.path("share"), "NETRC=/dev/null", "GNUPGHOME="+b.home)
	for _, name := range moved {
		b.refuses("cat ~/" + name)
	}
	b.allows("cat ~/codex/config.toml ~/.bashrc /dev/null")
	b.layout.State = []string{b.path("codex")}
	b.allows("cat ~/codex/auth.json")
}

func TestALinkLeftInAGrantedFolderWidensNoLaterGrant(t *testing.T) {
	b := newBox(t)
	b.outside("mkdir ~/.agent ~/big; ln -s big ~/mine; ln -s .agent/real ~/.agent.json")
	b.layout.State = []string{"~/.agent", "~/.agent/settings.json", "~/.agent.json"}
	b.settings = sandbox.Settings{Write: []string{"~/.cache", "~/mine"}, Read: []string{"~/.agent/key"}}
	b.outside("mkdir ~/.cache")
	b.allows("ln -s ~/shop ~/.agent/settings.json; ln -s ~/data ~/.agent/real; ln -s ~/.ssh ~/.agent/key; rm -rf ~/.cache/go-build; ln -s ~/.bashrc ~/.cache/go-build")
	b.refuses("echo >~/shop/code", "echo >~/data/table", "cat ~/.ssh/id", "echo >>~/.bashrc")
	b.allows("echo >~/mine/file") // The user's own link is followed.
}
