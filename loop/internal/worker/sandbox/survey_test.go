package sandbox_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"taskwarden/e2e/target"
	"taskwarden/loop/internal/sys/proc"
	"taskwarden/loop/internal/worker/sandbox"
	"taskwarden/loop/internal/worker/sandbox/policy"
)

// loads is a program that needs a file of its installation.
func loads(path string) string {
	return "#!/bin/sh\ncat \"$(dirname \"$(readlink -f \"$0\")\")/" + path + "\"\n"
}

func TestProgramsComeWithTheirInstallations(t *testing.T) {
	inBothSandboxes(t, func(t *testing.T, r *rig) {
		for program, needs := range map[string]string{
			".acme/1.2/bin/dotted": "../rules/a", "sdk/go9/bin/plain": "../lib/a", ".local/share/cli/versions/2.1": "helper",
			".npm-global/lib/node_modules/x/cli.js": "../y/index.js", ".env9/libexec/manager": "../versions/9", ".agents/own": "rules",
		} {
			r.write(program[:strings.LastIndexByte(program, '/')+1]+needs, "")
			r.write(program, loads(needs))
		}
		r.link(".local/bin/linked", "../share/cli/versions/2.1")
		r.link(".local/bin/packaged", r.path(".npm-global/lib/node_modules/x/cli.js"))
		r.write(".local/bin/shim", "#!/bin/sh\nexec \"$HOME/.env9/libexec/manager\"\n")
		r.link("current", "sdk/go9")
		r.setenv("PATH=~/.acme/1.2/bin:~/current/bin:~/.local/bin:/usr/bin:/bin")
		r.project.Commands = [][]string{{r.path(".agents/own")}}
		r.allows("dotted; plain; linked; packaged; shim; ~/.agents/own; bash -lc 'dotted' || [ -n \"$GIT_CONFIG_GLOBAL\" ]")
	})
}

func TestAProgramBringsNothingPrivateWithIt(t *testing.T) {
	inBothSandboxes(t, func(t *testing.T, r *rig) {
		for _, name := range []string{
			"code/blog/.git/HEAD", "code/blog/lib/post.rb", "code/blog/draft", "Documents/tax", "go/src/other/main.go", ".local/share/mail/1",
			".dotfiles/.git/HEAD", ".dotfiles/zshrc", ".cloud/credentials", ".cloud/state", "Downloads/scan",
		} {
			r.write(name, kept)
		}
		must(t, os.Chmod(r.path(".cloud/state"), 0o600))
		r.write(".cloud/config.yml", "region: eu\naccess_token: a1B2c3D4e5F6g7H8i9J0k1L2\n")
		path := "PATH=~:/usr/bin:/bin"
		for _, dir := range []string{"code/blog", "Documents", "go", ".local", ".dotfiles", ".cloud"} {
			r.write(dir+"/bin/tool", "#!/bin/sh\n")
			path += ":~/" + dir + "/bin"
		}
		r.write("Downloads/tool", "#!/bin/sh\n")
		r.link(".local/bin/downloaded", r.path("Downloads/tool"))
		r.setenv(path)
		r.project.Commands = [][]string{{"cat", r.path("notes/a"), r.path("notes")}}
		r.allows("for dir in code/blog Documents go .local .dotfiles .cloud; do ~/$dir/bin/tool; done; downloaded")
		r.refuses("cat ~/code/blog/draft", "cat ~/code/blog/.env", "cat ~/Documents/tax", "cat ~/go/src/other/main.go", "cat ~/.local/share/mail/1", "cat ~/.dotfiles/zshrc",
			"cat ~/.cloud/credentials", "cat ~/.cloud/state", "grep a1B2 ~/.cloud/config.yml", "cat ~/Downloads/scan", "cat ~/notes/a")
	})
}

func TestOnlyToolsVariablesShowAFolder(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"libs/py/pad.py", ".sdk/data", "jdk/bin/x", "jdk/lib/y", "jdk/conf/z", "vault/diary", "money/book", "code/old/a", "kube/config"} {
		r.write(name, kept)
	}
	r.write("certs/corp.pem", "-----BEGIN CERTIFICATE-----\n")
	r.setenv("PYTHONPATH=~/libs/py", "ACME_HOME=~/.sdk", "JDK_HOME=~/jdk", "SSL_CERT_FILE=~/certs/corp.pem",
		"NOTES_DIR=~/notes", "VAULT_PATH=~/vault", "LEDGER_FILE=~/money/book", "OLDPWD=~/code/old", "KUBECONFIG=~/kube/config", "GOCACHE=~", "PYTHONHOME_=~")
	r.allows("cat ~/libs/py/pad.py ~/.sdk/data ~/jdk/conf/z ~/certs/corp.pem")
	r.refuses("cat ~/notes/a", "cat ~/vault/diary", "cat ~/money/book", "cat ~/code/old/a", "cat ~/kube/config")
}

func TestSettingsComeWithoutTheirTokens(t *testing.T) {
	r := newRig(t)
	r.write("dotfiles/npmrc", "fund=false\n//packages.invalid/:_authToken=npm_a1B2c3D4e5F6g7H8\n")
	r.write("dotfiles/other", kept)
	r.link(".npmrc", "dotfiles/npmrc")
	r.write(".config/sort/rules.toml", "strict = true\n")
	r.write(".config/sort/auth.json", kept)
	r.project.Commands, r.project.GitConfig = [][]string{{"sort", "-c"}}, "[user]\nname = User\n"
	if got := r.allows("cat ~/.npmrc ~/.config/sort/rules.toml; git config user.name"); strings.Contains(got, "a1B2") || !strings.Contains(got, "fund=false") || !strings.HasSuffix(got, "strict = true\nUser\n") {
		t.Errorf("got %q", got)
	}
	r.refuses("cat ~/dotfiles/other", "cat ~/.config/sort/auth.json")
	r.settings.Read = []string{"~/.npmrc"}
	r.allows("grep a1B2 ~/.npmrc")
}

func TestGrantsThatUndoTheSandboxAreWarnedOf(t *testing.T) {
	r := newRig(t)
	r.settings.Write = []string{"~/notes"}
	if warnings := policy.Warnings(r.settings, r.project); warnings != nil {
		t.Errorf("got %q", warnings)
	}
	r.settings.Write = []string{"~"}
	if warnings := strings.Join(policy.Warnings(r.settings, r.project), "\n"); !strings.Contains(warnings, "change "+r.path("shop")) || !strings.Contains(warnings, "opens secrets") {
		t.Errorf("got %q", warnings)
	}
}

// BenchmarkTargetView measures what the view adds to a phase, for a home folder
// with six installations and caches, against the same phase with the sandbox off.
func BenchmarkTargetView(b *testing.B) {
	r := newRig(b)
	for _, name := range []string{".a/bin/a", ".b/bin/b", ".local/bin/c", ".npm/x", ".cache/go-build/x", "go/pkg/mod/x"} {
		r.write(name, "")
	}
	r.setenv("PATH=~/.a/bin:~/.b/bin:~/.local/bin:/usr/bin:/bin")
	site, err := sandbox.Survey(r.settings, r.project)
	must(b, err)
	defer site.Close()
	var took [2][]time.Duration
	for i := range 202 * b.N {
		phase, began := r.phase, time.Now()
		phase.Unconfined = i%2 == 0
		box, err := site.Open(phase)
		must(b, err)
		process, err := box.Start(b.Context(), proc.Spec{Argv: []string{"true"}})
		must(b, err)
		process.Wait()
		must(b, box.Close())
		took[i%2] = append(took[i%2], time.Since(began))
	}
	median := func(times []time.Duration) float64 {
		return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
	}
	target.AtMost(b, 10, median(took[1])-median(took[0]), "ms-added")
	b.ReportMetric(median(took[1])/median(took[0]), "view/off")
}
