package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/internal/sys/phrase"
)

// bead is an issue of the Beads tracker.
type bead struct {
	ID, Priority                              ID
	Title, Description, Design, Notes, Status string
	Criteria                                  string `json:"acceptance_criteria"`
	Kind                                      string `json:"issue_type"`
	Record                                    string `json:"_type"`
	Template                                  bool   `json:"is_template"`
	DeferUntil                                string `json:"defer_until"`
	Ephemeral                                 bool
	Labels                                    []string
	Comments                                  []struct{ Text string }
	Dependencies                              []beadLink

	line int
}

type beadLink struct {
	On   ID `json:"depends_on_id"`
	Type string
}

// looseLinks are the types of link that set no order.
var looseLinks = []string{"related", "relates-to", "discovered-from", "replies-to", "duplicates", "supersedes", "caused-by", "tracks", "validates"}

// unfit says why an issue that is not closed is no work to take up, or is "".
func (b bead) unfit() string {
	until, _ := time.Parse(time.RFC3339, b.DeferUntil) // Most have none.
	// An issue that is blocked without a link that says by what is blocked from outside.
	linked := slices.ContainsFunc(b.Dependencies, func(l beadLink) bool { return l.Type != "parent-child" && !slices.Contains(looseLinks, l.Type) })
	switch {
	case b.Template || b.Ephemeral || slices.Contains([]string{"message", "event", "gate", "agent", "role"}, b.Kind):
		return "the tracker's own record"
	case until.After(time.Now()):
		return "deferred until " + until.Format(time.DateOnly)
	case b.Status == "" || b.Status == "open" || b.Status == "in_progress" || b.Status == "blocked" && linked:
		return ""
	}
	return fmt.Sprintf("%.40s", b.Status)
}

func (b bead) item(file string) *item {
	d := Draft{ID: b.ID, Description: b.Title, Priority: cmp.Or(strings.TrimSuffix(string(b.Priority), ".0"), "0"), line: b.line, key: string(b.ID)}
	if levelOf(d.Priority) < 0 {
		d.Priority = "lowest"
	}
	texts := []string{b.Description, b.Design, b.Notes}
	for _, comment := range b.Comments {
		texts = append(texts, comment.Text)
	}
	d.Details = paragraphs(append(texts, origin(file, d.key, ""))...)
	for line := range strings.Lines(b.Criteria) {
		line = bullet().ReplaceAllString(strings.TrimSpace(line), "")
		if box := checkbox().FindStringSubmatch(line); box != nil {
			line = box[4]
		}
		d.Criteria = append(d.Criteria, line)
	}
	for _, label := range b.Labels {
		if d.Gate = d.Gate || strings.EqualFold(label, "gate"); areaOf(label) != "" {
			d.Tags = append(d.Tags, areaOf(label))
		}
	}
	d.Tags = withArea(d.Tags, b.Kind, "beads")
	return &item{Draft: d, ticked: b.Status == "closed" || b.Status == "tombstone"}
}

// readBeads reads the issues.jsonl of Beads. An issue that waits for one that is left out is left out too.
func readBeads(file, text string) (Listing, error) {
	var beads []bead
	// Where the file states priorities, an issue without one is P0, which older versions leave out.
	ranked := false
	for i, line := range strings.Split(text, "\n") {
		b := bead{line: i + 1}
		if strings.TrimSpace(line) == "" {
			continue
		}
		if err := json.Unmarshal([]byte(line), &b); err != nil {
			return Listing{}, fmt.Errorf("line %d: %w; Beads has one whole issue on each line", b.line, plainly(err))
		}
		if b.Status = strings.ToLower(strings.TrimSpace(b.Status)); b.Record == "" || b.Record == "issue" {
			beads, ranked = append(beads, b), ranked || b.Priority != ""
		}
	}
	slices.SortStableFunc(beads, func(a, b bead) int { return cmp.Compare(a.Priority, b.Priority) })
	var items []*item
	byID, why := map[ID]*item{}, map[*item]string{}
	for i, b := range beads {
		if items = append(items, b.item(file)); !ranked {
			items[i].Priority = ""
		}
		if byID[b.ID] = items[i]; !items[i].ticked && b.unfit() != "" {
			why[items[i]] = b.unfit()
		}
	}
	for i, b := range beads {
		for _, link := range b.Dependencies {
			switch it, other := items[i], byID[link.On]; {
			case it.ticked || slices.Contains(looseLinks, link.Type):
			case link.Type == "parent-child":
				if other != nil && !other.ticked && it.parent == nil && !other.within(it) {
					other.adopt(it)
				} else if other != nil && !other.ticked {
					other.needs = append(other.needs, it)
				}
			case !slices.Contains([]string{"", "blocks", "waits-for"}, link.Type):
				why[it] = fmt.Sprintf("has a link of the type %.40q", link.Type)
			case other == nil:
				why[it] = fmt.Sprintf("waits for %.60s, which the file lacks", link.On)
			default:
				it.needs = append(it.needs, other)
			}
		}
	}
	return withoutUnfit(items, why), nil
}

// withoutUnfit lists the items but those that have a reason, and those that wait for them.
func withoutUnfit(items []*item, why map[*item]string) Listing {
	waiters := map[*item][]*item{}
	var unfit []*item
	for _, it := range items {
		if it.ticked {
			continue
		}
		for _, other := range it.waitsFor() {
			waiters[other] = append(waiters[other], it)
		}
		if why[it] != "" {
			unfit = append(unfit, it)
		}
	}
	var names []string
	for ; len(unfit) > 0; unfit = unfit[1:] {
		it := unfit[0]
		names = append(names, fmt.Sprintf("%.60s (%s)", it.ID, why[it]))
		for _, waiter := range waiters[it] {
			if why[waiter] == "" {
				why[waiter], unfit = fmt.Sprintf("waits for %.60s", it.ID), append(unfit, waiter)
			}
		}
	}
	list := Listing{Format: "a list of Beads issues"}
	if list.add(slices.DeleteFunc(items, func(it *item) bool { return why[it] != "" })); names != nil {
		list.Warnings = []string{"left out: " + phrase.Some(names, 20)}
	}
	return list
}
