package demo

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent"
)

// beat is the pause after each thing that the paced agent says.
const beat = 700 * time.Millisecond

// player is the scripted agent in one phase.
type player struct {
	story
	out   io.Writer
	paced bool
}

// Play works the phase that the environment names, in the working folder.
func Play(prompt io.Reader, out io.Writer, paced bool) error {
	if _, err := io.Copy(io.Discard, prompt); err != nil {
		return err
	}
	task, phase := os.Getenv("TASKWARDEN_TASK"), api.Step(os.Getenv("TASKWARDEN_PHASE"))
	p := player{out: out, paced: paced}
	p.say("*(scripted agent: no model is called)*")
	summary := agent.Summary{TaskID: task, Status: agent.Completed}
	i := slices.IndexFunc(stories, func(s story) bool { return task == id(s.name, true) || task == id(s.name, false) })
	if i < 0 {
		summary.Status, summary.Notes = agent.Blocked, "The scripted agent knows only the demo's own tasks. `taskwarden demo --agent claude` uses a real one."
		return block(out, "SUMMARY", summary)
	}
	p.story = stories[i]
	switch phase {
	case api.StepReview:
		return p.review()
	case api.StepImplement:
		p.run("git log --oneline -3; grep -rn '() {' lib")
		summary.Notes, summary.CommitMessage = p.first.notes, p.description
		return errors.Join(p.play(p.first), block(out, "SUMMARY", summary))
	case api.StepFix:
		return p.fix(summary)
	}
	p.run("git status --short")
	p.say("I have read it all again. It does what the task asks, and I see no simpler way.")
	return block(out, "SUMMARY", summary)
}

func (p player) play(t turn) error {
	p.say("%s", t.plan)
	for file := range slices.Chunk(t.files, 2) {
		path, content := file[0], file[1]
		did, err := "Removed", os.RemoveAll(path)
		if content != "" {
			did, err = "Wrote", errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
		}
		if err != nil {
			return err
		}
		p.say("%s `%s`.", did, path)
	}
	if t.files == nil {
		p.run("git grep -n -e legacy -e catalogue")
	}
	return nil
}

// fix has one answer in it. Whatever else a person asks for is beyond a script.
func (p player) fix(summary agent.Summary) error {
	_, failure := shell("sh test.sh")
	if failure == nil && !p.faulty() {
		summary.Notes = "A scripted agent cannot act on what it is told, so the change stays as it is."
		for number := 1; number <= 20; number++ {
			summary.Answers = append(summary.Answers, api.Answer{Comment: number, Text: summary.Notes})
		}
		p.say("%s", summary.Notes)
		return block(p.out, "SUMMARY", summary)
	}
	if err := p.play(p.second); err != nil {
		return err
	}
	p.run("sh test.sh | tail -n 4")
	summary.Answers = []api.Answer{{Comment: 1, Fixed: true, Text: cmp.Or(p.second.notes, "Done.")}}
	return block(p.out, "SUMMARY", summary)
}

// faulty tries the story's probe on the code as it is.
func (p player) faulty() bool {
	if p.probe == "" {
		return false
	}
	got, _ := shell("for file in lib/*.sh; do . ./$file; done; " + p.probe)
	p.say("`%s` gives %s, and should give %s.", p.probe, got, p.wanted)
	return got != p.wanted
}

func (p player) review() error {
	type verdict struct {
		Verdict  string        `json:"verdict"`
		Comments []api.Comment `json:"comments"`
	}
	p.run("git diff HEAD --stat")
	p.run("sh test.sh | tail -n 3")
	if p.faulty() {
		p.say("That is a real fault, and the tests miss it.")
		return block(p.out, "REVIEW", verdict{"changes", []api.Comment{p.objection}})
	}
	p.say("It does what the task asks, and the tests run the real functions.")
	return block(p.out, "REVIEW", verdict{"approve", []api.Comment{}})
}

func (p player) say(format string, args ...any) {
	fmt.Fprintf(p.out, format+"\n\n", args...)
	if p.paced {
		time.Sleep(beat)
	}
}

func (p player) run(command string) {
	output, _ := shell(command)
	p.say("```\n%s\n```", strings.TrimSpace("$ "+command+"\n"+output))
}

func shell(command string) (string, error) {
	output, err := exec.Command("sh", "-c", command).CombinedOutput()
	return strings.TrimRight(string(output), "\n"), err
}

func block[T any](out io.Writer, kind string, content T) error {
	body, err := json.Marshal(content)
	if err == nil {
		_, err = fmt.Fprintf(out, "<!-- AGENT_%s_START -->\n%s\n<!-- AGENT_%s_END -->\n", kind, body, kind)
	}
	return err
}
