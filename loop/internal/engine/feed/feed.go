// Package feed keeps what a supervisor's clients wait for: a revision, the latest
// events and the standing warnings. Its user guards it with a lock.
package feed

import (
	"maps"
	"slices"
	"time"

	"taskwarden/loop/api"
)

// keptEvents is how far a slow reader may fall behind.
const keptEvents = 2048

// Feed is all that one supervisor has to tell.
type Feed struct {
	Revision api.Revision
	// Seq is the number of the latest event.
	Seq uint64
	// Warnings holds the latest one on each topic.
	Warnings map[string]string

	bell   chan struct{}
	events []api.Event
}

// New starts the revisions from the clock, so that a client notices when the supervisor is a new one.
func New() *Feed {
	start := uint64(time.Now().UnixMicro())
	return &Feed{Revision: api.Revision{Status: start, Transcript: start}, Warnings: map[string]string{}}
}

// Bell returns a channel that is closed at the next change.
func (f *Feed) Bell() <-chan struct{} {
	if f.bell == nil {
		f.bell = make(chan struct{})
	}
	return f.bell
}

// StatusChanged wakes all clients.
func (f *Feed) StatusChanged() { f.ring(&f.Revision.Status) }

// TranscriptGrew wakes the clients, of which only those that follow a transcript have something to fetch.
func (f *Feed) TranscriptGrew() { f.ring(&f.Revision.Transcript) }

func (f *Feed) ring(revision *uint64) {
	if *revision++; f.bell != nil {
		close(f.bell)
		f.bell = nil
	}
}

// Publish numbers an event and keeps it.
func (f *Feed) Publish(event api.Event) {
	f.Seq++
	event.Version, event.Seq, event.At = api.Version, f.Seq, time.Now()
	if len(f.events) >= keptEvents {
		f.events = slices.Delete(f.events, 0, keptEvents/2)
	}
	f.events = append(f.events, event)
	f.StatusChanged()
}

// After returns the kept events that follow a number, or nil.
func (f *Feed) After(seq uint64) []api.Event {
	if f.Seq <= seq {
		return nil
	}
	return slices.Clone(f.events[len(f.events)-int(min(f.Seq-seq, uint64(len(f.events)))):])
}

// Standing lists the warnings in a stable order.
func (f *Feed) Standing() []string { return slices.Sorted(maps.Values(f.Warnings)) }
