package e2e_test

import (
	"path/filepath"
	"strings"
	"testing"

	"taskwarden/loop/api"
)

func TestAddTakesALongTextAndAttributes(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	text := filepath.Join(p.root, "task.md")
	p.write(text, "\ufeff# Round totals\r\n\r\nHalf up.\r\nFiles: cart.go, ./till.go\r\ncriterion: 0.005 rounds up\r\n")
	id := twJSON[api.Receipt](p, "add", "--json", "--from", text, "+cart", "due:2031-01-31", "priority:h", "--project", "shop.api", "--criterion", "It is fast").Task
	same(t, "the attributes", p.task("_get", id+".description", id+".due.year", id+".priority", id+".project"), "Round totals 2031 H shop.api")
	same(t, "the notes", p.exportOne(id).notes(), "Half up.\nfiles: cart.go, till.go\ncriterion: It is fast\ncriterion: 0.005 rounds up\n")

	mentions(t, p.tw(0, "note", id, "mind", "--force", "--json").stdout, `"message"`)
	omits(t, p.exportOne(id).notes(), "--json")
	mentions(t, p.tw(2, "add", "Tidy", "due:someday").stderr, "not a date")
	same(t, "complaints about the year", strings.Count(p.tw(2, "add", "Tidy", "--due", "1970-01-01").stderr, "1980 to 9999"), 1)
	mentions(t, p.tw(2, "add", "Tidy", "--files", "../x").stderr, "no file of the repository")
	mentions(t, p.tw(2, "add", "Tidy", "project:blog").stderr, "only on the project shop")
	mentions(t, p.tw(0, "add", "--", "Document", "due:someday").stderr, "Document due:someday")

	p.env = append(p.env, `VISUAL=sed -i '1s/$/ refunds\n\nIn full./'`)
	mentions(t, p.tw(2, "add", "--edit", "Round", "--priority", "none").stderr, "Your text is kept")
	edited := p.exportOne(strings.TrimSpace(p.tw(0, "add", "--edit", "Round").stdout))
	same(t, "the edited task", edited.Description+"|"+edited.notes(), "Round refunds|In full.\n")
	mentions(t, twJSON[api.Receipt](p, "done", id, "--json").Message, "closed")
}
