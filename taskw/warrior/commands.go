package warrior

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"taskwarden/taskw"
)

// commandsFor returns the commands that turn before into after, if the difference
// is the supervisor's daily bookkeeping: start, stop, done, tags, dependencies and
// new annotations. 3.x has no lock for us to hold, and there an import would undo
// what the user did to the task since our export. A command writes only its own fields.
func commandsFor(before, after taskw.Task) (commands [][]string, ok bool) {
	if before.UUID == "" || before.Description != after.Description || before.Project != after.Project || before.Priority != after.Priority ||
		!before.Due.Equal(after.Due) || !before.Wait.Equal(after.Wait) || len(missing(before.Annotations, after.Annotations)) > 0 ||
		len(missing(before.Depends, after.Depends)) > 0 {
		return nil, false
	}
	notes := missing(after.Annotations, before.Annotations)
	verb := "modify"
	switch {
	case before.Status == taskw.Pending && after.Status == taskw.Completed:
		verb = "done"
	case before.Status != after.Status:
		return nil, false
	case before.Start.IsZero() && !after.Start.IsZero():
		verb = "start"
	case !before.Start.IsZero() && after.Start.IsZero():
		verb = "stop"
	case len(notes) > 0:
		verb = "annotate"
	}

	command := []string{after.UUID, verb}
	for sign, tags := range map[string][]string{"+": missing(after.Tags, before.Tags), "-": missing(before.Tags, after.Tags)} {
		for _, tag := range tags {
			if taskw.CheckTag(tag) != nil {
				return nil, false
			}
			command = append(command, sign+tag)
		}
	}
	if ids := missing(after.Depends, before.Depends); len(ids) > 0 {
		command = append(command, "depends:"+strings.Join(ids, ","))
	}
	if len(notes) == 0 && (verb != "modify" || len(command) > 2) {
		commands = append(commands, command)
	}
	// The first annotation goes with the move, in one transaction.
	for _, note := range notes {
		if !literal(note.Text) {
			return nil, false
		}
		commands = append(commands, append(command, "--", note.Text))
		command = []string{after.UUID, "annotate"}
	}
	return commands, true
}

// literal reports whether a text comes through the parser as it is. Even after
// "--", that drops outer quotes, and decodes escapes in some words but not in others.
func literal(text string) bool {
	return !strings.Contains(text, `\`) && !strings.Contains(text, "U+") && strings.IndexAny(text, `"'`) != 0
}

// missing returns those of wanted that have lacks.
func missing[T comparable](wanted, have []T) []T {
	return slices.DeleteFunc(slices.Clone(wanted), func(item T) bool { return slices.Contains(have, item) })
}

// command runs one of commandsFor.
func (s *session) command(words []string) error {
	_, err := s.run("", words...)
	// This is how task says that the user has started or finished the task first.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return fmt.Errorf("%w: %w", errOvertaken, err)
	}
	return refused(err)
}
