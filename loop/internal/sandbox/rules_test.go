package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

func TestValidateNamesTheKeyAndTheWayOut(t *testing.T) {
	for want, settings := range map[string]Settings{
		`sandbox.mode is "loose": use "on" or "off"`:             {Mode: "loose"},
		`sandbox.write has "data": start the path with / or ~/`:  {Write: []string{"data"}},
		`sandbox.read has "~other": start the path with / or ~/`: {Read: []string{"~other"}},
		`sandbox.sockets has the pattern "/run/*.sock"`:          {Sockets: []string{"/run/*.sock"}},
	} {
		if _, err := Build(settings, Layout{}); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestCoversStopsAtNames(t *testing.T) {
	for path, want := range map[string]bool{"/a/b": true, "/a/b/c": true, "/a/bc": false, "/a": false} {
		if got := (Paths{"/a/b"}).Covers(path); got != want || !(Paths{"/"}).Covers(path) {
			t.Errorf("%s: got %v", path, got)
		}
	}
}

func TestWarningsNameGrantsThatUndoTheSandbox(t *testing.T) {
	home := t.TempDir()
	for _, dir := range []string{"code/shop", ".ssh", "bin", "data"} {
		if err := os.MkdirAll(filepath.Join(home, dir), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	layout := Layout{Checkout: home + "/code/shop", Protected: []string{"~/.task"}, Env: []string{"HOME=" + home, "PATH=" + home + "/bin"}}
	for grant, want := range map[string]string{
		"~/data":          "",
		"~/code":          "the write grant on ~/code lets agents change ~/code/shop: grant a narrower path",
		"~/.task":         "the write grant on ~/.task lets agents change ~/.task: grant a narrower path",
		"~/code/shop/out": "agents can change part of ~/code/shop, through the write grant on ~/code/shop/out",
		"~/.ssh":          "the write grant on ~/.ssh opens secrets such as ~/.ssh: grant a narrower path",
		"~/bin":           "the write grant on ~/bin lets agents put programs in ~/bin, which is on your PATH",
	} {
		got := strings.Join(Warnings(Settings{Write: []string{grant}}, layout), "\n")
		if got = strings.ReplaceAll(got, home, "~"); got != want {
			t.Errorf("%s: got %q, want %q", grant, got, want)
		}
	}
	if got := Warnings(Settings{Mode: Off}, layout); len(got) != 1 {
		t.Errorf("with the sandbox off: %q", got)
	}
}

func TestExplainNamesSomethingThatCanBeGranted(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	if err := os.Mkdir(home+"/data", 0o755); err != nil {
		t.Fatal(err)
	}
	rules := &Rules{Home: home, Protected: Paths{home + "/shop"}}
	for _, test := range [][2]string{
		{rules.ExplainWrite(home + "/data/new/file"), `[sandbox] write = ["~/data"]`},
		{rules.ExplainWrite(home + "/.tool/state"), `create it, and set [sandbox] write = ["~/.tool"]`},
		{rules.ExplainWrite(home + "/shop/code"), ""},
		{rules.ExplainWrite(home), ""},
		{ExplainRead(home + "/.ssh/id"), `[sandbox] read = ["~/.ssh/id"]`},
		{ExplainSocket("/run/db.sock"), `[sandbox] sockets = ["/run/db.sock"]`},
	} {
		if got, want := test[0], test[1]; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// Older kernels refuse a ruleset that names a right which they lack.
func TestOlderKernelsAreAskedOnlyForWhatTheyHave(t *testing.T) {
	for version, says := range map[int]string{
		0: "agents run with all your rights",
		2: "it cannot restrict truncation, signals, unix sockets",
		5: "truncation; it cannot restrict signals, unix sockets",
		8: "signals; it cannot restrict unix sockets",
		9: "restricts writes, secret reads, truncation, signals, unix sockets",
	} {
		e, attr := enforcement(version), restrictions(version)
		if !strings.Contains(e.String(), says) {
			t.Errorf("ABI %d: %s", version, e)
		}
		if e.Truncation != (attr.HandledAccessFS&ll.AccessFSTruncate != 0) || e.Signals != (attr.Scoped != 0) ||
			e.Sockets != (attr.HandledAccessFS&ll.AccessFSResolveUnix != 0) {
			t.Errorf("ABI %d: asked for %+v, and said %+v", version, attr, e)
		}
	}
}
