package prompt

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"text/template"

	"taskwarden/loop/api"
	"taskwarden/taskw"
	"taskwarden/taskw/textfile"
)

// Folder holds a project's own templates, each named PHASE.md.
const Folder = ".taskwarden/prompts"

const (
	maxTemplate = 64 << 10
	maxPrompt   = 1 << 20
)

//go:embed templates
var embedded embed.FS

var builtIn = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{"fence": fence, "item": item}).ParseFS(embedded, "templates/*"))
})

// Prompt is what an agent is told.
type Prompt struct {
	Text string
	// Appendix has all that Text leaves out for its size, to be put at Data.Appendix. It is mostly empty.
	Appendix string
}

// Render returns a phase's prompt. root is the user's checkout, never a workspace.
func Render(root string, phase api.Step, data Data) (Prompt, error) {
	if !slices.Contains(Phases(), phase) {
		return Prompt{}, fmt.Errorf("there is no prompt for %q: the phases are %s", phase, strings.Trim(fmt.Sprint(Phases()), "[]"))
	}
	name := string(phase) + ".md"
	path := filepath.Join(root, Folder, name)
	var cut cutter
	text, err := render(path, name, newView(phase, data, &cut))
	if err != nil {
		return Prompt{}, fmt.Errorf("%s: %w; mend the file, or remove it to get the built-in prompt", path, err)
	}
	prompt := Prompt{text, cut.appendix(text)}
	if prompt.Appendix != "" {
		prompt.Text += "\nThis message was cut for size where it says so. The rest belongs to it, so read it: the appendix is the file " + data.Appendix + "\n"
	}
	return prompt, nil
}

// Check reports the first of a project's templates that cannot be used, so that
// it is found before an agent is paid.
func Check(root string) error {
	var names []string
	for _, phase := range Phases() {
		names = append(names, string(phase)+".md")
		for _, data := range []Data{{}, sample(false), sample(true)} {
			if _, err := Render(root, phase, data); err != nil {
				return err
			}
		}
	}
	entries, _ := os.ReadDir(filepath.Join(root, Folder)) // Most projects have none.
	for _, entry := range entries {
		name := entry.Name()
		if strings.EqualFold(filepath.Ext(name), ".md") && name[0] != '.' && !strings.EqualFold(name, "README.md") && !slices.Contains(names, name) {
			return fmt.Errorf("%s would never be used: name it one of %s", filepath.Join(root, Folder, name), strings.Join(names, ", "))
		}
	}
	return nil
}

// sample leaves nothing empty, so that a template's every branch is tried.
func sample(resumed bool) Data {
	const x = "x"
	some := []string{x}
	return Data{
		Task: taskw.Task{
			UUID: x, Description: x, Project: x, Priority: x, Brainpower: x, Spec: x,
			Tags: some, Files: some, Criteria: some, Annotations: []taskw.Annotation{{Text: x}},
		},
		Goal: x, Notes: x, Diff: x, Base: x, Failure: x, Report: x, Evidence: x, Resumed: resumed, AskSplit: true,
		CheckCommands: some, Lessons: some, Messages: some, Conflicts: some, Problems: some, Known: some, Progress: some,
		Decisions: []string{"y"}, BaseRules: some, Changed: []string{x, x}, CommitMessage: x,
		Proof: some, Doubts: []api.Finding{{Text: x}}, ToConfirm: []api.Expectation{{Reason: x}}, Round: 2, Since: x, Strict: true, LookAgain: true,
		Dependencies: []Dependency{{x, x}}, Earlier: some,
		Checks:   []api.Check{{Command: x, Excerpt: x, Log: x}},
		Comments: []api.Comment{{Text: x, File: x}, {Text: x, Answer: &api.Answer{Text: x}}},
	}
}

func render(path, name string, v view) (string, error) {
	all := template.Must(builtIn().Clone())
	chosen := all.Lookup(name)
	own, err := readTemplate(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
	case err != nil:
		return "", err
	default:
		template.Must(all.AddParseTree("default", chosen.Tree))
		if chosen, err = all.New("prompts/" + name).Parse(own); err != nil {
			return "", err
		}
	}
	var out boundedText
	if err := chosen.Execute(&out, v); err != nil {
		return "", err
	}
	prompt := strings.TrimSpace(out.String())
	if prompt == "" {
		return "", errors.New("it gives an empty prompt")
	}
	// No reply would count if an override forgot to ask for the block.
	if part := ReplyTo(v.Phase).Part; own != "" && part != "" && !markerLine().MatchString(prompt) {
		out.Reset()
		if err := all.ExecuteTemplate(&out, part, v); err != nil {
			return "", err
		}
		prompt += out.String()
	}
	return prompt + "\n", nil
}

func readTemplate(path string) (string, error) {
	info, err := os.Stat(path)
	target, _ := filepath.EvalSymlinks(path)
	folder, _ := filepath.EvalSymlinks(filepath.Dir(path))
	switch {
	case err != nil:
		return "", err
	case filepath.Base(target) != filepath.Base(path) && (filepath.Dir(target) != folder || filepath.Ext(target) != ".md"):
		// A cloned link could otherwise put any file of the user's into a prompt.
		return "", fmt.Errorf("it is a link to %s, and a link must lead to a file of its own name or to a template beside it", target)
	case !info.Mode().IsRegular():
		return "", errors.New("it is not an ordinary file")
	case info.Size() > maxTemplate:
		return "", fmt.Errorf("it is over %d KiB", maxTemplate>>10)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	return textfile.Plain(content)
}

type boundedText struct{ strings.Builder }

func (b *boundedText) Write(p []byte) (int, error) {
	if b.Len()+len(p) > maxPrompt {
		return 0, fmt.Errorf("it gives a prompt of over %d MiB", maxPrompt>>20)
	}
	return b.Builder.Write(p)
}

// fence puts s in a code fence that nothing in it can close.
func fence(s string) string {
	longest, run := 2, 0
	for _, b := range []byte(s) {
		if run++; b != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	ticks := strings.Repeat("`", longest+1)
	return ticks + "\n" + s + "\n" + ticks
}

// item indents the later lines of a list item.
func item(s string) string { return strings.ReplaceAll(s, "\n", "\n  ") }
