package screen

import (
	"slices"

	tea "github.com/charmbracelet/bubbletea"

	"taskwarden/loop/api"
	"taskwarden/tui/internal/pane"
	"taskwarden/tui/internal/screen/summary"
	"taskwarden/tui/internal/text"
)

// queueDirectives searches the tree, so that it works without an editor's hook.
func (m *model) queueDirectives(anyone bool) tea.Cmd {
	return call(m, api.QueueDirectives, api.DirectiveQuery{Discover: api.DiscoverSearch, Anyone: anyone}, func(harvest api.Harvest, err error) tea.Cmd {
		switch {
		case err != nil:
			return m.open(&dialog{m: m, title: "the directives were not queued", write: func(p *page) { p.text("", text.Output(err.Error())) }})
		case len(harvest.Directives)+len(harvest.Skipped) == 0:
			return m.say(pane.Notice{Text: "Your files have no @agent comments."})
		}
		return m.showHarvest(harvest)
	})
}

func (m *model) showHarvest(harvest api.Harvest) tea.Cmd {
	var queued, skipped []string
	these := api.RunOptions{Attended: true}
	for _, d := range harvest.Directives {
		queued, these.IDs = append(queued, summary.Directive(d)), append(these.IDs, d.Task)
	}
	for _, s := range harvest.Skipped {
		skipped = append(skipped, summary.Skipped(s))
	}
	d := &dialog{m: m, title: "directives", write: func(p *page) {
		p.list("Queued, and taken out of your files", queued...)
		p.list("Left as they are", skipped...)
	}}
	if queued != nil && !m.active() {
		d.choices = append(d.choices, choice{Binding: pane.Bind("r", "run these", "r"), do: d.closing(func() tea.Cmd { return m.run(these) })})
	}
	if slices.ContainsFunc(harvest.Skipped, func(s api.Skipped) bool { return s.Foreign }) {
		d.choices = append(d.choices, choice{pane.Bind("g", "queue those of others too, gated", "g"), d.closing(func() tea.Cmd { return m.queueDirectives(true) }), true})
	}
	return m.open(d)
}
