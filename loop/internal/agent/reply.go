package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent/prompt"
	"taskwarden/loop/internal/sys/phrase"
)

// maxReplyInProblem lets the next prompt show a Problem whole.
const maxReplyInProblem = 1600

// reply reads an agent's own text and keeps the last block that counts.
type reply struct {
	*blockScanner
	phase  api.Step
	task   string
	prompt string
	quoted map[string]bool // the blocks of the prompt
	// review is the end of all that a reviewer has said, before and after its tool calls.
	review tail

	last    Outcome // only its blocks and Problem
	counted bool
	// own: the last block, good or not, was the agent's own rather than a quotation.
	own bool
}

func newReply(req Request) *reply {
	r := &reply{phase: req.Phase, task: req.Task, prompt: req.Prompt, quoted: map[string]bool{}, review: tail{limit: maxBlock}}
	name := prompt.ReplyTo(req.Phase).Block
	inPrompt := newBlockScanner(name, func(body []byte, _ error) { r.quoted[string(body)] = true })
	inPrompt.write([]byte(req.Prompt))
	inPrompt.close()

	r.blockScanner = newBlockScanner(name, r.judge)
	r.last.Problem = fmt.Sprintf("the reply has no block between the lines %s and %s", r.start, r.end)
	return r
}

func (r *reply) write(text []byte) {
	r.blockScanner.write(text)
	if r.phase == api.StepReview {
		r.review.write(text)
	}
}

var errQuoted = errors.New("it only repeats the one in the prompt")

// judge lets a malformed block replace a good one, so that a reviewer's garbled
// second thoughts never leave its first approval standing.
func (r *reply) judge(body []byte, err error) {
	var read Outcome
	switch {
	case err != nil:
	case r.quoted[string(body)]:
		err = errQuoted
	case r.phase == api.StepReview:
		read.Verdict, err = parseVerdict(body, r.task)
	case !r.phase.Writes():
		if err = json.Unmarshal(body, &struct{}{}); err == nil {
			read.Block = body
		}
	default:
		read.Summary, err = parseSummary(body, r.task)
	}
	foreign := errors.Is(err, errQuoted) || errors.Is(err, errOtherTask)
	if r.own = !foreign; foreign && r.counted {
		return
	}
	if err != nil {
		read.Problem = fmt.Sprintf("the block after %s was refused: %s", r.start, explainRefusal(err))
	}
	r.last, r.counted = read, !foreign
}

func explainRefusal(err error) string {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return "it is not a JSON object"
		}
		return fmt.Sprintf("its field %q must not be a JSON %s", wrong.Field, wrong.Value)
	}
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return "it is not valid JSON: " + err.Error()
	}
	return err.Error()
}

// complete reports whether the reply holds all that its phase calls for.
func (r *reply) complete() bool { return r.counted || prompt.ReplyTo(r.phase).Block == "" }

func (r *reply) endsInBlock() bool { return r.own && r.atEnd && len(r.line) == 0 }

func (r *reply) deliver(to *Outcome) {
	if prompt.ReplyTo(r.phase).Block == "" {
		return
	}
	r.close()
	to.Summary, to.Verdict, to.Block, to.Problem = r.last.Summary, r.last.Verdict, r.last.Block, r.last.Problem
	if r.phase == api.StepReview && (to.Verdict == nil || to.Verdict.Approved) {
		r.keepReview(to)
		return
	}
	// A question in place of a block must reach the user, should the task be held.
	if question := to.Reply[strings.LastIndexByte(to.Reply, '\n')+1:]; !r.counted && strings.HasSuffix(question, "?") {
		to.Problem += "; it ends with the question: " + phrase.Head(question, maxDetail)
	}
}

// keepReview loses no word of a review that could not be read. The rules for a block
// guard approvals: an objection goes to the author however it is framed, and
// anything else back to the reviewer.
func (r *reply) keepReview(to *Outcome) {
	loose := r.lastLooseBlock()
	read, err := parseVerdict(loose, "")
	switch objects := err != nil && objection().Match(loose); {
	case err == nil && !read.Approved:
		to.Verdict, to.Problem = read, ""
		return
	case to.Verdict != nil && !objects:
		return
	case to.Verdict != nil:
		to.Verdict, to.Problem = nil, "an objection that could not be read follows its approval"
	}
	said := withoutMarkers(to.Reply)
	if !strings.Contains(to.Reply, r.start) {
		said = strings.TrimSpace(string(loose) + "\n" + said) // A tool was called after the block.
	}
	if r.counted || objection().MatchString(r.withoutPrompt(said)) {
		to.Verdict = unreadObjection(said)
	}
	if to.Verdict != nil {
		to.Problem = ""
	} else if said != "" {
		to.Problem += ". The reviewer's reply was: " + phrase.Ends(said, maxReplyInProblem)
	}
}

// lastLooseBlock returns the body of a reviewer's last block of its own, wherever in their lines the markers stand.
func (r *reply) lastLooseBlock() []byte {
	for _, rest := range slices.Backward(strings.Split(r.review.String(), r.start)[1:]) {
		text, _, _ := strings.Cut(rest, r.end)
		if body := canonical([]byte(text)); !r.quoted[string(body)] {
			return body
		}
	}
	return nil
}

// withoutPrompt leaves out the lines that only repeat the prompt, whose example of a block reads as an objection.
func (r *reply) withoutPrompt(said string) string {
	asked := map[string]bool{}
	for line := range strings.Lines(withoutMarkers(r.prompt)) {
		asked[strings.TrimSpace(line)] = true
	}
	lines := strings.Split(said, "\n")
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return asked[strings.TrimSpace(line)] }), "\n")
}
