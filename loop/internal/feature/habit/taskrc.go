package habit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/fspath"
)

// offered lists the settings for Taskwarrior. A group is left out when the user has its first key.
var offered = []string{
	"uda.brainpower.type=string\nuda.brainpower.label=Brain\nuda.brainpower.values=H,M,L,",
	"uda.estimate.type=numeric\nuda.estimate.label=Minutes",
	"uda.run.type=string\nuda.run.label=Command",
	"urgency.user.tag.in.coefficient=15.0",
	"urgency.user.tag.waiting.coefficient=-5.0",
	"urgency.user.tag.reference.coefficient=-15.0",
	report("in", "The inbox", "+in", "id,entry.age,description", "ID,Age,Description", "entry+"),
	report("quick", "Quick wins", "+READY brainpower:L estimate.any: estimate.below:6", "id,project,estimate,description", "ID,Project,Minutes,Description", "urgency-"),
	report("lessons", "Lessons", "project:Internal.Learnings", "id,entry.age,tags,description.desc", "ID,Age,Tags,Description", "urgency-"),
}

func report(name, description, filter, columns, labels, sort string) string {
	return fmt.Sprintf("report.%[1]s.columns=%[4]s\nreport.%[1]s.labels=%[5]s\nreport.%[1]s.description=%[2]s\nreport.%[1]s.filter=status:pending -WAITING %[3]s\nreport.%[1]s.sort=%[6]s",
		name, description, filter, columns, labels, sort)
}

// setUpTaskrc writes the habits' attributes, urgency and reports to a file for .taskrc
// to include, leaving out those that the user has. It changes .taskrc only when
// the request says so.
func setUpTaskrc(ctx context.Context, in api.Taskrc) (api.Receipt, error) {
	config, err := os.UserConfigDir()
	if err != nil {
		return api.Receipt{}, err
	}
	ours := filepath.Join(config, "taskwarden", "taskrc")
	theirs, err := findTaskrc(config)
	if err != nil {
		return api.Receipt{}, err
	}
	// Taskwarrior takes any bytes in its settings, so they are not decoded.
	content, err := readBytes(theirs)
	if err != nil {
		return api.Receipt{}, err
	}
	text := string(content)
	line, included := "include "+ours, false
	for have := range strings.Lines(text) {
		have, _, _ = strings.Cut(have, "#")
		included = included || strings.HasPrefix(strings.TrimSpace(have), "include") && strings.HasSuffix(strings.TrimSpace(have), "taskwarden/taskrc")
	}
	if included && fspath.Exists(ours) {
		return api.Receipt{Message: fmt.Sprintf("%s includes the habits' settings, from %s.", theirs, ours)}, nil
	}
	if err := writeOffer(ctx, ours, text != ""); err != nil {
		return api.Receipt{}, err
	}
	if !included && !in.Include {
		return api.Receipt{Message: fmt.Sprintf("For the habits' attributes, urgency and reports, add `%s` to %s, or run `taskwarden init --taskrc`.", line, theirs)}, nil
	}
	if !included {
		err = replaceFile(theirs, []byte(endLine(text)+line+"\n"))
	}
	return api.Receipt{Message: fmt.Sprintf("%s now includes %s.", theirs, ours)}, err
}

// writeOffer leaves a file that the user has edited as it is.
func writeOffer(ctx context.Context, path string, configured bool) error {
	const heading = "# Settings for taskwarden's habits, version 1. Edit them freely.\n"
	text, err := readText(path)
	for _, part := range append([]string{heading}, offered...) {
		text = strings.Replace(text, part, "", 1)
	}
	if edited := strings.TrimSpace(text) != ""; edited || err != nil {
		return err
	}
	// Taskwarrior refuses to start while an included file is missing.
	if err := replaceFile(path, nil); err != nil {
		return err
	}
	var current string
	if configured {
		if current, err = run(ctx, time.Minute, "", "task", "_show"); err != nil {
			return fmt.Errorf("read Taskwarrior's settings: %w", err)
		}
	}
	text = heading
	for _, group := range offered {
		if key, _, _ := strings.Cut(group, "="); !strings.Contains("\n"+current, "\n"+key+"=") {
			text += "\n" + group + "\n"
		}
	}
	return replaceFile(path, []byte(text))
}

// findTaskrc returns the real path of the file that Taskwarrior reads, which may not exist yet.
func findTaskrc(config string) (string, error) {
	if path := os.Getenv("TASKRC"); path != "" {
		return resolve(path)
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", err
	}
	classic := filepath.Join(home, ".taskrc")
	for _, path := range []string{classic, filepath.Join(config, "task", "taskrc")} {
		if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
			return resolve(path)
		}
	}
	return resolve(classic)
}
