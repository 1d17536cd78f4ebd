package e2e_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"taskwarden/e2e/need"
)

var cluster = flag.Bool("cluster", false, "also run the workers' tests on Kubernetes, inside e2e/cluster/run.sh")

// farSide is a worker named box, with a home folder of its own and none of the supervisor's variables.
type farSide struct {
	*project
	kind, home string
	// env is all that its processes start with.
	env []string
	// sshd leads its own network namespace, and namespace is the test's in the cluster.
	sshd      int
	namespace string
}

// onEveryKind runs a test on each kind of worker. CI has only those that it names.
func onEveryKind(t *testing.T, inCI string, test func(*testing.T, string)) {
	t.Parallel()
	for _, kind := range []string{"here", "pipe", "ssh", "kubernetes"} {
		t.Run(kind, func(t *testing.T) {
			if kind != inCI {
				need.Soak(t)
			}
			if kind == "kubernetes" {
				onlyInCluster(t)
			}
			t.Parallel()
			test(t, kind)
		})
	}
}

func onlyInCluster(t *testing.T) {
	if t.Helper(); !*cluster {
		t.Skip("`just cluster` runs this")
	}
}

// farSide prepares a worker's machine. Both sides get the variables.
func (p *project) farSide(kind string, variables ...string) *farSide {
	f := &farSide{project: p, kind: kind, home: filepath.Join(p.root, "far")}
	must(p.tb, os.MkdirAll(f.home, 0o755))
	p.env = append(p.env, variables...)
	f.env = slices.Concat([]string{"NOTES=" + p.notes, "E2E_ROOT=" + p.root, "GIT_CONFIG_NOSYSTEM=1", "GORACE=atexit_sleep_ms=0"}, variables)
	switch kind {
	case "ssh":
		f.startSSHD()
		f.setProfile(filepath.Dir(program(p.tb)))
	case "kubernetes":
		f.makeNamespace()
	}
	return f
}

// list adds the worker to the user's settings, with more keys.
func (f *farSide) list(more string) *farSide {
	way := map[string]string{"pipe": f.command("taskwarden", "worker"), "ssh": `ssh = "box"`, "kubernetes": f.pods("") + "\nsandbox = \"off\""}[f.kind]
	f.addWorker("box", way+"\n"+more)
	return f
}

func (p *project) addWorker(name, keys string) {
	file := filepath.Join(p.home, ".config/taskwarden/config.toml")
	p.write(file, fmt.Sprintf("%s\n[[workers]]\nname = %q\n%s\n", p.read(file), name, keys))
}

// command is the key for a program that runs with the far side's variables alone.
func (f *farSide) command(argv ...string) string {
	words := slices.Concat([]string{"env", "-i", "HOME=" + f.home, "PATH=" + filepath.Dir(program(f.tb))}, f.env, argv)
	for i, word := range words {
		words[i] = fmt.Sprintf("%q", word)
	}
	return "command = [" + strings.Join(words, ", ") + "]"
}

// inFront puts a program at the front of the supervisor's PATH.
func (p *project) inFront(name, script string) {
	p.write(filepath.Join(p.root, "front", name), "#!/bin/sh\n"+script+"\n")
	p.env = append(p.env, "PATH="+filepath.Join(p.root, "front")+":"+filepath.Dir(program(p.tb)))
}

// sshdScript gives sshd its own users, so that it reads no real home folder.
const sshdScript = `set -e; ip link set lo up
mount -t tmpfs none /run; mkdir /run/sshd; mount --bind passwd /etc/passwd
LD_LIBRARY_PATH=$(echo "$0"/usr/lib/*-linux-*) exec "$0/usr/sbin/sshd" -D -e -f /dev/null -h "$PWD/host" -o ListenAddress=127.0.0.1:2222 \
	-o AuthorizedKeysFile="$PWD/user.pub" -o StrictModes=no -o PidFile=none -o PermitUserRC=no`

func (f *farSide) startSSHD() {
	need.Root(f.tb)
	need.Program(f.tb, "ssh")
	unpacked, dir := filepath.Join(need.Tools(), "sshd"), filepath.Join(f.root, "ssh")
	if !f.exists(filepath.Join(unpacked, "usr/sbin/sshd")) {
		need.Missing(f.tb, "sshd")
	}
	f.write(dir+"/passwd", "far:*:0:0::"+f.home+":/bin/sh\nsshd:*:65534:65534::/run/sshd:/bin/false\n")
	for _, key := range []string{"host", "user"} {
		f.output("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", dir+"/"+key)
	}
	f.write(dir+"/known", "[127.0.0.1]:2222 "+f.read(dir+"/host.pub"))
	f.write(dir+"/config", fmt.Sprintf("Host box\nHostName 127.0.0.1\nPort 2222\nUser far\nIdentityFile %s/user\nIdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile %[1]s/known\n", dir))
	cmd := f.project.command("unshare", "--net", "--mount", "sh", "-c", sshdScript, unpacked)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + filepath.Dir(program(f.tb))}
	launch(f.tb, cmd).prints("Server listening")
	f.sshd = cmd.Process.Pid
	f.inFront("ssh", fmt.Sprintf(`exec nsenter --net=/proc/%d/ns/net %s/ssh -F %s/config "$@"`, f.sshd, filepath.Dir(program(f.tb)), dir))
}

// setProfile also prints a banner, without a last line break.
func (f *farSide) setProfile(path string) {
	f.write(f.home+"/.profile", fmt.Sprintf("export PATH=%s %s\nprintf 'Welcome to box.\\nYou have mail.'\n", path, strings.Join(f.env, " ")))
}

const workerImage = "localhost/worker:1"

var (
	imageOnce sync.Once
	libraries = regexp.MustCompile(`/\S+`)
)

// importImage makes an image of the program, git and busybox.
func importImage(tb testing.TB) {
	root, bin := tb.TempDir(), filepath.Dir(program(tb))
	programs := []string{bin + "/taskwarden", bin + "/git", filepath.Join(need.Tools(), "kube/deb/bin/busybox")}
	loaded, _ := exec.Command("ldd", programs[:2]...).Output()
	script := `set -e; mkdir bin etc root; mkdir -m 1777 tmp; echo root:x:0:0::/root:/bin/sh >etc/passwd
		cp -L "$1" "$2" "$3" bin; chroot . /bin/busybox --install -s /bin; shift 3; cp -L --parents "$@" .; import-image ` + workerImage + " ."
	needed := slices.DeleteFunc(libraries.FindAllString(string(loaded), -1), func(path string) bool { return strings.HasSuffix(path, ":") })
	cmd := exec.Command("sh", slices.Concat([]string{"-c", script, "sh"}, programs, slices.Compact(slices.Sorted(slices.Values(needed))))...)
	cmd.Dir = root
	if said, err := cmd.CombinedOutput(); err != nil {
		tb.Fatalf("make the image: %v\n%s", err, said)
	}
}

// admin runs kubectl with all rights, in the test's namespace.
func (f *farSide) admin(args ...string) string {
	f.tb.Helper()
	cmd := exec.Command(filepath.Join(need.Tools(), "kube/conda/bin/kubectl"), append([]string{"--namespace", f.namespace}, args...)...)
	cmd.Env = []string{"HOME=" + f.root, "KUBECONFIG=" + os.Getenv("TASKWARDEN_TEST_KUBECONFIG")}
	r := launch(f.tb, cmd).wait()
	same(f.tb, fmt.Sprint("kubectl ", args, ": ", r.stderr), r.exit, 0)
	return strings.TrimSpace(r.stdout)
}

// makeNamespace gives the supervisor a context with the role that we ship, and no other rights.
func (f *farSide) makeNamespace() {
	imageOnce.Do(func() { importImage(f.tb) })
	f.namespace = filepath.Base(f.root)
	f.admin("create", "namespace", f.namespace)
	role, err := filepath.Abs("../docs/kubernetes/role.yaml")
	must(f.tb, err)
	f.admin("create", "--validate=false", "-f", role)
	f.admin("create", "serviceaccount", "supervisor")
	f.admin("create", "serviceaccount", "agents")
	f.admin("create", "rolebinding", "supervisor", "--role=taskwarden-supervisor", "--serviceaccount="+f.namespace+":supervisor")
	secret := []string{"create", "secret", "generic", "variables"}
	for _, entry := range f.env {
		secret = append(secret, "--from-literal="+entry)
	}
	f.admin(secret...)
	authority := filepath.Join(filepath.Dir(os.Getenv("TASKWARDEN_TEST_KUBECONFIG")), "apiserver.crt")
	f.write(filepath.Join(f.project.home, ".kube/config"), fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "work",
		"clusters": [{"name": "test", "cluster": {"server": "https://127.0.0.1:6443", "certificate-authority": %q}}], "users": [{"name": "me", "user": {"token": %q}}],
		"contexts": [{"name": "work", "context": {"cluster": "test", "user": "me", "namespace": %q}}, {"name": "other", "context": {"cluster": "test", "user": "me", "namespace": "other"}}]}`,
		authority, f.admin("create", "token", "supervisor"), f.namespace))
	f.inFront("kubectl", `exec `+filepath.Join(need.Tools(), "kube/conda/bin/kubectl")+` "$@"`)
}

// pods is the key for the cluster. more has further members, each after a comma.
func (f *farSide) pods(more string) string {
	return fmt.Sprintf(`kubernetes = { image = %q, service_account = "agents", secrets = ["variables"]%s }`, workerImage, more)
}

// leavesNothing waits until no process, Job or pod is left.
func (f *farSide) leavesNothing() {
	f.tb.Helper()
	f.quiet()
	if f.kind == "kubernetes" {
		need.Eventually(f.tb, "every Job to go", func() bool { return f.admin("get", "jobs,pods", "-o", "name") == "" })
	}
}

// running lists the project's processes whose command line, with spaces between its words, matches.
func (p *project) running(pattern string) []int {
	return slices.DeleteFunc(p.processes(), func(pid int) bool {
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		return !regexp.MustCompile(pattern).Match(bytes.TrimSpace(bytes.ReplaceAll(line, []byte{0}, []byte{' '})))
	})
}
