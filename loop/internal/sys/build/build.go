// Package build knows what this program was built from.
package build

import "runtime/debug"

// commit is set by the linker for packages, which may be built without git's stamp.
var commit string

// Version names the commit that this program was built from.
func Version() string {
	if commit != "" {
		return commit
	}
	revision, edited := "of an unknown commit (built without git's stamp)", ""
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			switch {
			case setting.Key == "vcs.revision":
				revision = setting.Value[:min(12, len(setting.Value))]
			case setting.Key == "vcs.modified" && setting.Value == "true":
				edited = ", edited"
			}
		}
	}
	return revision + edited
}
