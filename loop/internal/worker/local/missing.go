package local

import (
	"context"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent"
	"taskwarden/loop/internal/project/grant"
	"taskwarden/loop/internal/sys/fileio"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/loop/internal/worker/local/gitignored"
)

// maxMissing bounds the grants that are put forward for one failure.
const maxMissing = 10

func (p *phase) search(argv []string) ([]string, func() []api.Grant) {
	if !p.searching {
		return argv, func() []api.Grant { return nil }
	}
	return p.Search(argv)
}

// missing lists the grants that a failed command may have needed, the likeliest first.
// What an agent's change prints or looks for is no reason to put anything forward.
func (p *phase) missing(ctx context.Context, command, output string, sought []api.Grant) []api.Grant {
	refused := p.refusedSoFar(output)
	if !p.ofBase && p.installing == nil || !p.Confined() {
		return distinct(refused)
	}
	likely := slices.Concat(p.Named(command+"\n"+output), refused, sought, p.Logins(output))
	if p.installing != nil && p.w.changesInstall(ctx, p.tree) {
		likely = slices.Concat(refused, p.Logins(output))
	}
	// No trace shows that a program reads a variable, so the code is searched for its name.
	if p.ofBase {
		for _, name := range p.w.project.Repo.Mentioned(ctx, p.tree, p.Withheld()) {
			likely = append(likely, api.Grant{Key: api.GrantVariable, Value: name})
		}
	}
	ignored, _ := p.w.project.Repo.Ignored(ctx)
	if ignored = gitignored.WholeFolders(p.w.project.Top, ignored); p.ofBase {
		likely = append(likely, namedByStem(output, ignored, fspath.SetOf(p.given))...)
	}
	likely = distinct(p.w.copyable(ignored, likely))
	_ = grant.Needed(p.w.project.Home, phrase.Clip(command, 80)+" failed without it", likely) // The list is only advice.
	return likely
}

var outputWord = regexp.MustCompile(`[\w-]{3,}`)

// namedByStem puts forward the ignored files that output names without their endings. An
// importer lists a folder and never looks for a generated module, so no search sees that it lacks one.
func namedByStem(output string, ignored []string, lent fspath.Set) (grants []api.Grant) {
	words := fspath.SetOf(outputWord.FindAllString(output, -1))
	for _, name := range ignored {
		name = path.Clean(name)
		if stem, _, _ := strings.Cut(path.Base(name), "."); words[stem] && !lent.Covers(name) && path.Ext(name) != ".log" {
			grants = append(grants, api.Grant{Key: api.GrantCopy, Value: name})
		}
	}
	return grants
}

func (p *phase) refusedSoFar(output string) (refused []api.Grant) {
	p.CatchUp()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, g := range p.refused {
		refused = append(refused, p.WithPort(g, output))
	}
	return refused
}

func distinct(grants []api.Grant) (kept []api.Grant) {
	for _, g := range grants {
		if len(kept) < maxMissing && !slices.Contains(kept, g) {
			kept = append(kept, g)
		}
	}
	return kept
}

// copyable names each of the checkout's files by what git ignores, and drops
// those that cannot be copied or that only save time.
func (w *Worker) copyable(ignored []string, grants []api.Grant) (kept []api.Grant) {
	for _, g := range grants {
		if g.Key == api.GrantCopy {
			at := slices.IndexFunc(ignored, func(name string) bool { return fspath.Set{path.Clean(name): true}.Covers(g.Value) })
			if at < 0 {
				continue
			}
			if g.Value = path.Clean(ignored[at]); w.isCache(w.project.Top, g.Value) || path.Base(g.Value) == "__pycache__" || strings.HasPrefix(g.Value, ".taskwarden") {
				continue
			}
		}
		kept = append(kept, g)
	}
	return kept
}

// recordRefusals keeps what the phase was refused for `taskwarden allow` to list.
func (p *phase) recordRefusals() {
	who := "a check or a hook"
	if p.agent.Program != "" {
		who = "an agent"
	} else if p.installing != nil {
		who = "an install"
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = grant.Refused(p.w.project.Home, who+" wrote there, and that was thrown away", p.unwritten) // The list is only advice.
	_ = grant.Refused(p.w.project.Home, who+" was refused", p.refused)
}

// explainFailure adds the grants that an agent may lack whose key and host are not known.
func (p *phase) explainFailure(command []string, outcome *agent.Outcome) {
	said := &outcome.Detail
	if outcome.Failure == agent.None {
		said = &outcome.Problem
	}
	if *said == "" || outcome.Failure == agent.Interrupted || outcome.Failure == agent.Budget {
		return
	}
	text := *said + "\n" + outcome.Reply + "\n" + strings.Join(command, "\n")
	for _, word := range command {
		text += "\n" + scriptText(word)
	}
	var named, keys []api.Grant
	for _, name := range p.Withheld() {
		if g := (api.Grant{Key: api.GrantVariable, Value: name}); strings.Contains(text, name) {
			named = append(named, g)
		} else if strings.HasSuffix(name, "_API_KEY") {
			keys = append(keys, g)
		}
	}
	if named == nil {
		named = keys
	}
	likely := distinct(slices.Concat(p.Named(strings.Join(command, " ")), p.refusedSoFar(text), named))
	_ = grant.Needed(p.w.project.Home, "the agent failed without it", likely) // The list is only advice.
	*said += api.DescribeMissing(likely)
}

// scriptText is the start of the file that a word of a command names, if that is text.
func scriptText(word string) string {
	if found, err := exec.LookPath(word); err == nil {
		word = found
	}
	text := fileio.ReadStart(word, 64<<10)
	if slices.Contains(text, 0) {
		return ""
	}
	return string(text)
}
