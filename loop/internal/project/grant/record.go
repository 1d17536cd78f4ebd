package grant

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/project"
	"taskwarden/loop/internal/sys/jsonfile"
)

const (
	recordFile    = "refused.json"
	recordVersion = 1
	// maxRefusals and keptFor bound the list.
	maxRefusals = 50
	keptFor     = 14 * 24 * time.Hour
)

// A record is what is remembered between commands. It grants nothing.
type record struct {
	Version int `json:"version"`
	// Refusals has those that were needed first, and then the latest.
	Refusals []refusal `json:"refusals,omitempty"`
	// Learned names the package managers that have been seen to fetch.
	Learned []string `json:"learned,omitempty"`
}

type refusal struct {
	api.Offer
	At time.Time `json:"at"`
	// Needed says that something failed without it.
	Needed bool `json:"needed,omitempty"`
}

// load takes a damaged file for an empty one, since all of it comes back by itself.
func load(home *project.Home) (record, error) {
	r, err := jsonfile.Read[record](home.Path(recordFile), recordVersion)
	switch {
	case errors.Is(err, jsonfile.ErrDamaged):
		return r, nil
	case errors.Is(err, jsonfile.ErrNewer):
		return r, fmt.Errorf("%s: %w; upgrade, or delete the file", home.Path(recordFile), err)
	}
	return r, err
}

func update(home *project.Home, change func(*record)) error {
	return jsonfile.Update(home.Path(recordFile), func() (record, error) {
		r, err := load(home)
		change(&r)
		r.Version = recordVersion
		return r, err
	})
}

// Refused remembers what the sandbox refused, for Offers to list.
func Refused(home *project.Home, why string, grants []api.Grant) error {
	return remember(home, why, grants, false)
}

// Needed is Refused for what a command that failed may have lacked.
func Needed(home *project.Home, why string, grants []api.Grant) error {
	return remember(home, why, grants, true)
}

func remember(home *project.Home, why string, grants []api.Grant, needed bool) error {
	if len(grants) == 0 {
		return nil
	}
	return update(home, func(r *record) {
		var all []refusal
		for _, g := range grants {
			all = append(all, refusal{api.Offer{Grant: g, Why: why}, time.Now(), needed})
		}
		all, r.Refusals = append(all, r.Refusals...), nil
		for _, first := range []bool{true, false} {
			for _, next := range all {
				listed := slices.ContainsFunc(r.Refusals, func(old refusal) bool { return old.Grant == next.Grant })
				if next.Needed == first && !listed && len(r.Refusals) < maxRefusals {
					r.Refusals = append(r.Refusals, next)
				}
			}
		}
	})
}

// Worked forgets what failed commands may have lacked, now that the checks pass.
func Worked(home *project.Home) error {
	needed := func(r refusal) bool { return r.Needed }
	if r, err := load(home); err != nil || !slices.ContainsFunc(r.Refusals, needed) {
		return err
	}
	return update(home, func(r *record) { r.Refusals = slices.DeleteFunc(r.Refusals, needed) })
}
