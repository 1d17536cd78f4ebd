package plan

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"taskwarden/loop/internal/sys/lazy"
)

var (
	checkbox = lazy.Regexp(`^(?:[-*+•–]|(\d+)[.)])?\s*(?:\[\s*([xX✓✔]?)\s*\]\*?|☐|([☑☒]))(?:\s+(.*))?$`)
	oddBox   = lazy.Regexp(`^(?:[-*+•–]|\d+[.)])\s*\[[^\pL\d\s]\]\s`)
	bullet   = lazy.Regexp(`^(?:[-*+•]|\d+[.)])\s+`)
	heading  = lazy.Regexp(`^(#{1,6})\s+(.*?)[\s#]*$`)
	// caption is a line that serves as a heading, if it names a priority or a stage.
	caption  = lazy.Regexp(`^(?:\*\*([^*]+)\*\*:?|([^-*+|>\s][^:]{0,40}):)$`)
	rule     = lazy.Regexp(`^(=+|-{2,}|\*{3,}|_{3,})$`)
	fence    = lazy.Regexp("^(`{3,}|~{3,})[^`]*$")
	comment  = lazy.Regexp(`(?ms)^[ \t]*<!--.*?-->`)
	field    = lazy.Regexp(`(?i)^(?:(id|files|references|criterion|criteria|priority|tags)\s*:|\*\*(id|priority)(?::\*\*|\*\*:))\s*(\S.*)$`)
	tagWord  = lazy.Regexp(`^\+\pL[\pL\pN_-]*$`)
	criteria = lazy.Regexp(`(?i)^[^\pL]*((acceptance|success|completion)\s+criteria|definition\s+of\s+done)[^\pL]*$`)
	// status is a line such as "**Status:** Done".
	status = lazy.Regexp(`(?i)^[^\pL\d]*status[*_\s]*:[^\pL]*(?:done|completed?|closed)[^\pL]*(?:\(.*\))?$`)
	// unwanted is a heading over what is not to be done.
	unwanted = lazy.Regexp(`(?i)^[^\pL]*(?:out[ -]of[ -]scope|not in scope|non-?goals?|won['’]?t (?:do|fix|have)|not (?:doing|planned))[^\pL]*(?:\(.*\))?$`)
	struck   = lazy.Regexp(`^~~[^~]+~~(?:$|\s*[(–—-])`)
	// label is an id at the start of an item. One without a hyphen, such as T001 or 2.1, is also its place in a sequence.
	label    = lazy.Regexp(`^[*\[]*((?i:task )?\d+(?:\.\d+)+|(?i:task )\d+[a-zA-Z]?|\d+[.:]|\p{Lu}{1,6}-?\d+(?:\.\d+)*[a-z]?)[*\]:.]*\s+(.*)$`)
	doneMark = lazy.Regexp(`(?i)[✅✔✓☑]|\[x\]|^~~.*~~$|[(\[](?:done|completed?)[)\]]|[-–—] (?:done|completed?)$`)
)

// section is a heading with what is under it.
type section struct {
	title, priority string
	level           int
	prose           []string
	outer           *section
	stage           *stage
	// tail is the stage of its items if it has none of its own, and comes after stages that count up.
	tail    *stage
	entries []*entry
}

// reader takes a Markdown file line by line, and gathers its entries and what it says of their order.
type reader struct {
	entries []*entry
	// sections are in the order of the file, so the last is the present one.
	sections []*section
	stages   map[string]*stage
	// latest is the last stage of each word within each stage.
	latest map[*stage]map[string]*stage
	// counted is the last stage that followed another, or the outermost one around that. A later heading without a number comes after it.
	counted *stage
	// passed is the entry before one that was left out, where its list goes on.
	passed *entry
	// open holds the entries that a line may still belong to, outermost first.
	open       []*entry
	statements []statement
	mentions   []mention
	table      table
	// fence is the mark that ends the present code block.
	fence string
	// wraps says that a plain line would go on with the last entry's description.
	wraps bool
	// line is the present line's number. prose and listed count the bytes outside of entries and inside.
	line, prose, listed int
	// criteria says that the file has a heading like "Acceptance Criteria".
	criteria bool
	// oddBoxes are the lines whose box is neither empty nor ticked.
	oddBoxes []int
}

func (r *reader) section() *section { return r.sections[len(r.sections)-1] }

func (r *reader) last() *entry { return r.open[len(r.open)-1] }

func (r *reader) inTask() bool { return len(r.open) > 0 && r.open[0].indent == headingIndent }

func (r *reader) read(line string) {
	text := strings.TrimLeftFunc(line, unicode.IsSpace)
	indent := len(strings.ReplaceAll(line[:len(line)-len(text)], "\t", "    "))
	wraps := r.wraps
	r.wraps = false
	box := checkbox().FindStringSubmatch(text)
	switch {
	case r.fence != "":
		if strings.HasPrefix(text, r.fence) {
			r.fence = ""
		}
		r.keep(line)
	case text == "":
		r.table = table{}
		r.keep("")
	case box != nil && r.inTask():
		r.step(line, box[4], box[2]+box[3] != "")
	case box != nil && len(r.open) > 0 && r.last().lists == "criterion" && indent >= r.last().indent+2:
		r.last().set("criterion", box[4])
	case box != nil:
		r.add(&entry{item: &item{Draft: Draft{Description: box[4]}, ticked: box[2]+box[3] != "" || struck().MatchString(box[4])}, indent: indent, numbered: box[1] != ""})
		r.wraps = true
	case heading().MatchString(text):
		parts := heading().FindStringSubmatch(text)
		r.head(parts[2], len(parts[1]))
	case indent == 0 && !r.inTask() && captionOf(text) != "":
		r.head(captionOf(text), captionLevel)
	case rule().MatchString(text):
		if prose := r.section().prose; len(r.open) == 0 && len(prose) > 0 && prose[len(prose)-1] != "" && strings.ContainsAny(text, "=-") {
			r.section().prose = prose[:len(prose)-1]
			r.head(prose[len(prose)-1], 1+strings.IndexByte("=-", text[0]))
		}
	case wraps && indent > r.last().indent && !slices.ContainsFunc([]lazy.Pattern{bullet, criteria, field, dependsField, fence}, func(r lazy.Pattern) bool { return r().MatchString(text) }):
		r.last().Description += " " + text
		r.listed, r.wraps = r.listed+len(text), true
	default:
		closed := r.closeFrom(indent)
		if mark := fence().FindStringSubmatch(text); mark != nil {
			r.fence = mark[1]
		}
		if oddBox().MatchString(text) && !r.inTask() {
			r.oddBoxes, r.passed = append(r.oddBoxes, r.line), cmp.Or(closed, r.passed)
		}
		r.note(line, text, indent)
	}
}

// captionLevel is below that of every heading.
const captionLevel = 7

// captionOf returns the title of a line such as "**High priority**" or "Phase 2:", or "".
func captionOf(text string) string {
	match := caption().FindStringSubmatch(text)
	if match == nil || dependsField().MatchString(text) {
		return ""
	}
	title := strings.TrimSuffix(match[1]+match[2], ":")
	if opened, _ := stageOf(title); priorityOf(title) == "" && (opened == nil || !slices.Contains(stageWords, opened.word)) {
		return ""
	}
	return title
}

// step takes a checkbox under a task's heading. The task is done when all of them are.
func (r *reader) step(line, text string, ticked bool) {
	e := r.last()
	e.ticked = e.closed || doneMark().MatchString(e.section.title) || ticked && (e.ticked || e.steps == 0)
	e.steps++
	e.lists = ""
	r.keep(line)
	r.statements = append(r.statements, statementsIn(text, r.line, e.alone)...)
}

// note takes a line that is no entry, for the entry or the section that it is in.
func (r *reader) note(line, text string, indent int) {
	content := bullet().ReplaceAllString(text, "")
	if stated, isRow := r.table.statementsIn(text, r.line); isRow && len(r.open) == 0 {
		r.statements = append(r.statements, stated...)
		r.keep(line)
		return
	}
	if len(r.open) == 0 {
		r.criteria = r.criteria || criteria().MatchString(text)
		r.keep(line)
		s := r.section()
		if !dependsField().MatchString(content) {
			r.statements = append(r.statements, arrowsIn(content, r.line)...)
		}
		for _, stated := range statementsIn(content, r.line, nil) {
			// A field under a heading holds for its items, though it may as well name a tool or a document.
			if stated.lead == "" && dependsField().MatchString(content) {
				stated.subjects, stated.prose = func() []*entry { return s.entries }, true
			}
			r.statements = append(r.statements, stated)
		}
		return
	}
	e := r.last()
	if e.lists != "criterion" && (content == text || indent < e.listIndent) {
		e.lists = ""
	}
	switch named, depends := field().FindStringSubmatch(content), dependsField().FindStringSubmatch(content); {
	case named != nil && (named[1] != "" || strings.EqualFold(named[2], "id") || levelOf(named[3]) >= 0):
		e.set(strings.ToLower(named[1]+named[2]), named[3])
	case status().MatchString(content):
		e.closed, e.ticked = true, true
	case depends != nil && depends[3] == "":
		// Under a label that is itself a bullet, the list is nested.
		e.lists, e.listIndent = content, indent+min(1, len(text)-len(content))
		r.keep(line)
	case criteria().MatchString(text):
		e.lists = "criterion"
	case e.lists == "criterion" && content != text && depends == nil:
		e.set("criterion", content)
	case e.lists != "" && e.lists != "criterion":
		r.statements = append(r.statements, statementsIn(e.lists+" "+content, r.line, e.alone)...)
		r.keep(line)
	default:
		r.statements = append(r.statements, statementsIn(content, r.line, e.alone)...)
		if depends == nil || depends[1] == "" {
			r.keep(line)
		}
	}
}

// closeFrom ends the entries that a line at this indent is outside of, and returns the outermost.
func (r *reader) closeFrom(indent int) (closed *entry) {
	// One stray space does not nest.
	for len(r.open) > 0 && indent < r.last().indent+2 {
		closed, r.open = r.last(), r.open[:len(r.open)-1]
	}
	return closed
}

func (r *reader) head(title string, level int) {
	outer := r.section()
	if r.inTask() && level > outer.level {
		if r.last().lists = ""; criteria().MatchString(title) {
			r.last().lists = "criterion"
		} else {
			r.keep(title)
		}
		return
	}
	for outer.outer != nil && outer.level >= level {
		outer = outer.outer
	}
	title = strings.TrimSpace(title)
	s := &section{title: title, level: level, outer: outer, stage: outer.stage, priority: cmp.Or(priorityOf(title), outer.priority)}
	r.sections, r.open = append(r.sections, s), nil
	r.criteria = r.criteria || criteria().MatchString(title)
	opened, name := stageOf(title)
	if opened == nil {
		if r.counted != nil {
			s.tail = &stage{previous: r.counted}
		}
		r.statements = append(r.statements, statementsIn(title, r.line, func() []*entry { return s.entries })...)
		return
	}
	if opened.outer = outer.stage; r.latest[outer.stage] == nil {
		r.latest[outer.stage] = map[string]*stage{}
	}
	if earlier := r.latest[outer.stage][opened.word]; earlier != nil && opened.follows(earlier) {
		opened.previous, r.counted = earlier, opened
		for r.counted.outer != nil {
			r.counted = r.counted.outer
		}
	}
	s.stage, r.latest[outer.stage][opened.word], r.stages[name] = opened, opened, cmp.Or(r.stages[name], opened)
	if opened.word != "task" && opened.word != "iteration" {
		r.statements = append(r.statements, statementsIn(title, r.line, func() []*entry { return opened.entries })...)
		return
	}
	r.add(&entry{item: &item{Draft: Draft{Description: title}, ticked: doneMark().MatchString(title)}, indent: headingIndent})
}

func (r *reader) keep(line string) {
	if len(r.open) == 0 {
		r.section().prose, r.prose = append(r.section().prose, line), r.prose+len(line)
	} else {
		r.last().details, r.listed = append(r.last().details, line), r.listed+len(line)
	}
}

func (r *reader) add(e *entry) {
	e.line, e.section, e.stage, e.previous = r.line, r.section(), cmp.Or(r.section().stage, r.section().tail), r.closeFrom(e.indent)
	if passed := r.passed; passed != nil && passed.indent == e.indent && passed.section == e.section {
		e.previous, r.passed = cmp.Or(e.previous, passed), nil
	}
	if len(r.open) > 0 {
		r.last().adopt(e.item)
		e.details = []string{parentLabel + withoutTags(r.last().Description, nil), ""}
	}
	for s := e.section; s != nil && e.parent == nil; s = s.outer {
		s.entries = append(s.entries, e)
	}
	r.entries, r.open, r.listed = append(r.entries, e), append(r.open, e), r.listed+len(e.Description)
}
