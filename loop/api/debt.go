package api

// DebtItem is one entry of the debt manifest, under the file's own names.
type DebtItem struct {
	ID           string   `json:"id"`
	Category     string   `json:"category"`
	Severity     string   `json:"severity"`
	Title        string   `json:"title"`
	Description  string   `json:"description"`
	File         string   `json:"file"`
	Line         int      `json:"line"`
	CodeSnippet  string   `json:"codeSnippet"`
	SuggestedFix string   `json:"suggestedFix"`
	Effort       string   `json:"effort"`
	AddedAt      string   `json:"addedAt"`
	Status       string   `json:"status"`
	ResolvedAt   string   `json:"resolvedAt"`
	LinkedTask   string   `json:"linkedTask"`
	Tags         []string `json:"tags"`
	// Source is "todo", "agent" or a linter's name, and "" for another program's item.
	Source string `json:"source"`
}

// Debt is what the last sweep left.
type Debt struct {
	Version   int    `json:"version"`
	LastSweep string `json:"lastSweep,omitempty"`
	// Since counts the tasks done since then. A continuous run sweeps at Interval.
	Since    int `json:"since"`
	Interval int `json:"interval"`
	// Open lists the outstanding items, worst first.
	Open     []DebtItem `json:"open"`
	Resolved int        `json:"resolved"`
	// SetAside counts the items with a status of a person's own, such as "wontfix".
	SetAside int      `json:"setAside"`
	Warnings []string `json:"warnings,omitempty"`
}

// SweepRequest asks for a debt sweep.
type SweepRequest struct {
	// Fix is the lowest severity that gets tasks, as RunOptions.DebtFix.
	Fix string `json:"fix,omitempty"`
}

// Requests about debt. FollowErrand follows a sweep.
const (
	GetDebt   Method[None, Debt]           = "debt"
	OpenSweep Method[SweepRequest, Errand] = "sweep"
)
