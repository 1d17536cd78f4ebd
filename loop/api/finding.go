package api

// FindingKind names a kind of evidence; it is also the key of its policy.
type FindingKind string

// Policy says what a finding leads to.
type Policy string

// The policies, mildest first.
const (
	PolicyIgnore Policy = "ignore"
	PolicyNote   Policy = "note"
	PolicyGate   Policy = "gate"
	PolicyStop   Policy = "stop"
)

// Finding is something that the trace or the diff shows and a person may want to know.
type Finding struct {
	Kind   FindingKind `json:"kind"`
	Policy Policy      `json:"policy"`
	// Path is absolute when it comes from the trace, and relative when from the diff.
	Path string `json:"path,omitempty"`
	Line int    `json:"line,omitempty"`
	Text string `json:"text"`
}
