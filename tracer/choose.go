package tracer

import (
	"os"
	"os/exec"
	"strings"
)

const procLimits = "Sampling /proc: no times, errors, renames or deletions, and files only while they stay open."

// choice is a source with what a person should know of it.
type choice struct {
	source source
	mode   Mode
	advice string
}

func choose() choice {
	if strings.ToLower(strings.TrimSpace(os.Getenv("TASKWARDEN_TRACE"))) == "off" {
		return choice{offSource{}, Off, "TASKWARDEN_TRACE=off has turned tracing off."}
	}
	return choice{procSource{}, Proc, procLimits}
}

// stateless is what sources that hold nothing have in common.
type stateless struct{}

func (stateless) detach() error { return nil }
func (stateless) failed() bool  { return false }
func (stateless) Close() error  { return nil }

type offSource struct{ stateless }

func (s offSource) follow(int) (tap, error)          { return s, nil }
func (s offSource) start(cmd *exec.Cmd) (tap, error) { return s, cmd.Start() }
func (offSource) take(bool) (Profile, error)         { return Profile{}, nil }
