package policy

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/loop/internal/worker/sandbox/fence"
)

// Mode says how processes are confined. The zero value stands for PrivateView.
type Mode string

// The modes, strongest first.
const (
	PrivateView Mode = "on"
	Landlock    Mode = "landlock"
	Off         Mode = "off"
)

// Settings is the [sandbox] table. Every key of it loosens the sandbox, so it
// counts only in the user's own files.
type Settings struct {
	Mode  Mode     `toml:"mode"`
	Read  []string `toml:"read"`
	Write []string `toml:"write"`
	// Sockets are unix sockets, or folders of them, that may be connected to.
	Sockets []string `toml:"sockets"`
	Network Hosts    `toml:"network"`
	// Env names the credentials to pass on. A name may be a pattern.
	Env []string `toml:"env"`
	// Memory bounds each phase. Zero stands for half of the machine's.
	Memory Size `toml:"memory"`
}

// Hosts lists what may be reached besides the defaults, or is the one word "open".
type Hosts []string

const openNetwork = "open"

// UnmarshalText reads the short form, one word.
func (h *Hosts) UnmarshalText(text []byte) error {
	*h = Hosts{string(text)}
	return nil
}

// Open reports whether the network is left unfenced.
func (h Hosts) Open() bool {
	return slices.ContainsFunc(h, func(host string) bool { return strings.EqualFold(host, openNetwork) })
}

// Private reports whether the mode is the private view.
func (s Settings) Private() bool { return s.Mode == "" || s.Mode == PrivateView }

// Validate names the first key whose value cannot be used.
func (s Settings) Validate() error {
	if !s.Private() && s.Mode != Landlock && s.Mode != Off {
		return fmt.Errorf("sandbox.mode is %q: use %q, %q or %q", s.Mode, PrivateView, Landlock, Off)
	}
	for _, list := range []struct {
		key   string
		paths []string
	}{{"read", s.Read}, {"write", s.Write}, {"sockets", s.Sockets}} {
		for _, path := range list.paths {
			if !filepath.IsAbs(path) && path != "~" && !strings.HasPrefix(path, "~/") {
				return fmt.Errorf("sandbox.%s has %q: start the path with / or ~/", list.key, path)
			}
			if strings.ContainsAny(path, "*\x00") {
				return fmt.Errorf("sandbox.%s has the pattern %q: name a file, or a folder for all that is in it", list.key, path)
			}
		}
	}
	for _, host := range s.Network {
		if err := fence.Validate(host); err != nil {
			return fmt.Errorf("sandbox.network: %w", err)
		}
	}
	for _, name := range s.Env {
		if _, err := path.Match(name, ""); err != nil || name == "" || strings.Contains(name, "=") {
			return fmt.Errorf(`sandbox.env has %q: give a variable's name without its value, such as "NPM_TOKEN"`, name)
		}
	}
	return nil
}

// Size is a number of bytes, written as "512M" or "8G".
type Size int64

var sizeText = lazy.Regexp(`^(\d{1,7}(?:\.\d+)?) ?([MGT])(?:I?B)?$`)

// UnmarshalText takes the units as powers of 1024, in either case.
func (s *Size) UnmarshalText(text []byte) error {
	if parts := sizeText().FindStringSubmatch(strings.ToUpper(strings.TrimSpace(string(text)))); parts != nil {
		number, _ := strconv.ParseFloat(parts[1], 64)
		if bytes := number * float64(int64(1)<<(20+10*strings.Index("MGT", parts[2]))); bytes >= 1<<20 && bytes < 1<<62 {
			*s = Size(bytes)
			return nil
		}
	}
	return fmt.Errorf(`%q is no size; write one as "512M" or "8G"`, text)
}

// MemoryBound returns the bound on a phase, in bytes.
func (s Settings) MemoryBound() int64 {
	var machine unix.Sysinfo_t
	if s.Memory > 0 || unix.Sysinfo(&machine) != nil {
		return int64(s.Memory)
	}
	return int64(machine.Totalram) * int64(machine.Unit) / 2
}
