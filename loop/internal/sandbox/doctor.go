package sandbox

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// Enforcement says what a kernel's Landlock enforces.
type Enforcement struct {
	// ABI is Landlock's version, or 0 if there is no usable one.
	ABI int
	// Files covers writes and secret reads, and Sockets the unix sockets that have a path.
	Files, Truncation, Signals, Sockets bool
}

// Enforced describes this kernel.
func Enforced() Enforcement { return enforcement(abi()) }

func enforcement(abi int) Enforcement {
	return Enforcement{abi, abi >= abiRefer, abi >= abiTruncate, abi >= abiScopes, abi >= abiSockets}
}

// String says in a line what is enforced and what is not.
func (e Enforcement) String() string {
	if !e.Files {
		return "no usable Landlock (Linux 5.19 or later, with landlock in the lsm= boot option): agents run with all your rights"
	}
	parts := map[bool][]string{true: {"writes", "secret reads"}}
	parts[e.Truncation] = append(parts[e.Truncation], "truncation")
	parts[e.Signals] = append(parts[e.Signals], "signals")
	parts[e.Sockets] = append(parts[e.Sockets], "unix sockets such as tmux's")
	line := fmt.Sprintf("Landlock ABI %d restricts %s", e.ABI, strings.Join(parts[true], ", "))
	if missing := parts[false]; len(missing) > 0 {
		line += "; it cannot restrict " + strings.Join(missing, ", ")
	}
	return line
}

// Warnings lists the grants that undo the sandbox's purpose. It creates nothing.
func Warnings(settings Settings, layout Layout) []string {
	if settings.Mode == Off {
		return []string{`sandbox.mode is "off": agents and checks run with all your rights`}
	}
	rules, _ := plan(settings, layout)
	var warnings []string
	warn := func(grants, targets Paths, format string) {
		for _, grant := range grants {
			if i := slices.IndexFunc(targets, Paths{grant}.Covers); i >= 0 {
				warnings = append(warnings, fmt.Sprintf(format, grant, targets[i]))
			}
		}
	}
	user := Paths{}.with(rules.Home, settings.Write...)
	warn(rules.Write, rules.Protected, "the write grant on %s lets agents change %s: grant a narrower path")
	parts := slices.DeleteFunc(slices.Clone(user), func(grant string) bool { return slices.Contains(rules.Protected, grant) })
	warn(rules.Protected, parts, "agents can change part of %s, through the write grant on %s")
	warn(user, rules.Secrets, "the write grant on %s opens secrets such as %s: grant a narrower path")
	programs := Paths{}.with(rules.Home, filepath.SplitList(layout.environment().get("PATH"))...)
	warn(rules.Write, programs, "the write grant on %s lets agents put programs in %s, which is on your PATH")
	slices.Sort(warnings)
	return slices.Compact(warnings)
}
