package remote

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/project"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/worker/remote/wire"
	"taskwarden/tracer"
)

// homecoming puts a worker's paths and times in this machine's terms, in which the evidence and the screen judge them.
type homecoming struct {
	// folders pairs theirs with ours, the innermost first.
	folders [][2]string
	inText  *strings.Replacer
	ahead   time.Duration
}

func newHomecoming(p *project.Project, there wire.Welcome) (*homecoming, error) {
	if !filepath.IsAbs(there.Top) || !filepath.IsAbs(there.State) {
		return nil, fmt.Errorf("%.200q and %.200q are no folders", there.Top, there.State)
	}
	h := &homecoming{folders: [][2]string{{there.Top, p.Top}, {there.State, p.StateDir}}, inText: strings.NewReplacer(there.Top, p.Top, there.State, p.StateDir)}
	if home, err := os.UserHomeDir(); err == nil && len(there.Home) > 1 {
		h.folders = append(h.folders, [2]string{there.Home, fspath.Real(home)})
	}
	// A smaller difference may be the link's own delay.
	if ahead := time.Until(there.Now); ahead.Abs() > 2*time.Second {
		h.ahead = ahead
	}
	return h, nil
}

func (h *homecoming) path(path string) string {
	for _, pair := range h.folders {
		if rest, ok := strings.CutPrefix(path, pair[0]); ok && (rest == "" || rest[0] == '/') {
			return pair[1] + rest
		}
	}
	return path
}

func (h *homecoming) time(t time.Time) time.Time {
	if t.IsZero() {
		return t
	}
	return t.Add(-h.ahead)
}

func (h *homecoming) entry(e api.Entry) api.Entry {
	e.At, e.Title, e.Text = h.time(e.At), h.inText.Replace(e.Title), h.inText.Replace(e.Text)
	return e
}

func (h *homecoming) sighting(s api.Sighting) api.Sighting {
	s.Path, s.Touch.Path = h.path(s.Path), h.path(s.Touch.Path)
	return s
}

func (h *homecoming) trace(p tracer.Profile) tracer.Profile {
	p.Start, p.End = h.time(p.Start), h.time(p.End)
	for i := range p.Samples {
		sample := &p.Samples[i]
		sample.Path, sample.Target = h.path(sample.Path), h.path(sample.Target)
	}
	for i := range p.Events {
		event := &p.Events[i]
		event.At, event.Path = h.time(event.At), h.path(event.Path)
		for j, arg := range event.Args {
			event.Args[j] = h.inText.Replace(arg)
		}
	}
	return p
}
