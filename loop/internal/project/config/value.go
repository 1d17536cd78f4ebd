package config

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// Duration is a length of time that reads like "45m".
type Duration struct{ time.Duration }

// UnmarshalText reads a duration with its unit.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	if d.Duration, err = time.ParseDuration(strings.ToLower(strings.ReplaceAll(string(text), " ", ""))); err != nil || d.Duration < 0 {
		return fmt.Errorf("%q is not a length of time; write it like \"90s\", \"45m\" or \"2h\"", text)
	}
	return nil
}

// Check is one of the project's checks: a command, or a table with more to say.
type Check struct {
	Run string `toml:"run"`
	// Paths limits the check to changes under them.
	Paths []string `toml:"paths"`
	// Unconfined runs it outside the sandbox.
	Unconfined bool `toml:"unconfined"`
}

// UnmarshalText reads the short form, a command alone.
func (c *Check) UnmarshalText(text []byte) error {
	*c = Check{Run: string(text)}
	return nil
}

// UnmarshalJSON reads a check in an order, which the short form would refuse.
func (c *Check) UnmarshalJSON(data []byte) error {
	type plain Check
	return json.Unmarshal(data, (*plain)(c))
}

// CheckCommands lists the checks' commands.
func (c *Config) CheckCommands() (commands []string) {
	for _, check := range c.Checks {
		commands = append(commands, check.Run)
	}
	return commands
}

// ChecksID changes whenever a check is added, removed or edited.
func (c *Config) ChecksID() string {
	sum := sha256.New()
	for _, check := range c.Checks {
		fmt.Fprintf(sum, "%q %q %t\n", check.Run, check.Paths, check.Unconfined)
	}
	return fmt.Sprintf("%.8x", sum.Sum(nil))
}
