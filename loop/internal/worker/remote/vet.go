package remote

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent"
	"taskwarden/loop/internal/repo/git"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/loop/internal/worker"
)

// maxWords bounds, in bytes, the part of a result that may reach the ledger.
const maxWords = 4 << 20

var failures = []agent.Failure{
	agent.None, agent.Crashed, agent.Timeout, agent.Idle, agent.Startup, agent.UsageLimit, agent.Transient,
	agent.Auth, agent.ContextFull, agent.SessionLost, agent.Budget, agent.Interrupted,
}

// vet refuses a result that does not answer its order, and takes from it what is not a worker's to say.
func vet(order worker.Order, result *worker.Result) error {
	writes := order.Agent != nil && !order.Agent.Request.ReadOnly
	words, _ := json.Marshal(worker.Result{Checks: result.Checks, Leaks: result.Leaks, Message: result.Message, Outcome: withoutBlock(result.Outcome)})
	switch rewrites := order.Checks != nil || order.Hooks != nil; {
	case result.Order != order.ID:
		return fmt.Errorf("it is for the order %.40q, and not %q", result.Order, order.ID)
	case result.Tree == "" && writes:
	case git.CheckHashes(result.Tree) != nil:
		return fmt.Errorf("%.80q is no tree", result.Tree)
	case result.Tree != order.Tree && !writes && (!rewrites || len(result.Checks) == 0):
		return fmt.Errorf("it is about the tree %.12s, and not %.12s", result.Tree, order.Tree)
	}
	if len(words)+len(result.Outcome.Block) > maxWords {
		return fmt.Errorf("it is over %d MiB", maxWords>>20)
	}
	return errors.Join(vetOutcome(order, result.Outcome), vetChecks(order, result))
}

func withoutBlock(o agent.Outcome) agent.Outcome {
	o.Block = nil
	return o
}

func vetOutcome(order worker.Order, o agent.Outcome) error {
	switch {
	case order.Agent == nil:
		return nil
	case !slices.Contains(failures, o.Failure):
		return fmt.Errorf("%.40q is no way for an agent to end", o.Failure)
	case !sane(o.Usage) || !sane(o.Total):
		return fmt.Errorf("%+v of %+v is no usage", o.Usage, o.Total)
	case o.Summary != nil && order.Agent.Request.Task != "" && !strings.EqualFold(strings.TrimSpace(o.Summary.TaskID), order.Agent.Request.Task):
		return fmt.Errorf("its summary is about the task %.40q", o.Summary.TaskID)
	case o.Verdict != nil && order.Agent.Request.Phase != api.StepReview:
		return errors.New("it has a verdict, though no review was asked for")
	case o.Verdict != nil && slices.ContainsFunc(o.Verdict.Comments, func(c api.Comment) bool { return c.From != "" || c.Answer != nil || c.Unsent }):
		return errors.New("its comments are not a reviewer's")
	}
	return vetSession(o.Session)
}

func vetChecks(order worker.Order, result *worker.Result) error {
	passed := !slices.ContainsFunc(result.Checks, func(c api.Check) bool { return !c.Passed })
	switch {
	case order.Checks != nil && passed && result.Tree == order.Tree && len(result.Checks) < len(order.Checks.List):
		return fmt.Errorf("it passes with %d of %d checks", len(result.Checks), len(order.Checks.List))
	case order.Checks != nil && len(result.Checks) > len(order.Checks.List)+2:
		return fmt.Errorf("it has %d checks for %d", len(result.Checks), len(order.Checks.List))
	case order.Trial != nil && len(result.Tried) != len(order.Trial.List):
		return fmt.Errorf("it has tried %d of %d checks", len(result.Tried), len(order.Trial.List))
	case order.Linter != nil && max(len(result.Output.Stdout), len(result.Output.Stderr)) > 2*order.Linter.MaxOutput:
		return errors.New("its linter's output is over the limit")
	}
	for _, file := range result.Collected {
		if !filepath.IsLocal(file.Path) {
			return fmt.Errorf("%.200q is no file of the workspace", file.Path)
		}
	}
	for _, leak := range result.Leaks {
		if !filepath.IsLocal(leak.File) {
			return fmt.Errorf("%.200q is no file of the workspace", leak.File)
		}
	}
	for i := range result.Checks {
		check := &result.Checks[i]
		check.Missing = slices.DeleteFunc(check.Missing, func(g api.Grant) bool { return !forSandbox(g) })
		for j, left := range check.Left {
			check.Left[j] = api.Finding{Kind: api.FoundLeftBehind, Policy: api.PolicyNote, Path: left.Path, Text: left.Text}
		}
	}
	return nil
}

// forSandbox reports whether a grant is of a kind that a sandbox can lack. A worker may not put forward trust, or a weaker mode.
func forSandbox(g api.Grant) bool {
	return slices.Contains([]api.GrantKey{api.GrantNetwork, api.GrantRead, api.GrantWrite, api.GrantSocket, api.GrantVariable, api.GrantCopy}, g.Key)
}

func sane(u api.Usage) bool {
	return min(u.InputTokens, u.OutputTokens) >= 0 && max(u.InputTokens, u.OutputTokens) < 1e15 && u.USD >= 0 && u.USD < 1e9
}

// vetSession refuses an id that would be more than a word in a command line.
func vetSession(id string) error {
	if len(id) > 1000 || strings.HasPrefix(id, "-") || strings.ContainsFunc(id, unicode.IsControl) {
		return fmt.Errorf("%.40q is no conversation's id", id)
	}
	return nil
}

// vetEntry keeps a worker from speaking as the user or the supervisor.
func vetEntry(e *api.Entry) error {
	if !slices.Contains([]api.EntryKind{api.EntryText, api.EntryTool, api.EntryResult, api.EntryOutput, api.EntryCheck, api.EntryLog}, e.Kind) {
		return fmt.Errorf("a transcript's entry of the kind %.20q is not a worker's", e.Kind)
	}
	const maxName = 4 << 10
	e.Text, e.Title, e.Tool, e.Call = phrase.Clip(e.Text, 4*api.MaxEntryText), phrase.Clip(e.Title, maxName), phrase.Clip(e.Tool, maxName), phrase.Clip(e.Call, maxName)
	return nil
}

func vetSighting(s api.Sighting) api.Sighting {
	const maxPath = 4 << 10
	s.Path, s.Touch.Path, s.Touch.By, s.Touch.Verb = phrase.Clip(s.Path, maxPath), phrase.Clip(s.Touch.Path, maxPath), phrase.Clip(s.Touch.By, 100), phrase.Clip(s.Touch.Verb, 20)
	if !slices.Contains([]api.FindingKind{"", api.FoundSecretRead, api.FoundOutsideWrite, api.FoundDenial, api.FoundSocket, api.FoundConnection}, s.Kind) {
		s.Kind = api.FoundIncomplete
	}
	if !forSandbox(s.Grant) || len(s.Grant.Value) > maxPath {
		s.Grant = api.Grant{}
	}
	return s
}
