package stored

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/taskw"
)

// Memory is what the ledger keeps of a task from one job to the next. Anyone can
// write on a task in the queue, so none of this is read back from there.
type Memory struct {
	// Decisions are a person's answers, rejections and messages, oldest first.
	// They bind every later author and reviewer.
	Decisions []string `json:"decisions,omitempty"`
	// Notes are its agents' own, until it is done.
	Notes []string `json:"notes,omitempty"`
	// Annotations has a hash of each one that we wrote.
	Annotations []string `json:"annotations,omitempty"`
	// Depth counts the follow-ups between it and a person's task.
	Depth int `json:"depth,omitempty"`
	// Split says that smaller tasks were added in its place.
	Split bool `json:"split,omitempty"`
}

// Background is what a task's prompt takes from other tasks.
type Background struct {
	Lessons      []string     `json:"lessons,omitempty"`
	Dependencies []Dependency `json:"dependencies,omitempty"`
	// Earlier has what agents and reviewers said on other tasks about the same files or tags.
	Earlier []string `json:"earlier,omitempty"`
}

// Dependency is a finished task that another builds on. Each of its texts is one line.
type Dependency struct {
	Description string `json:"description"`
	// Change names its commit and its files.
	Change string `json:"change,omitempty"`
	// Decisions are the user's, Notes its agent's, and Annotations anybody's.
	Decisions   string `json:"decisions,omitempty"`
	Notes       string `json:"notes"`
	Annotations string `json:"annotations,omitempty"`
}

// Account has a line for each thing that is known of the dependency, which starts with whose words it is.
func (d Dependency) Account() string {
	account := d.Change
	for _, part := range [][2]string{{"The user decided", d.Decisions}, {"Its agent noted", d.Notes}, {"Its annotations say", d.Annotations}} {
		if part[1] != "" {
			account += "\n" + part[0] + ": " + part[1]
		}
	}
	return strings.TrimPrefix(account, "\n")
}

// Hearsay returns the words that no person need have seen, which a gate must therefore show.
func (d Dependency) Hearsay() string { return strings.TrimSpace(d.Notes + " " + d.Annotations) }

// A closure stays for good, so it keeps only this many files and comments, the latter cut to maxUpheldText bytes.
const (
	maxClosureFiles = 30
	maxUpheld       = 4
	maxUpheldText   = 400
)

// upheld lists the reviewers' comments that the author agreed with, the gravest first.
func (j *Job) upheld() (texts []string) {
	for _, severity := range []api.Severity{api.Blocker, api.Major, api.Minor} {
		for _, c := range j.Comments {
			if c.Severity == severity && c.Round > 0 && c.Answer != nil && c.Answer.Fixed && len(texts) < maxUpheld {
				texts = append(texts, phrase.Clip(strings.TrimPrefix(c.File+": ", ": ")+c.Text, maxUpheldText))
			}
		}
	}
	return texts
}

func (j *Job) memoryKey() string {
	if j.Task == "" {
		return fmt.Sprint("job ", j.ID)
	}
	return j.Task
}

// MemoryOf returns what is kept of the job's task. Apply does not reach the result.
func (s *State) MemoryOf(job *Job) Memory { return s.Memories[job.memoryKey()] }

// Wrote reports whether the supervisor wrote an annotation of the task. Only for
// those from before the ledger kept count must their prefix do.
func (s *State) Wrote(task string, note taskw.Annotation) bool {
	uncounted := s.Memories == nil && s.LastWrite > 0 || note.At.Before(s.MemoriesSince)
	return note.Own() && (uncounted || slices.Contains(s.Memories[task].Annotations, annotationHash(note.Text)))
}

// Asked returns the task without our own annotations: all that it asks for, and all that an approval is about.
func (s *State) Asked(task taskw.Task) taskw.Task {
	task.Annotations = slices.DeleteFunc(slices.Clone(task.Annotations), func(note taskw.Annotation) bool { return s.Wrote(task.UUID, note) })
	return task
}

// IssueText starts each annotation that holds the body of a forge's issue.
const IssueText = "issue text"

// ForOthers is a task as the agents of other tasks may see it. A gated or unjudged issue loses its
// title and body: a stranger can edit those at any time, and the gate holds only its own agent.
func (s *State) ForOthers(task *taskw.Task) *taskw.Task {
	fromIssue := func(note taskw.Annotation) bool { return strings.HasPrefix(note.Text, IssueText) }
	if !task.Imported() && !slices.ContainsFunc(task.Annotations, fromIssue) {
		return task
	}
	if job := s.JobFor(task.UUID); !task.Unjudged && !task.Has(taskw.TagGate) && (job == nil || !job.Gated) {
		return task
	}
	shown := *task
	shown.Description, shown.Annotations = "A gated issue, whose text is only for its own agent", slices.DeleteFunc(slices.Clone(task.Annotations), fromIssue)
	return &shown
}

func annotationHash(text string) string { return Hash(taskw.CleanText(text))[:16] }

// OwnAnnotations lists those of a change that are marked as the supervisor's.
func OwnAnnotations(change taskw.Change) (own []string) {
	texts := slices.Clone(change.Annotate)
	if change.Create != nil {
		for _, note := range change.Create.Annotations {
			texts = append(texts, note.Text)
		}
	}
	for _, text := range texts {
		if strings.HasPrefix(text, taskw.OwnPrefix) {
			own = append(own, text)
		}
	}
	return own
}

// remember folds a fact into the memories, before Apply folds it into the rest.
func (s *State) remember(f Fact) {
	edit := func(key string, change func(*Memory)) {
		if s.Memories == nil {
			if s.Memories = map[string]Memory{}; s.LastWrite > 0 {
				s.MemoriesSince = f.At.Truncate(annotationClock)
			}
		}
		memory := s.Memories[key]
		change(&memory)
		s.Memories[key] = memory
	}
	annotate := func(change taskw.Change, depth int) {
		edit(change.UUID, func(m *Memory) {
			m.Depth = max(m.Depth, depth)
			for _, text := range OwnAnnotations(change) {
				if sum := annotationHash(text); !slices.Contains(m.Annotations, sum) {
					m.Annotations = append(m.Annotations, sum)
				}
			}
		})
	}
	switch job := s.Jobs[f.Job]; {
	case f.Owed != nil:
		annotate(f.Owed.Change, f.Owed.Depth)
	case f.Annotated != nil:
		annotate(*f.Annotated, 0)
	case job == nil:
	case f.Decision != "":
		edit(job.memoryKey(), func(m *Memory) { m.Decisions = append(m.Decisions, f.Decision) })
	case f.Noted != "":
		edit(job.memoryKey(), func(m *Memory) { m.Notes = append(m.Notes, f.Noted) })
	case f.Closed != nil && job.Task == "":
		delete(s.Memories, job.memoryKey())
	case f.Closed != nil && f.Closed.Done:
		edit(job.Task, func(m *Memory) { m.Notes = nil })
	case f.Closed != nil && strings.HasPrefix(f.Closed.Why, SplitInto):
		edit(job.Task, func(m *Memory) { m.Split = true })
	}
}

// annotationClock is how finely a queue dates an annotation.
const annotationClock = time.Second

// SplitInto starts the reason for closing the job of a task that was split.
const SplitInto = "split into "

// Hash identifies a list of texts.
func Hash(parts ...string) string {
	sum := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(sum, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
}
