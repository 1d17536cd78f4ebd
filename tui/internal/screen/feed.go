package screen

import (
	"slices"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"taskwarden/loop/api"
	"taskwarden/loop/api/iotrace"
	"taskwarden/tracer"
	"taskwarden/tui/internal/pane/flame"
	"taskwarden/tui/internal/pane/review"
	"taskwarden/tui/internal/screen/overlay"
	"taskwarden/tui/internal/screen/summary"
	"taskwarden/tui/internal/text"
)

// fetch keeps at most one request of its kind under way.
type fetch struct{ due, busy bool }

// start reports whether a request should go out now.
func (f *fetch) start() bool {
	if !f.due || f.busy {
		return false
	}
	f.due, f.busy = false, true
	return true
}

// feed is what the panes show and what they still need.
type feed struct {
	status, page, diff, io fetch
	activity               fetch

	row         api.Row
	sinceReview bool
	ioQuery     api.ProfileQuery
	reading     bool
	// tick is the interval of the timer that is set, or 0; ticks counts the timers.
	tick  time.Duration
	ticks int
}

const (
	liveTick = 500 * time.Millisecond
	// slowTick moves the header's minutes while a run only waits.
	slowTick = 20 * time.Second
)

// refill points the panes at the selected row and fetches what they lack.
func (m *model) refill() tea.Cmd {
	if m.gone != nil {
		return nil
	}
	m.followSelection()
	if full := m.Full(); full != nil {
		return tea.Batch(m.fetchStatus(), full.Refill())
	}
	return tea.Batch(m.fetchStatus(), m.fetchActivity(), m.fetchPage(), m.fetchDiff(), m.fetchIO(), m.review.Paint(), m.keepTime())
}

// keepWhatIsRead stops the work from taking the selection away from a reader.
// In the queue, asking to follow the work overrules that.
func (m *model) keepWhatIsRead() {
	f := &m.feed
	reading := f.row.Job != 0 && (m.transcript.Reading() || m.review.Pinned() || m.flame.Frozen())
	if reading != f.reading || m.focus != queuePane {
		m.Queue.Keep(reading)
	}
	f.reading = reading
}

func (m *model) followSelection() {
	f := &m.feed
	m.keepWhatIsRead()
	row, _ := m.Queue.Selected()
	if row.Job != f.row.Job {
		m.review.Clear()
		m.flame.Show(row.Job)
	}
	if row.Job != f.row.Job || m.review.SinceReview() != f.sinceReview {
		f.diff.due = true
	}
	if row.State != f.row.State || m.flame.Query() != f.ioQuery {
		f.io.due = true
	}
	f.row, f.sinceReview, f.ioQuery = row, m.review.SinceReview(), m.flame.Query()
	about := summary.Name(row)
	if row.Phase != "" && row.State == api.StateRunning {
		about += " " + row.Phase
	}
	m.transcript.Show(row.Job, text.Join(about, row.Agent, row.Worker))
}

func (m *model) fetchStatus() tea.Cmd {
	if !m.feed.status.start() {
		return nil
	}
	return overlay.Call(m.Host, api.GetStatus, api.StatusQuery{}, func(status api.Status, err error) tea.Cmd {
		if m.feed.status.busy = false; err != nil {
			return m.Refuse(err.Error())
		}
		return m.setStatus(status)
	})
}

func (m *model) fetchPage() tea.Cmd {
	if m.feed.page.busy || !m.visible(transcriptPane) {
		return nil
	}
	query, wanted := m.transcript.Want()
	if !wanted {
		return nil
	}
	m.feed.page.busy = true
	release := func() tea.Cmd {
		m.feed.page.busy = false
		return nil
	}
	return overlay.Call(m.Host, api.GetTranscript, query, func(page api.Page, err error) tea.Cmd {
		if err != nil || len(page.Entries) == 0 && 0 <= query.From && query.From < page.Total {
			why := "a part of it is missing"
			if err != nil {
				why = err.Error()
			}
			return tea.Batch(m.Refuse("Cannot read the transcript: "+why), m.After(reconnectAfter, release))
		}
		m.transcript.Add(query, page)
		return release()
	})
}

func (m *model) fetchDiff() tea.Cmd {
	f := &m.feed
	if f.row.Job == 0 || !m.visible(reviewPane) || !f.diff.start() {
		return nil
	}
	query := api.DiffQuery{Job: f.row.Job, SinceReview: f.sinceReview, Have: m.review.Have()}
	sampled := tracer.Mode(m.status.Tracing.Mode) != tracer.EBPF
	work := func(diff api.Diff) review.Data {
		// Without eBPF every task has this note. The header and the I/O pane say as much, and a gate has it in full.
		diff.Findings = slices.DeleteFunc(diff.Findings, func(f api.Finding) bool {
			return sampled && f.Kind == api.FoundIncomplete && f.Policy == api.PolicyNote
		})
		return review.Prepare(diff)
	}
	return prepare(m, &f.diff, api.GetDiff, query, work, func(data review.Data) {
		if query.Job == f.row.Job && query.SinceReview == f.sinceReview && query.Have == m.review.Have() {
			m.review.Set(data)
		}
	})
}

func (m *model) fetchIO() tea.Cmd {
	f := &m.feed
	if f.row.Job == 0 || !m.visible(flamePane) || !f.io.start() {
		return nil
	}
	query := f.ioQuery
	return prepare(m, &f.io, iotrace.Get, query, m.flame.Preparer(), func(data flame.Data) {
		if query == f.ioQuery {
			m.flame.Set(data)
		}
	})
}

// prepare fetches a pane's content and does the heavy work on it off the main loop.
func prepare[In, Out, Data any](m *model, f *fetch, method api.Method[In, Out], in In, work func(Out) Data, set func(Data)) tea.Cmd {
	return func() tea.Msg {
		out, err := method.Call(m.Ctx, m.Caller, in)
		var data Data
		if err == nil {
			data = work(out)
		}
		return overlay.Event(func() tea.Cmd {
			if f.busy = false; err != nil {
				return m.Refuse(err.Error())
			}
			set(data)
			return nil
		})
	}
}

// keepTime redraws clocks and polls the running job. An idle screen sets no timer.
func (m *model) keepTime() tea.Cmd {
	f, now := &m.feed, m.Now()
	var interval time.Duration
	if m.active() {
		interval = slowTick
		if m.status.Run.Busy > 0 || m.status.Counts.Running > 0 ||
			slices.ContainsFunc(m.status.Rows, func(row api.Row) bool { return row.Until.After(now) }) {
			interval = liveTick
		}
	}
	if interval == 0 || f.tick != 0 && f.tick <= interval {
		return nil
	}
	f.tick = interval
	f.ticks++
	this := f.ticks
	return m.After(interval, func() tea.Cmd {
		if this == f.ticks {
			f.tick, f.activity.due = 0, true
			if f.row.State == api.StateRunning {
				f.diff.due, f.io.due = true, true
			}
		}
		return nil
	})
}
