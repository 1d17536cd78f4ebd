package ci

import (
	"cmp"
	"io/fs"
	"slices"
	"strings"

	"taskwarden/loop/internal/evidence/document"
	"taskwarden/loop/internal/sys/lazy"
)

type powerKind int

const (
	trigger powerKind = iota
	permission
	secret
	foreignCode
)

// power is something that a pipeline may do.
type power struct {
	kind powerKind
	what string
	// holder is the job or the step that has it, where that matters.
	holder string
}

// pipeline is what one file says.
type pipeline struct {
	text string
	// opaque says that the file is there, and is no YAML. unread says that it is too large to tell.
	opaque, unread bool
	triggers       document.Value
	powers         map[power]bool
	tests          []test
}

// defaultPermissions are those of a job that states none. They may be all.
const defaultPermissions = "a job with the repository's default permissions"

func (p pipeline) has(wanted power) bool {
	return p.powers[wanted] || wanted.kind == permission && p.powers[power{permission, wanted.what, ""}]
}

func keys(names string) lazy.Pattern {
	return lazy.Regexp(`^(?i:` + strings.Join(strings.Fields(names), "|") + `)$`)
}

var (
	commandKeys = keys(`run \w*script commands? cmd bash sh pwsh powershell (before_)?install entrypoint`)
	codeKeys    = keys(`uses image container services include orbs plugins task pipe template repository`)
	triggerKeys = keys(`on triggers? pr schedules? cron event workflow`)
	secretKeys  = keys(`secrets from_secret id_tokens context environment`)
	// conditionKeys can keep a step from running, or its failure from counting.
	conditionKeys = keys(`if when unless rules only except condition filters continue-on-error continueOnError allow_failures? soft_fail failure skip enabled shell`)
	// harmless are the values of those keys that do neither.
	harmless = keys(`continue-on-error=false continueOnError=false allow_failure=false enabled=true when=(always|on_success) shell=(bash|sh|pwsh)
		if=(\$\{\{\s*)?(always\(\)|!\s*cancelled\(\)|success\(\))(\s*\}\})?`)
	secretName = lazy.Regexp(`(?i:\bsecrets\s*(\.\s*[\w-]+|\[[^\]]*\])|\(\s*secrets\s*\)|\bgithub\.token\b)|\$[{(]?[A-Z_]*(TOKEN|SECRET|PASSWORD|_KEY)\w*`)
	// platformCode comes from the service that runs the pipeline, or from the repository itself.
	platformCode = lazy.Regexp(`^(\.?/|actions/|github/)`)
	imageTag     = lazy.Regexp(`:[^/]*$`)
	releaseRef   = lazy.Regexp(`@(v?\d[\w.-]*|[0-9a-f]{40}|sha256:\w+)$`)
)

func read(tree fs.FS, file string) pipeline {
	p := pipeline{powers: map[power]bool{}}
	info, err := fs.Lstat(tree, file)
	if err != nil {
		return p
	}
	text, whole := document.Read(tree, file)
	value, ok := document.Parse(file, text)
	p.text, p.unread = text, !whole
	p.opaque = !ok || p.unread || !info.Mode().IsRegular()
	if !p.opaque {
		p.triggers = value.At("on")
		p.visit(value, place{stated: value.At("jobs").Empty() || p.triggers.Empty()}, "")
	}
	return p
}

// place is what a part of a pipeline inherits from the tables around it.
type place struct {
	job string
	// conditions can skip what is here, and secrets are within its reach.
	conditions, secrets []string
	// stated says that permissions are set.
	stated bool
}

func (p *pipeline) grant(kind powerKind, what, holder string) {
	p.powers[power{kind, what, holder}] = true
}

// visit reads a value that lies under a key.
func (p *pipeline) visit(value document.Value, at place, key string) {
	for _, item := range value.List {
		p.visit(item, at, key)
	}
	if value.Text != "" && commandKeys().MatchString(key) {
		p.script(value.Text, at)
	}
	at.conditions, at.secrets = slices.Clip(at.conditions), slices.Clip(at.secrets)
	for _, name := range value.Keys() {
		inner := value.At(name)
		if condition := name + "=" + cmp.Or(inner.Text, inner.String()); conditionKeys().MatchString(name) && !harmless().MatchString(condition) {
			at.conditions = append(at.conditions, condition)
		}
		if inner.Text != "" || slices.Contains([]string{"env", "with", "variables", "secrets", "environment"}, name) {
			at.secrets = append(at.secrets, secretName().FindAllString(strings.Join(inner.Texts(), "\n"), -1)...)
		}
		at.stated = at.stated || name == "permissions"
	}
	if !at.stated && at.job != "" {
		p.grant(permission, defaultPermissions, "")
	}
	for _, name := range value.Keys() {
		inner, within := value.At(name), at
		if key == "jobs" && at.job == "" {
			within.job = name
		} else if key == "" && strings.HasPrefix(name, ".") {
			within.conditions = append(within.conditions, "a template")
		}
		if key != "jobs" && key != "with" || name == "repository" {
			p.field(name, inner, within)
		}
		if name != "on" && name != "matrix" {
			p.visit(inner, within, name)
		}
	}
}

// field reads the powers that one key gives.
func (p *pipeline) field(key string, value document.Value, at place) {
	switch {
	case key == "permissions":
		for scope, level := range value.All() {
			if strings.HasPrefix(level.Text, "write") {
				p.grant(permission, "the permission to write "+cmp.Or(scope, "everything"), at.job)
			}
		}
	case key == "privileged" && value.Text == "true", key == "runs-on" && slices.Contains(value.Texts(), "self-hosted"):
		p.grant(permission, "access to the machine that runs it", at.job)
	case key == "on":
		for _, event := range eventsOf(value) {
			p.grant(trigger, "the trigger "+event, "")
		}
	case triggerKeys().MatchString(key):
		for _, text := range value.Texts() {
			p.grant(trigger, "the trigger "+text, "")
		}
	case secretKeys().MatchString(key) && (key != "environment" || value.Fields == nil || !value.At("name").Empty()):
		names := append(value.Texts(), value.Keys()...)
		if key == "environment" && value.Fields != nil {
			names = value.At("name").Texts()
		}
		for _, name := range names {
			p.grant(secret, "the secrets of "+name, at.job)
		}
	case codeKeys().MatchString(key):
		for _, name := range codeNames(value) {
			if name = releaseRef().ReplaceAllString(name, ""); key != "uses" && !strings.Contains(name, "://") {
				name = imageTag().ReplaceAllString(name, "")
			}
			if !platformCode().MatchString(name) && name != "" {
				p.grant(foreignCode, "the third-party code "+name, "")
			}
			p.handOver(name, at)
			if key == "uses" && namesATest(name) && !strings.Contains(name, "checkout") && !strings.Contains(name, "setup") {
				p.tests = append(p.tests, test{[]string{name}, at.conditions})
			}
		}
	}
}

// codeNames picks, from a table that describes a container or an include, what says where the code comes from.
func codeNames(value document.Value) (names []string) {
	for key, inner := range value.All() {
		if inner.Text != "" && (slices.Contains([]string{"", "name", "image", "remote", "project", "component"}, key) || releaseRef().MatchString(inner.Text)) {
			names = append(names, inner.Text)
		}
		for _, plugin := range inner.Keys() {
			if name, _, versioned := strings.Cut(plugin, "#"); versioned {
				names = append(names, name)
			}
		}
	}
	return names
}

// handOver notes that a step gets the secrets within its reach, so that a new use of an old secret is new.
func (p *pipeline) handOver(step string, at place) {
	for _, name := range slices.Concat(at.secrets, secretName().FindAllString(step, -1)) {
		p.grant(secret, "a use of "+strings.TrimLeft(name, "${("), document.Unversioned(step))
	}
}
