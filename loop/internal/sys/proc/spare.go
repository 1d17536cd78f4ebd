package proc

import (
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// spareLife bounds how long an unused keeper holds its copy of the machine's mounts.
const spareLife = 10 * time.Second

// Spare has the keeper of the next view started ahead of need, in new namespaces in which
// nothing has run. The zero value is ready for use, and nil never has a keeper.
type Spare struct {
	mu   sync.Mutex
	link *link
	// mounts is a descriptor that tells when the machine's mounts have changed since the keeper got its copy.
	mounts int
	expiry *time.Timer
}

// take returns the waiting keeper, or nil if there is none that is as good as a new one.
func (s *Spare) take() *link {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.link
	if l == nil {
		return nil
	}
	s.link = nil
	s.expiry.Stop()
	defer unix.Close(s.mounts)
	if !l.ready() || l.gone() {
		return nil
	}
	if changes, err := unix.Poll([]unix.PollFd{{Fd: int32(s.mounts), Events: unix.POLLPRI}}, 0); changes != 0 || err != nil {
		_ = l.close()
		return nil
	}
	return l
}

// refill drops errors, which the next view meets again and reports.
func (s *Spare) refill(attributes *syscall.SysProcAttr) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link != nil {
		return
	}
	// As an os.File it would lose the news of a change to Go's poller.
	mounts, err := unix.Open("/proc/self/mounts", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	if s.link, err = startKeeper("", attributes); err != nil {
		unix.Close(mounts)
		return
	}
	s.mounts, s.expiry = mounts, time.AfterFunc(spareLife, s.Close)
}

// Close ends the waiting keeper. The Spare can still be used.
func (s *Spare) Close() {
	if l := s.take(); l != nil {
		_ = l.close() // It has started nothing.
	}
}
