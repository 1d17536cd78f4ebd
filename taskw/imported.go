package taskw

import "strings"

// BugwarriorMark starts the description of a task that bugwarrior made, unless the user has set another.
const BugwarriorMark = "(bw)"

// Imported reports whether bugwarrior, or a program like it, made the task from an issue.
func (t Task) Imported() bool {
	return strings.HasPrefix(t.Description, BugwarriorMark) || len(t.Links) > 0
}

// Copied reports whether an annotation is a comment from the task's issue, which reads "@AUTHOR - TEXT". Anyone may have written it.
func (t Task) Copied(note Annotation) bool {
	return strings.HasPrefix(note.Text, "@") && strings.Contains(note.Text, " - ") && t.Imported()
}
