package bpf

// These mirror c/state.h; a test holds them to the object's own type information.
const (
	maxSyscalls = 512
	maxSessions = 256
)

// slot is struct totals as words, so that it can be read atomically.
type slot struct {
	header, generation, count uint64
	rest                      [10]uint64
}

// sessionState is struct session.
type sessionState struct {
	id, lostCalls, lostEvents uint64
}
