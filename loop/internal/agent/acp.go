package agent

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent/access"
	"taskwarden/loop/internal/agent/acp"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/loop/internal/sys/sleep"
)

// ACP names any agent that speaks the Agent Client Protocol.
const ACP = "acp"

const (
	// cancelGrace is how long an agent has to wind up a cancelled turn, or to save a login that it has just renewed.
	cancelGrace = 2 * time.Second
	// greetingTime is how long a program has to show that it speaks the protocol.
	greetingTime = 2 * time.Minute
)

var anyACP = adapter{
	name:    ACP,
	install: "check command under [agent]",
	login:   "do so as its own manual says, and grant it that login or key with `taskwarden allow`",
}

// overACP makes the adapter for a command. Each has a name of its own, since limits and conversations go by name.
func overACP(s *Settings) *adapter {
	a, program := anyACP, filepath.Base(s.Command[0])
	known, isKnown := acpAgents[program]
	words := []string{program}
	if isKnown {
		cli := known.cli
		a.access, a.login, a.open, a.watchLog, a.vendor = cli.access, cli.login, cli.open, cli.watchLog, cli
		a.install = "install it with `npm install -g " + known.npm + "`"
		if len(known.args) > 0 && !slices.Contains(slices.Concat(s.Command[1:], s.Args), known.args[0]) {
			s.Command = slices.Concat(s.Command, known.args)
		}
	} else {
		// The program may be no more than npx or python.
		for _, arg := range s.Command[1:] {
			if arg != ACP && !strings.HasPrefix(arg, "-") {
				words = append(words, filepath.Base(arg))
			}
		}
	}
	a.name, a.converses = ACP+":"+phrase.Head(strings.Join(strings.Fields(strings.Join(words, " ")), ":"), 60), true
	a.launch = func(c call) (l launch, err error) {
		l.turn = acp.Turn{Dir: c.Dir, Prompt: c.Prompt, Session: c.Session, Model: c.model, Rights: acp.Write}
		if c.ReadOnly && c.Sandboxed {
			l.turn.Rights = acp.Run
		} else if c.ReadOnly {
			l.turn.Rights = acp.Read
		}
		if isKnown {
			err = known.prepare(c, &l)
		} else {
			// By custom an agent asks in this mode. In another it may only plan, let a reviewer write, or pay a model to judge each command.
			l.turn.Mode = "default"
		}
		l.add(c.extra...)
		return l, err
	}
	return &a
}

// converse has the run speak ACP. It returns the agent's stdin, and the context of its
// process, which outlasts running while the agent winds up its turn. Call end once the process has ended.
func (r *run) converse(running context.Context, turn acp.Turn) (process context.Context, stdin io.Reader, end func()) {
	listener := &acpListener{turn: r.turn, vendor: r.adapter.vendor}
	client := acp.Start(turn, listener)
	r.events = &lineReader{deliver: client.Read}
	process, kill := context.WithCancel(context.WithoutCancel(running))
	keepRunning := context.AfterFunc(running, func() {
		client.Cancel()
		time.AfterFunc(cancelGrace, kill)
	})
	stopWaiting := sleep.AfterAwake(greetingTime, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !client.Answered() {
			r.turn.giveUp(Startup, withCause(r.adapter.name+" does not answer in ACP, so command may lack an option such as --acp", r.stderr.String()))
			r.stop()
		}
	})
	return process, client.Input(), func() {
		stopWaiting()
		keepRunning()
		kill()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events.flush()
		client.Close()
		if listener.wantsCode {
			// Only now has all of its log been read, which says whether the old login is lost.
			r.turn.hopeless = false
			explainGemini(r.turn, geminiNoCredentials, "")
		}
	}
}

type acpListener struct {
	*turn
	vendor             *adapter
	limited, wantsCode bool
	// worked: it has called a tool.
	worked bool
}

func (l *acpListener) Limited(reached bool, until time.Time) { l.limited, l.resetAt = reached, until }

func (l *acpListener) Log(text string) {
	l.log(text)
	// Without a good login Gemini leaves the protocol, and waits for a person to paste a code.
	if l.vendor == &gemini && !l.began && mentions(text, "url to authorize") {
		l.wantsCode = true
		l.giveUp(Auth, "it asks for a new login")
	}
}

func (l *acpListener) Opened(session string) {
	l.began = true
	l.joined(session)
}

func (l *acpListener) Text(piece string, fresh bool) {
	if l.retrying = ""; fresh {
		l.endText()
	}
	l.text([]byte(piece))
}

func (l *acpListener) Called(c acp.Call) {
	title := cmp.Or(subject(c.Input), c.Title)
	if c.Path != "" && (c.Kind == "read" || c.Kind == "edit") {
		title = c.Path
	}
	l.retrying, l.worked = "", true
	l.call(c.ID, cmp.Or(c.Name, c.Kind, "tool"), title, cmp.Or(string(c.Input), c.Title))
}

// Returned masks again, since an output may have come in pieces.
func (l *acpListener) Returned(id, output string, failed bool) {
	l.result(id, l.req.Credentials.Mask(output), failed)
}

func (l *acpListener) Used(tokens api.Usage) { l.used(tokens) }

func (l *acpListener) Cost(total float64) {
	// An agent that has not kept the conversation's earlier cost counts from nothing.
	if before := l.req.Prior.USD; l.usage.USD == 0 && total > 0 && (total < before || total == before && l.worked) {
		l.req.Prior.USD = 0
	}
	l.used(api.Usage{USD: total - l.req.Prior.USD})
}

func (l *acpListener) Ended(e acp.Ending) {
	l.endText()
	l.over = true
	switch finished := e.Err == nil && l.reply.counted; {
	case e.Cancelled && finished && e.Reason == acp.EndTurn:
		// It was done by the time that it was told to stop, as when its last cost is over the budget.
		l.hopeless = false
		l.succeed()
	case e.Cancelled:
	case e.Err != nil:
		l.refused(e.Stage, e.Err)
	case e.Reason == acp.EndTurn, e.Reason == acp.MaxTokens && finished:
		l.succeed()
	case e.Reason == acp.MaxTokens:
		l.fail(ContextFull, "the agent ran out of tokens")
	default:
		l.fail(Crashed, fmt.Sprintf("the agent ended its turn with the reason %q", phrase.Head(string(e.Reason), 80)))
	}
}

// refused classifies an error. The protocol has a code only for a missing login, and some agents give an HTTP status.
func (l *acpListener) refused(stage acp.Stage, err *acp.Error) {
	why, status, kind := err.Error(), 0, Crashed
	if 400 <= err.Code && err.Code < 600 {
		status = err.Code
	}
	if !err.Ours {
		kind = classify(status, why)
	}
	switch {
	case l.limited && kind != Auth && kind != ContextFull, kind == UsageLimit:
		kind, l.resetAt = UsageLimit, cmp.Or(l.resetAt, codexReset(why, time.Now()), geminiReset(why), claudeReset(why, time.Now()))
	case l.req.MaxUSD > 0 && mentions(why, "maximum budget"):
		kind = Budget
	case kind == Auth, kind == Transient:
	case err.Code == acp.AuthRequired && kind == Crashed:
		kind = Auth
	case stage == acp.Resuming:
		kind = SessionLost
	case stage != acp.Prompting:
		kind, why = Startup, "the agent could not begin: "+why
	}
	// This adapter gives the CLI's account of a login as text, and its error says only that one is needed.
	if kind == Auth && l.vendor == &claude && !unpaid(why) && claudeSentOldToken(l.final.String()) && access.ClaudeLoginIsDue(l.req.Env) {
		kind, why = Transient, notRenewed+why
	}
	l.fail(kind, why)
}
