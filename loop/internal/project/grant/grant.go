// Package grant keeps the list of what the user may want to allow, and writes
// what they pick into their own settings. Nothing on the list counts until then.
package grant

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/evidence"
	"taskwarden/loop/internal/project"
	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/loop/internal/sys/proc"
	"taskwarden/loop/internal/worker/sandbox/fence"
	"taskwarden/loop/internal/worker/sandbox/policy"
	"taskwarden/loop/internal/worker/sandbox/registry"
)

// Offers lists what was refused lately, and then what tracked files name, less what is granted.
func Offers(ctx context.Context, home *project.Home, settings *config.Config) ([]api.Offer, error) {
	r, err := load(home)
	var offers []api.Offer
	for _, refused := range r.Refusals {
		if time.Since(refused.At) < keptFor {
			offers = append(offers, refused.Offer)
		}
	}
	return Open(settings, append(offers, Tracked(ctx, home, settings)...)), err
}

// Tracked lists the settings, hosts and folders that only the checkout's tracked files ask for.
func Tracked(ctx context.Context, home *project.Home, settings *config.Config) (offers []api.Offer) {
	for _, setting := range settings.Untrusted {
		offers = append(offers, api.Offer{Grant: api.Grant{Key: api.GrantTrust, Value: setting}, Why: "a tracked file sets it"})
	}
	if settings.Sandbox.Mode == policy.Off {
		return offers
	}
	managers := registry.Survey(ctx, home.Top, proc.Environ())
	return append(offers, offersFor(ctx, managers, settings, managers.Needs(ctx), " names it")...)
}

// Held lists what would keep the findings that hold a task from holding another.
func Held(ctx context.Context, home *project.Home, caller api.Caller) (offers []api.Offer, err error) {
	status, err := api.GetStatus.Call(ctx, caller, api.StatusQuery{Glance: true})
	if errors.Is(err, project.ErrNoQueue) {
		return nil, nil
	}
	for _, row := range status.Rows {
		if row.Hold == nil || row.Hold.Reason != api.HoldEvidence && row.Hold.Reason != api.HoldGateLand {
			continue
		}
		seen, err := api.GetEvidence.Call(ctx, caller, api.Ref{ID: row.Key})
		if err != nil {
			return nil, err
		}
		for _, finding := range seen.Findings {
			finding.Path = strings.TrimPrefix(finding.Path, home.Top+"/")
			for _, entry := range evidence.Allowances([]api.Finding{finding}) {
				offers = append(offers, api.Offer{Grant: api.Grant{Key: api.GrantFinding, Value: entry}, Why: "holds " + row.Label + ": " + phrase.Clip(finding.Text, 160)})
			}
		}
	}
	return offers, err
}

func offersFor(ctx context.Context, managers *registry.Project, settings *config.Config, needs []registry.Need, why string) (offers []api.Offer) {
	for _, need := range needs {
		offers = append(offers, api.Offer{Grant: need.Grant, Why: need.File + why})
	}
	// Asking the managers takes a moment.
	if offers = Open(settings, offers); !slices.ContainsFunc(offers, func(o api.Offer) bool { return o.Key == api.GrantNetwork }) {
		return offers
	}
	unasked := unaskedHosts(ctx, managers)
	return slices.DeleteFunc(offers, func(o api.Offer) bool { return o.Key == api.GrantNetwork && fence.Allows(unasked, o.Value) })
}

// unaskedHosts are those that need no grant.
func unaskedHosts(ctx context.Context, managers *registry.Project) []string {
	return append(managers.Hosts(ctx), fence.FromVariables(proc.Environ())...)
}

// Open drops the offers that repeat another, or that the settings grant already.
func Open(settings *config.Config, offers []api.Offer) (open []api.Offer) {
	for _, offer := range offers {
		if !has(settings, offer.Grant) && !slices.ContainsFunc(open, func(o api.Offer) bool { return o.Grant == offer.Grant }) {
			open = append(open, offer)
		}
	}
	return open
}

func has(settings *config.Config, g api.Grant) bool {
	box := settings.Sandbox
	covers := func(granted ...[]string) bool {
		return slices.ContainsFunc(slices.Concat(granted...), func(dir string) bool { return fspath.Within(expand(g.Value), expand(dir)) })
	}
	switch g.Key {
	case api.GrantNetwork:
		return !fenced(settings) || fence.Allows(box.Network, g.Value)
	case api.GrantRead:
		return covers(box.Read, box.Write)
	case api.GrantWrite:
		return covers(box.Write)
	case api.GrantSocket:
		return covers(box.Sockets)
	case api.GrantCopy:
		return covers(settings.Workspace.Copy)
	case api.GrantFinding:
		return slices.Contains(settings.Evidence.Allow, g.Value)
	case api.GrantVariable:
		return slices.ContainsFunc(box.Env, func(pattern string) bool {
			matched, _ := filepath.Match(pattern, g.Value) // The settings have no bad pattern.
			return matched
		})
	}
	return false
}

func expand(path string) string { return filepath.Clean(fspath.Expand("", path)) }

// Give writes a grant into the user's own settings for the checkout, and returns it
// as it was written. A path may be relative to the working folder.
func Give(ctx context.Context, home *project.Home, g api.Grant) (api.Grant, error) {
	settings, err := home.Load(ctx)
	if err != nil {
		return g, err
	}
	var kept []string
	switch g.Key {
	case api.GrantNetwork:
		// A URL's password stays out of the file. Grant says what is wrong with any other value.
		if entry, invalid := fence.Entry(g.Value); invalid == nil {
			g.Value = entry
		}
	case api.GrantRead, api.GrantWrite, api.GrantSocket:
		if g.Value, err = filepath.Abs(expand(strings.TrimPrefix(g.Value, "unix://"))); err != nil {
			return g, err
		}
		if _, err := os.Stat(g.Value); err != nil && g.Key != api.GrantSocket {
			return g, api.Errorf(api.ExitUsage, "only what exists can be granted: %v", err)
		}
		if rest, ok := strings.CutPrefix(g.Value, expand("~")+"/"); ok {
			g.Value = "~/" + rest
		}
	case api.GrantVariable:
		if name, _, valued := strings.Cut(g.Value, "="); valued {
			return api.Grant{}, api.Errorf(api.ExitUsage, "give only the variable's name: env=%s", name)
		}
	case api.GrantCopy:
		// The user's list takes the place of a tracked one that they have consented to.
		kept = slices.Clone(settings.Workspace.Copy)
	case api.GrantTrust:
		if !slices.Contains(settings.Untrusted, g.Value) && !slices.Contains(settings.Trust, g.Value) {
			return g, api.Errorf(api.ExitUsage, "no tracked setting that needs consent reads %q; `taskwarden allow` lists them", g.Value)
		}
	}
	table, key := g.Key.Split()
	return g, config.Grant(home.Top, table, key, append(kept, g.Value)...)
}
