package config

import (
	"fmt"
	"strings"
	"testing"
)

const twoWorkers = "[[workers]]\nname = 'box'\nslots = 4\nssh = 'me@box'\n[[workers]]\nname = 'here'\nsandbox = 'Landlock'\n"

func TestWorkersSetTheDefaultsAndCountOnlyInTheUsersOwnFiles(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"2 5 landlock 0": {"user": twoWorkers},
		"2 2 landlock 0": {LocalFile: "parallel = 2\n" + twoWorkers},
		"0 1  1":         {SharedFile: twoWorkers},
		"1 1  1":         {"user": "[[workers]]\nname = 'mine'", LocalFile: twoWorkers, "tracked": ""},
	} {
		c := mustLoad(t, files)
		if got := fmt.Sprintf("%d %d %s %d", len(c.Workers), c.Parallel, c.Sandbox.Mode, len(c.Warnings)); got != want {
			t.Errorf("%v: got %q, want %q", files, got, want)
		}
	}
}

func TestABadWorkerNamesTheWayOut(t *testing.T) {
	for keys, want := range map[string]string{
		"ssh = 'box'":                                     `as in name = "box"`,
		"name = '../x'":                                   `as in name = "box"`,
		"name = 'BOX'\nssh = 'b'":                         "two named",
		"name = 'too'":                                    "this machine twice",
		"name = 'x'\nssh = '-oProxyCommand=x'":            "name only the host",
		"name = 'x'\nssh = 'b'\ncommand = ['c']":          "keep one of",
		"name = 'x'\ncommand = []":                        "names no program",
		"name = 'x'\nkubernetes = { namespace = 'n' }":    "names no image",
		"name = 'x'\nssh = 'b'\nslots = 0":                "slots is 0; use 1 to 64",
		"name = 'x'\nssh = 'b'\nsandbox = 'none'":         "use one of: on, landlock, off",
		"name = 'x'\nkubernetes = { image = 'i', a = 1 }": "unknown key",
	} {
		if _, err := load(t, map[string]string{"user": twoWorkers + "[[workers]]\n" + keys}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", keys, err, want)
		}
	}
}
