package git

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"taskwarden/loop/internal/sys/fspath"
	"taskwarden/loop/internal/sys/lazy"
	"taskwarden/loop/internal/sys/secret"
)

// UserConfig returns the user's global git settings as they apply in the
// checkout, as the text of one file without credentials and with signing off.
// paths are the files and folders outside the checkout that git's settings name.
func (s *Settings) UserConfig() (text string, paths []string) {
	xdg := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), "~/.config"), "git")
	named := []string{
		cmp.Or(s.Values["core.excludesfile"], filepath.Join(xdg, "ignore")),
		cmp.Or(s.Values["core.attributesfile"], filepath.Join(xdg, "attributes")),
	}
	for _, e := range withoutCredentials(s.All) {
		switch {
		case pathSetting().MatchString(e.Key):
			named = append(named, e.Value)
		case commandSetting().MatchString(e.Key):
			named = append(named, commandWords(e.Value)...)
		}
	}
	home := fspath.Real(os.Getenv("HOME"))
	for _, name := range named {
		// A folder that holds the home folder is no one program's.
		if path := fspath.Expand(s.Top, name); fspath.Lexists(path) && !fspath.Within(path, s.Top) && !fspath.Within(path, s.CommonDir) && !fspath.Within(home, fspath.Real(path)) {
			paths = append(paths, filepath.Clean(path))
		}
	}
	slices.Sort(paths)
	return ConfigText(override(withoutCredentials(s.global), s.fixed())), slices.Compact(paths)
}

var (
	// pathSetting matches the keys whose value is a file or a folder that git reads.
	pathSetting = lazy.Regexp(`^(core\.hookspath|init\.templatedir|commit\.template|blame\.ignorerevsfile|mailmap\.file|diff\.orderfile)$`)
	// notLent matches the settings that describe the user's own git folder.
	notLent = lazy.Regexp(`^(extensions|submodule|lfs|index|maintenance)\.|^remote\..+\.(promisor|partialclonefilter|pushurl|mirror)$` +
		`|^core\.(repositoryformatversion|bare|worktree|hookspath|sparsecheckout|fsmonitor|sharedrepository)`)
	// neverShown matches the settings that are about logging in, and includes, which are resolved by now.
	neverShown = lazy.Regexp(`^(include|includeif|credential|sendemail|imap)\.|^core\.(sshcommand|askpass)$` +
		`|^http\.(.+\.)?(extraheader|cookiefile|sslkey|sslcert|proxy.*)$`)
	userinfo = lazy.Regexp(`(?i)\b([a-z][a-z0-9+.-]*)://([^/\s]*)@`)
)

// withoutCredentials drops the settings that are credentials, and takes them out of URLs and commands.
func withoutCredentials(all []Setting) (kept []Setting) {
	for _, e := range all {
		name := e.Key[strings.LastIndexByte(e.Key, '.')+1:]
		e = Setting{WithoutLogins(e.Key), WithoutLogins(e.Value)}
		switch {
		case neverShown().MatchString(e.Key):
		case commandSetting().MatchString(e.Key):
			// Without its command, a hook or a filter would no longer have its say.
			kept = append(kept, Setting{e.Key, secret.Redact(e.Value)})
		case e.Value == "true", e.Value == "false", !secret.Named(name) && !secret.Shaped(e.Value) && !secret.Shaped(e.Key):
			kept = append(kept, e)
		}
	}
	return kept
}

// WithoutLogins keeps only ssh's user name. Elsewhere a name alone may be a token.
func WithoutLogins(text string) string {
	return userinfo().ReplaceAllStringFunc(text, func(start string) string {
		m := userinfo().FindStringSubmatch(start)
		if strings.Contains(m[1], "ssh") && !strings.Contains(m[2], ":") {
			return start
		}
		return m[1] + "://"
	})
}

// ForClone returns the repository's settings for a clone that an agent works in: without
// credentials, unable to push or to sign, and with the overrides in place of the user's values.
func (s *Settings) ForClone(overrides ...Setting) []Setting {
	// An includeIf that holds in the checkout may not hold at the workspace's own path.
	all := slices.DeleteFunc(withoutCredentials(slices.Concat(s.included, s.local)), func(e Setting) bool { return notLent().MatchString(e.Key) })
	names := s.FilterNames()
	for _, e := range s.local {
		// A filter may keep its key here, and the agent has the files that it opens in any case.
		section, _, _ := strings.Cut(e.Key, ".")
		if slices.Contains(names, section) && strings.Count(e.Key, ".") == 1 && !neverShown().MatchString(e.Key) && !notLent().MatchString(e.Key) && !slices.Contains(all, e) {
			all = append(all, e)
		}
	}
	for i, e := range all {
		all[i].Value = strings.ReplaceAll(e.Value, s.CommonDir+"/", ".git/")
		// Hooks and tests read a remote's URL, but only landing may write there.
		if remote, ok := strings.CutSuffix(e.Key, ".url"); ok && strings.HasPrefix(remote, "remote.") {
			all = append(all, Setting{remote + ".pushurl", NoPushURL})
		}
	}
	return override(all, append(s.fixed(), overrides...))
}

// fixed are the user's identity, and signing turned off: no key is within an agent's reach.
func (s *Settings) fixed() []Setting {
	all := []Setting{{"commit.gpgsign", "false"}, {"tag.gpgsign", "false"}, {"tag.forcesignannotated", "false"}, {"push.gpgsign", "false"}}
	if s.NoIdentity == nil {
		all = append(all, Setting{"user.name", s.Author.Name}, Setting{"user.email", s.Author.Email})
	}
	return all
}

// override replaces keys, since git config refuses to set one that has two values.
func override(all, with []Setting) []Setting {
	return append(slices.DeleteFunc(all, func(old Setting) bool {
		return slices.ContainsFunc(with, func(e Setting) bool { return e.Key == old.Key })
	}), with...)
}

var quoteConfig = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace

// ConfigText writes settings as git reads them.
func ConfigText(all []Setting) string {
	var text strings.Builder
	for _, e := range all {
		dot := strings.LastIndexByte(e.Key, '.')
		section := e.Key[:max(dot, 0)]
		if outer, inner, ok := strings.Cut(section, "."); ok {
			section = outer + ` "` + quoteConfig(inner) + `"`
		}
		fmt.Fprintf(&text, "[%s]\n\t%s = \"%s\"\n", section, e.Key[dot+1:], quoteConfig(e.Value))
	}
	return text.String()
}

// NoPushURL is where a workspace's remotes lead for a push.
const NoPushURL = "/dev/null/a-workspace-does-not-push"

// OfOtherPrograms returns the settings in sections that git does not know, without credentials. Hooks keep their rules there.
func (s *Settings) OfOtherPrograms(ctx context.Context) ([]Setting, error) {
	keys, err := s.Git().Line(ctx, "help", "--config")
	if err != nil {
		return nil, err
	}
	known := "\n" + strings.ToLower(keys)
	return slices.DeleteFunc(withoutCredentials(s.All), func(e Setting) bool {
		section, _, _ := strings.Cut(e.Key, ".")
		return strings.Contains(known, "\n"+section+".") || notLent().MatchString(e.Key)
	}), nil
}
