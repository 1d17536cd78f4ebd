package sandbox

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"taskwarden/e2e/need"
)

func TestARulesetIsReusedOnlyWhileItsFilesAreTheSame(t *testing.T) {
	if abi() == 0 {
		need.Missing(t, "Landlock")
	}
	for change, reused := range map[string]bool{
		"echo more >>notes; touch work/new .ssh/new": true,
		"touch beside":                false,
		"mv notes .ssh":               false,
		"mv far/a far/b; mkdir far/a": false,
		"mkdir far/later":             false,
	} {
		home := t.TempDir()
		sh := func(script string) {
			if output, err := exec.Command("sh", "-ec", `cd "$0"; `+script, home).CombinedOutput(); err != nil {
				t.Fatalf("%s: %v\n%s", script, err, output)
			}
		}
		sh("mkdir -p .ssh work far/a; touch notes")
		rules := &Rules{Secrets: Paths{home + "/.ssh"}, Write: Paths{home + "/work", home + "/far/a", home + "/far/later"}}
		need.Eventually(t, "a ruleset to be kept", func() bool {
			file, err := rules.Ruleset()
			if err != nil {
				t.Fatal(err)
			}
			file.Close()
			return recent.find(rules.key()).Close() == nil
		})
		// Other tests change the folders above the home folder.
		recent.mu.Lock()
		set := recent.byRules[rules.key()]
		for (Paths{set.sights[0].path}).Covers(home) && set.sights[0].path != home {
			set.sights = set.sights[1:]
		}
		recent.mu.Unlock()

		sh(change)
		if found := recent.find(rules.key()).Close() == nil; found != reused {
			t.Errorf("after %s: reused is %v", change, found)
		}
		if rules.Write = rules.Write[:1]; recent.find(rules.key()) != nil {
			t.Error("narrower rules got the same ruleset")
		}
	}
}

func TestAFolderThatHasJustChangedIsNotTrusted(t *testing.T) {
	if !see(os.DevNull, false).settled() || (sight{changed: time.Now().Add(time.Second).UnixNano()}).settled() {
		t.Error("only a change in the past is settled")
	}
}
