// Package ci tells a change to a CI pipeline that could hurt from one that is routine.
//
// A pipeline is read into the powers that it has (triggers, permissions, secrets and
// other people's code) and the tests that it requires. A change may not add to
// the first, nor take from the second. One reader serves every service that uses YAML.
package ci

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"taskwarden/loop/internal/evidence/document"
)

var files = []string{
	".{github,forgejo,gitea}/{workflows,actions}/**", "**/{,*}.gitlab-ci.y{,a}ml", ".gitlab/ci/**", ".{circleci,ci,buildkite,semaphore,tekton,builds,teamcity}/**",
	".woodpecker*", ".woodpecker/**", ".{drone,travis,cirrus,build}.*", "{,.}appveyor.yml", "Jenkinsfile*", "{,.}azure-pipelines{*,/**}",
	"bitbucket-pipelines.yml", "{cloudbuild,buildspec,codemagic,bitrise}*.y{,a}ml",
}

// defines reports whether a file is part of a pipeline.
func defines(file string) bool {
	return path.Ext(file) != ".md" && slices.ContainsFunc(files, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, file) })
}

// Difference is a changed file of a pipeline.
type Difference struct {
	Path string
	// Harms say what could hurt, as in "adds the trigger schedule". A routine change has none.
	Harms []string
}

// Compare judges the changed files that define a pipeline. renames maps new names to old ones.
func Compare(before, after fs.FS, changed []string, renames map[string]string) (differences []Difference) {
	changed = slices.DeleteFunc(slices.Clone(changed), func(file string) bool { return !defines(file) })
	was, is := map[string]pipeline{}, map[string]pipeline{}
	var required []test
	for _, file := range changed {
		was[file], is[file] = read(before, file), read(after, file)
		required = append(required, is[file].tests...)
	}
	for _, file := range changed {
		old, now := was[file], is[file]
		if from, moved := was[renames[file]]; moved && path.Dir(renames[file]) == path.Dir(file) {
			old = from
		}
		var harms []string
		if old.unread || now.unread || (old.opaque || now.opaque) && document.Unversioned(old.text) != document.Unversioned(now.text) {
			harms = append(harms, "changes more than versions, in a form that cannot be judged")
		}
		for _, power := range slices.SortedFunc(maps.Keys(now.powers), func(a, b power) int { return strings.Compare(a.what, b.what) }) {
			if !old.has(power) && !now.opaque && (power.kind != foreignCode || !usedBeside(before, file, power)) {
				harms = append(harms, "adds "+power.what)
			}
		}
		for _, test := range old.tests {
			if !slices.ContainsFunc(required, test.coveredBy) {
				harms = append(harms, "removes the step `"+strings.Join(test.words, " ")+"`, or makes it optional")
			}
		}
		if len(old.tests) > 0 && len(now.tests) > 0 {
			harms = append(harms, narrowed(old.triggers, now.triggers)...)
		}
		differences = append(differences, Difference{file, slices.Compact(harms)})
	}
	return differences
}

// usedBeside reports whether another pipeline in the same folder had the power already.
func usedBeside(before fs.FS, file string, wanted power) bool {
	entries, _ := fs.ReadDir(before, path.Dir(file))
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		other := path.Join(path.Dir(file), entry.Name())
		return defines(other) && read(before, other).has(wanted)
	})
}

// narrowed finds the ways in which a pipeline with tests runs on fewer pushes and pull requests.
func narrowed(old, now document.Value) (harms []string) {
	for _, event := range eventsOf(old) {
		if !slices.Contains([]string{"push", "pull_request", "merge_group", "workflow_call"}, event) {
			continue
		}
		fewer := !slices.Contains(eventsOf(now), event)
		for _, filter := range now.At(event).Keys() {
			had, has := old.At(event, filter).Texts(), now.At(event, filter).Texts()
			if strings.HasSuffix(filter, "-ignore") {
				fewer = fewer || !contains(had, has)
			} else if slices.Contains([]string{"branches", "paths", "types"}, filter) {
				excludes := slices.ContainsFunc(has, func(entry string) bool { return entry[0] == '!' && !slices.Contains(had, entry) })
				fewer = fewer || had == nil || excludes || !contains(has, had)
			} else if filter == "tags" {
				fewer = fewer || had == nil && now.At(event, "branches").Empty()
			}
		}
		if fewer {
			harms = append(harms, "runs its tests less often on "+event)
		}
	}
	return harms
}

func eventsOf(triggers document.Value) []string {
	if triggers.Fields != nil {
		return triggers.Keys()
	}
	return triggers.Texts()
}

// contains reports whether all has each of some.
func contains(all, some []string) bool {
	return !slices.ContainsFunc(some, func(item string) bool { return !slices.Contains(all, item) })
}
