package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"taskwarden/loop/internal/sys/phrase"
)

// storiesIn finds the work in a prd.json. Each tool has its own name for the list, and marks a story with "passes".
func storiesIn(document json.RawMessage) (stories []object, found bool) {
	lists := objectOf(document)
	lists[""] = document
	for _, key := range slices.Sorted(maps.Keys(lists)) {
		var list []json.RawMessage
		if json.Unmarshal(lists[key], &list) != nil {
			continue
		}
		if key == "userstories" || slices.ContainsFunc(list, func(element json.RawMessage) bool {
			fields := objectOf(element)
			return fields["passes"] != nil || key == "stories" && fields["id"] != nil && fields["title"] != nil
		}) {
			for _, element := range list {
				stories = append(stories, objectOf(element))
			}
			found = true
		}
	}
	return stories, found
}

// story is a user story of a prd.json.
type story struct {
	*entry
	priority, status string
	// blocks are the stories that wait for it.
	blocks []ID
}

// dropped are the statuses of a story that is not to be done.
var dropped = []string{"cancelled", "canceled", "skipped", "wontfix", "dropped", "abandoned", "obsolete"}

// storyOf keeps the fields that it does not know as details.
func storyOf(fields object) (story, error) {
	take := func(keys ...string) (texts []string) {
		for _, key := range keys {
			texts = append(texts, textsOf(fields[key])...)
			delete(fields, key)
		}
		return texts
	}
	one := func(key string) string { return strings.Join(take(key), "\n") }
	s := story{entry: &entry{item: &item{}}, priority: one("priority"), status: strings.ToLower(one("status"))}
	s.ID, s.Description, s.Criteria, s.Tags = ID(one("id")), cmp.Or(one("title"), one("name")), take("acceptancecriteria"), []string{"stories"}
	if s.details = []string{one("description"), one("notes")}; s.Description == "" {
		s.Description, s.details = s.details[0], s.details[1:]
	}
	name := cmp.Or(string(s.ID), s.Description)
	passes := one("passes")
	done, err := strconv.ParseBool(cmp.Or(passes, "false"))
	if err != nil {
		return s, fmt.Errorf(`"passes" of the story %.60q is %.20q; write true or false`, name, passes)
	}
	s.ticked = done || slices.Contains(take("done", "completed"), "true") || slices.Contains([]string{"done", "complete", "completed", "closed"}, s.status)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		// The format has no dependencies, so the tools that add them each have their own word.
		texts, word := textsOf(fields[key]), dependsField().FindStringSubmatch(key+":")
		if word == nil && texts != nil {
			s.details = append(s.details, key+": "+strings.Join(texts, "\n"))
		}
		for _, id := range texts {
			switch {
			case word == nil || id == "false" || nothing().MatchString(spelled(id)):
			case strings.HasPrefix(id, "{"):
				return s, fmt.Errorf("%q of the story %.60q must be a list of ids", key, name)
			case blocking().MatchString(word[2]):
				s.blocks = append(s.blocks, ID(id))
			default:
				s.Depends = append(s.Depends, ID(id))
			}
		}
	}
	return s, nil
}

// rank orders the stories: by number, by word, or else last.
func (s story) rank() float64 {
	if number, err := strconv.ParseFloat(s.priority, 64); err == nil && !math.IsNaN(number) {
		return number
	}
	if level := levelOf(s.priority); level >= 0 {
		return float64(level)
	}
	return 1e9
}

// readStories lists the stories of a prd.json. Their priorities are the order of work, and a story builds on those before it.
func readStories(file, about string, written []object) (list Listing, err error) {
	if len(written) > maxItems {
		return list, fmt.Errorf("it has over %d stories; plan it in parts", maxItems)
	}
	stories := make([]story, len(written))
	for i, fields := range written {
		if stories[i], err = storyOf(fields); err != nil {
			return list, err
		}
	}
	slices.SortStableFunc(stories, func(a, b story) int { return cmp.Compare(a.rank(), b.rank()) })
	list.Format = "a list of user stories"
	var entries []*entry
	var items []*item
	var statements []statement
	names := directory{}
	for i, s := range stories {
		entries, items, names[spelled(string(idOf(s.Draft, i)))] = append(entries, s.entry), append(items, s.item), s.alone()
		s.Details = paragraphs(append(slices.Clone(s.details), origin(file, string(s.ID), about))...)
		if !s.ticked && slices.Contains(dropped, s.status) {
			s.ticked, list.Warnings = true, append(list.Warnings, fmt.Sprintf("left out: %.60s (%s)", cmp.Or(string(s.ID), s.Description), s.status))
		}
		for line := range strings.Lines(strings.Join(s.details, "\n")) {
			for _, stated := range statementsIn(strings.TrimSpace(line), i, s.alone) {
				if stated.prose = true; !s.ticked {
					statements = append(statements, stated)
				}
			}
		}
	}
	linked := slices.ContainsFunc(stories, func(s story) bool { return len(s.Depends)+len(s.blocks) > 0 })
	for i, s := range stories {
		for _, id := range s.blocks {
			if waiter := names[spelled(string(id))]; waiter != nil {
				waiter[0].needs = append(waiter[0].needs, s.item)
			} else {
				list.Warnings = append(list.Warnings, fmt.Sprintf("%.60s blocks %.60q, which the file lacks", s.ID, id))
			}
		}
		s.Depends = slices.DeleteFunc(s.Depends, func(id ID) bool {
			other := names[spelled(string(id))]
			if other != nil {
				s.needs = append(s.needs, other[0].item)
			}
			return other != nil
		})
		// Where the file names dependencies, the order says only what should go first.
		if linked && s.priority != "" {
			s.Priority = levels[int(max(0, min(s.rank(), 4)))][0]
		}
		if s.numbered = !linked; i > 0 {
			s.previous = entries[i-1]
		}
	}
	var unplaced []string
	for _, i := range slices.Compact(names.link(statements)) {
		unplaced = append(unplaced, fmt.Sprintf("%.60s", idOf(stories[i].Draft, i)))
	}
	if unplaced != nil {
		list.Warnings = append(list.Warnings, phrase.Some(unplaced, 20)+": "+keptAsText)
	}
	order(entries)
	list.add(items)
	return list, nil
}
