package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/agent"
	"taskwarden/loop/internal/sys/phrase"
)

// ownOnly has the keys and tables that never count in a tracked file. They loosen the
// sandbox or run a command outside it. A push uses the user's keys.
var ownOnly = []string{"trust", "sandbox", "workers", "forge", "push", "notify", "after_land", "habits.closed_issue", "agent.wrapper", "review.wrapper"}

// proposal is a value that a tracked file gives to a key.
type proposal struct {
	key string
	// value is a field of all, and mine the same one of own, which has only the user's files.
	value, mine reflect.Value
	all, own    *Config
	// chosen says that the user has set the key too.
	chosen bool
}

// harmless reports whether the value counts without consent. A key that is not named here needs it.
func (p proposal) harmless() bool {
	switch table, name, _ := strings.Cut(p.key, "."); p.key {
	// What these run is sandboxed, and the rest hand nothing over.
	case "project", "queue", "notes", "theme", "workspace.setup", "workspace.locks", "workspace.caches",
		"together.exclusive", "together.shared_tags", "together.shared_files", "debt.exclude", "debt.linters", "pipeline.goal",
		"agent.model", "agent.models.l", "agent.models.m", "agent.models.h", "review.model", "review.models.l", "review.models.m", "review.models.h",
		"evidence.secrets", "evidence.gate", "evidence.stop", "proof.mutate":
		return true
	// More of these costs time or money.
	case "attempts", "parallel", "follow_ups", "check_timeout", "review.max", "pipeline.plan", "pipeline.threshold", "debt.max_tasks", "habits.stale_limit":
		return !p.chosen || amount(p.value) <= amount(p.mine)
	// For these, zero is no bound, or the bound of another key.
	case "budget.task_usd", "budget.task_tokens", "budget.task_time", "budget.run_usd", "budget.run_tokens", "budget.run_time",
		"agent.timeout", "agent.idle_timeout", "review.timeout", "review.idle_timeout", "proof.mutate_timeout":
		return !p.chosen || p.mine.IsZero() || !p.value.IsZero() && amount(p.value) <= amount(p.mine)
	// Less of these is less care.
	case "review.min", "review.self", "review.strict":
		return !p.chosen || amount(p.value) >= amount(p.mine)
	case "proof.enabled":
		return p.all.Proof.Enabled
	case "review.rules":
		return !p.chosen && !slices.ContainsFunc(p.all.Review.Rules, func(r ReviewRule) bool { return r.Min != nil && *r.Min < p.own.Review.Min })
	case "checks":
		return !p.chosen || keepsChecks(p.all.Checks, p.own.Checks)
	case "land":
		// A pull request is pushed with the user's login.
		return !p.chosen && p.all.Land != LandPullRequest || p.all.Land == LandBranch
	case "branch", "retention_days", "agent.bare", "review.bare", "debt.fix", "debt.interval":
		return !p.chosen
	case "push":
		return !p.all.Push
	case "agent.use", "review.use", "agent.command", "review.command", "agent.args", "review.args":
		return p.keepsTheLogin(table, name)
	case "agent.fallback", "review.fallback", "review.agents":
		choices, _ := reflect.TypeAssert[[]Choice](p.value)
		mine, _ := reflect.TypeAssert[[]Choice](p.mine)
		// A new list would also drop the wrappers in the user's.
		return !slices.ContainsFunc(mine, func(c Choice) bool { return c.Wrapper != nil }) && !slices.ContainsFunc(choices, func(c Choice) bool {
			return getsLogin(c.Settings) && (c.Args != nil || c.Command != nil && !isInstalledAgent(c.Settings))
		})
	default:
		if table == "evidence" {
			return p.value.Type() == reflect.TypeFor[api.Policy]() && !p.all.Evidence.Lifts(p.own.Evidence, api.FindingKind(name))
		}
		return table == "habits" && name != "closed_issue" && !p.chosen
	}
}

// keepsChecks reports whether each of the user's checks still runs, for every change that it ran for.
func keepsChecks(given, own []Check) bool {
	return !slices.ContainsFunc(own, func(mine Check) bool {
		return !slices.ContainsFunc(given, func(c Check) bool {
			narrower := len(mine.Paths) == 0 || slices.ContainsFunc(mine.Paths, func(path string) bool { return !slices.Contains(c.Paths, path) })
			return c.Run == mine.Run && (len(c.Paths) == 0 || !narrower)
		})
	})
}

// amount orders numbers, lengths of time and switches.
func amount(v reflect.Value) float64 {
	switch v = reflect.Indirect(v); {
	case !v.IsValid() || v.IsZero():
		return 0
	case v.CanInt():
		return float64(v.Int())
	case v.CanFloat():
		return v.Float()
	case v.Kind() == reflect.Struct:
		return amount(v.Field(0))
	}
	return math.Inf(1)
}

// keepsTheLogin reports whether a vendor's login still goes only to that vendor's CLI, as the user starts it.
func (p proposal) keepsTheLogin(role, key string) bool {
	given, own := p.all.Agent.Settings, p.own.Agent.Settings
	effective := given
	if role == "review" {
		given, own = p.all.Review.Settings, p.own.Review.Settings
		effective = inherit(given, effective)
	}
	switch {
	case !getsLogin(effective):
		return true
	case key == "use":
		// The user's own command was meant for another agent.
		return own.Command == nil || strings.EqualFold(own.Use, given.Use) || isInstalledAgent(given)
	}
	return key == "command" && isInstalledAgent(effective)
}

func getsLogin(s agent.Settings) bool {
	// Without a command, an ACP agent may inherit any.
	if s.Use == agent.ACP && len(s.Command) > 0 {
		_, known := agent.KnownOverACP(s.Command[0])
		return known
	}
	return s.Use != "command" && (s.Use != "" || len(s.Command) == 0)
}

// isInstalledAgent reports whether a command only says where an agent is installed: by
// its name and outside every repository, so that no commit can have put it there.
func isInstalledAgent(s agent.Settings) bool {
	if s.Use == agent.ACP && len(s.Command) > 0 {
		args, known := agent.KnownOverACP(s.Command[0])
		return known && (len(s.Command) == 1 || slices.Equal(s.Command[1:], args)) &&
			isInstalledAgent(agent.Settings{Use: filepath.Base(s.Command[0]), Command: s.Command[:1]})
	}
	if len(s.Command) != 1 {
		return false
	}
	program := s.Command[0]
	resolved, err := filepath.EvalSymlinks(program)
	if name := filepath.Base(program); err != nil || !filepath.IsAbs(program) || program != filepath.Clean(program) || name != s.Use && name != "agent" {
		return program == s.Use
	}
	for _, dir := range []string{program, resolved} {
		for ; dir != "/"; dir = filepath.Dir(dir) {
			if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil || dir == "/proc" || dir == "/dev" {
				return false
			}
		}
	}
	return true
}

// origin says who has set a key.
type origin struct {
	chosen bool
	// files are the tracked ones that set it, and values what they say, however it is laid out.
	files, values []string
}

type origins map[string]origin

func (o origins) note(file string, content []byte, own bool) {
	var top map[string]any
	_ = toml.Unmarshal(content, &top) // It has just been read without a fault.
	var walk func(table map[string]any, prefix string)
	walk = func(table map[string]any, prefix string) {
		for _, name := range slices.Sorted(maps.Keys(table)) {
			key := prefix + strings.ToLower(name)
			from := o[key]
			if inner, ok := table[name].(map[string]any); ok {
				walk(inner, key+".")
			}
			if own {
				from.chosen = true
			} else {
				// A key may stand twice, in two letter cases or two files, and consent is to all of it.
				from.files, from.values = slices.Compact(append(from.files, file)), slices.Compact(append(from.values, " = "+spelled(table[name])))
			}
			o[key] = from
		}
	}
	walk(top, "")
}

func spelled(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	if encoder.SetEscapeHTML(false); encoder.Encode(value) != nil {
		return fmt.Sprintf("%#v", value)
	}
	return strings.TrimSpace(text.String())
}

// withhold takes back what tracked files may not set, since others can edit them.
// It judges the settings as they stand after the last file, so that no two files
// can make together what neither may say alone.
func (c *Config) withhold(own *Config, from origins) {
	_ = own.validate() // This puts its choices in lower case, as those of c are.
	ignore := func(key, file string) {
		warning := fmt.Sprintf("%s in %s is ignored: it counts only in an untracked %s or in %s", key, file, LocalFile, userFile())
		if !slices.Contains(c.Warnings, warning) {
			c.Warnings = append(c.Warnings, warning)
		}
	}
	fields, mine := c.fields(), own.fields()
	// An agent's use goes first, since it decides about its command and arguments.
	keys := append([]string{"agent.use", "agent.command", "review.use", "review.command"}, slices.Sorted(maps.Keys(fields))...)
	for i, key := range keys {
		p := proposal{key, fields[key], mine[key], c, own, from[key].chosen}
		if slices.Index(keys, key) < i || reflect.DeepEqual(p.value.Interface(), p.mine.Interface()) {
			continue
		}
		table, _, _ := strings.Cut(key, ".")
		file, consent := cmp.Or(strings.Join(from[key].files, " and "), SharedFile), key+strings.Join(from[key].values, "")
		if loosened := confine(p.value); loosened != "" {
			ignore(loosened, file)
		}
		switch {
		case p.harmless():
			continue
		case slices.Contains(ownOnly, key):
			ignore(key, file)
		case slices.Contains(ownOnly, table):
			ignore("["+table+"]", file)
		case slices.Contains(own.Trust, consent):
			continue
		default:
			c.Untrusted = append(c.Untrusted, consent)
			c.Warnings = append(c.Warnings, fmt.Sprintf("%s in %s is ignored until you consent: run `taskwarden allow`, or set it in an untracked %s", phrase.Clip(consent, 200), file, LocalFile))
		}
		p.value.Set(p.mine)
	}
	// One of the two may have been the user's, and the other not.
	if c.Review.Min > c.Review.Max {
		c.Review.Min, c.Review.Max = own.Review.Min, own.Review.Max
	}
}

// confine takes from a list's entries what would run them outside the sandbox, and names that key.
func confine(list reflect.Value) (key string) {
	checks, _ := reflect.TypeAssert[[]Check](list)
	for i := range checks {
		if checks[i].Unconfined {
			key, checks[i].Unconfined = "unconfined", false
		}
	}
	choices, _ := reflect.TypeAssert[[]Choice](list)
	for i := range choices {
		if choices[i].Wrapper != nil {
			key, choices[i].Wrapper = "wrapper", nil
		}
	}
	return key
}

// Unsandboxed lists the command lines that run with the user's rights, or with an agent's login.
func (c *Config) Unsandboxed() [][]string {
	commands := [][]string{c.AfterLand, c.Notify, c.Habits.ClosedIssue, c.Forge.TokenCommand}
	for _, w := range c.Workers {
		commands = append(commands, w.Command)
	}
	for round := range max(1, len(c.Review.Agents)) {
		for _, s := range append(c.Worker().Agents, c.Reviewer(round).Agents...) {
			if commands = append(commands, s.Wrapper); getsLogin(s) {
				commands = append(commands, s.Command)
			}
		}
	}
	return commands
}
