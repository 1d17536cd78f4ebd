package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/phrase"
)

// maxOpenCalls bounds the tool calls that are timed while they wait for a result.
const maxOpenCalls = 1024

// turn gathers what one run of a CLI reports. Decoders call its methods.
type turn struct {
	req  Request
	emit func(api.Entry)

	// words masks the agent's text, in which a credential may span several events.
	words   io.Writer
	reply   *reply
	final   tail // the text since the last tool call
	newText bool // the next text starts final afresh
	midLine bool
	unsent  []byte
	calls   map[string]time.Time

	session string
	usage   api.Usage

	// began: the CLI printed an event. ended: its final one, good or bad.
	began, ended bool
	// over: the CLI can add nothing to that, and its exit status says nothing of it.
	over bool
	// hopeless asks to stop a CLI that would go on waiting or retrying.
	hopeless bool
	// recovered: the CLI got over an error, for which it still exits with status 1.
	recovered bool
	// unclear: its start failed, and only its debug output would say why.
	unclear bool
	// retrying is the API error that the CLI waits in silence to try again after.
	retrying string
	failure  Failure
	detail   string
	resetAt  time.Time
}

func newTurn(req Request, emit func(api.Entry)) *turn {
	t := &turn{req: req, emit: emit, reply: newReply(req), final: tail{limit: MaxReply}, calls: map[string]time.Time{}}
	t.words = req.Credentials.Writer(writerFunc(t.maskedText))
	return t
}

// jsonEvents returns a reader of lines that gives each event to read, and logs a line that
// is none. A field whose type has changed is skipped, so that a newer CLI's other fields still count.
func jsonEvents[Event any](t *turn, read func(Event)) func(line []byte) {
	return func(line []byte) {
		var event Event
		err := json.Unmarshal(line, &event)
		if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); line[0] != '{' || err != nil && !mistyped {
			t.log(string(line))
			return
		}
		t.began = true
		read(event)
	}
}

// text takes the agent's own words, in pieces of any size.
func (t *turn) text(p []byte) {
	if len(p) > 0 {
		t.midLine = p[len(p)-1] != '\n'
		_, _ = t.words.Write(p) // What it writes to never fails.
	}
}

func (t *turn) maskedText(p []byte) {
	if t.newText {
		t.final.kept, t.newText = t.final.kept[:0], false
	}
	t.reply.write(p)
	t.final.write(p)
	t.unsent = append(t.unsent, p...)
}

// message takes a whole message of the agent's.
func (t *turn) message(text string) {
	t.text([]byte(text))
	t.endText()
}

func (t *turn) endText() {
	if t.midLine {
		t.text([]byte("\n"))
	}
}

// flush emits the text so far, but for a character that is not whole yet.
func (t *turn) flush() {
	rest := t.unsent
	for len(rest) > 0 {
		n := len(rest)
		if n > api.MaxEntryText {
			n = runeStart(rest, api.MaxEntryText)
		} else if last := runeStart(rest, n-1); !utf8.FullRune(rest[last:]) {
			n = last
		}
		if n == 0 {
			break
		}
		t.emit(api.Entry{At: time.Now(), Kind: api.EntryText, Text: string(rest[:n])})
		rest = rest[n:]
	}
	t.unsent = t.unsent[:copy(t.unsent, rest)]
}

func (t *turn) entry(e api.Entry) {
	t.flush()
	e.At, e.Text = time.Now(), phrase.Ends(e.Text, api.MaxEntryText)
	e.Call, e.Tool = phrase.Head(e.Call, maxTitle), phrase.Head(e.Tool, maxTitle)
	t.emit(e)
}

func (t *turn) log(text string) {
	if text = strings.TrimSpace(text); text != "" {
		t.entry(api.Entry{Kind: api.EntryLog, Text: text})
	}
}

// tool takes a call whose input is a JSON object.
func (t *turn) tool(id, name string, input json.RawMessage) {
	t.call(id, name, subject(input), string(input))
}

const maxTitle = 200

func (t *turn) call(id, name, title, input string) {
	t.endText()
	t.newText = true
	if len(t.calls) < maxOpenCalls && len(id) <= maxTitle {
		t.calls[id] = time.Now()
	}
	title, _, _ = strings.Cut(strings.TrimSpace(title), "\n")
	title = strings.ReplaceAll(title, t.req.Dir+"/", "")
	t.entry(api.Entry{Kind: api.EntryTool, Call: id, Tool: name, Title: phrase.Head(title, maxTitle), Text: input})
}

// subject picks the part of a tool's input that says most about the call.
func subject(input json.RawMessage) string {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(input, &fields) // Any other input has no subject.
	for _, key := range []string{"command", "cmd", "file_path", "filePath", "pattern", "path", "dir_path", "url", "query", "description"} {
		var value string
		if json.Unmarshal(fields[key], &value) == nil && value != "" {
			return value
		}
	}
	return ""
}

func (t *turn) result(id, output string, failed bool) {
	e := api.Entry{Kind: api.EntryResult, Call: id, Text: output, Failed: failed}
	if start, ok := t.calls[id]; ok {
		e.Took = time.Since(start)
		delete(t.calls, id)
	}
	t.entry(e)
}

// joined takes the conversation's id. The first one counts.
func (t *turn) joined(id string) {
	if id == "" || t.session != "" || !validSession(id) {
		return
	}
	t.session = id
	if t.req.OnSession != nil {
		t.req.OnSession(id)
	}
}

// validSession keeps an id from reading as an option when it is handed back.
func validSession(id string) bool {
	return len(id) <= maxTitle && !strings.HasPrefix(id, "-") && !strings.ContainsFunc(id, func(r rune) bool { return r <= ' ' })
}

// used takes this run's total so far, which never falls.
func (t *turn) used(u api.Usage) {
	u = api.Usage{
		InputTokens:  max(u.InputTokens, t.usage.InputTokens),
		OutputTokens: max(u.OutputTokens, t.usage.OutputTokens),
		USD:          max(u.USD, t.usage.USD),
	}
	if u == t.usage {
		return
	}
	t.usage = u
	if t.req.OnUsage != nil {
		t.req.OnUsage(u)
	}
}

// usedInSession takes a total that includes the conversation's earlier runs.
func (t *turn) usedInSession(total api.Usage) {
	prior := t.req.Prior
	t.used(total.Plus(api.Usage{InputTokens: -prior.InputTokens, OutputTokens: -prior.OutputTokens, USD: -prior.USD}))
}

// succeed takes the CLI's final event.
func (t *turn) succeed() {
	t.endText()
	if !t.hopeless {
		t.ended, t.failure, t.detail = true, None, ""
	}
}

// fail takes the CLI's final event, or its exit.
func (t *turn) fail(kind Failure, detail string) {
	if !t.hopeless {
		t.ended, t.failure, t.detail = true, kind, phrase.Head(strings.TrimSpace(detail), maxDetail)
	}
}

// giveUp fails the run and has the CLI stopped.
func (t *turn) giveUp(kind Failure, detail string) {
	t.fail(kind, detail)
	t.hopeless = true
}

// contentText reads content that is either a string or a list of text blocks.
func contentText(content json.RawMessage) string {
	var text string
	if !bytes.HasPrefix(content, []byte("[")) {
		_ = json.Unmarshal(content, &text) // Other content has no text.
		return text
	}
	var blocks []struct{ Text string }
	_ = json.Unmarshal(content, &blocks)
	texts := make([]string, len(blocks))
	for i, block := range blocks {
		texts[i] = block.Text
	}
	return strings.Join(texts, "\n")
}
