package evidence

import (
	"cmp"
	"context"
	"slices"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/repo"
	"taskwarden/loop/internal/sys/secret"
)

// Leaks is for a remote worker, whose credentials the supervisor does not know. It returns where each
// changed file first holds one that has no shape. FromDiff finds those that have.
func Leaks(ctx context.Context, r *repo.Repo, from, to string, known *secret.Masker) (places []repo.Place, err error) {
	if known == nil {
		return nil, nil
	}
	files, err := r.ChangedFiles(ctx, from, to)
	after, own := r.Browse(ctx, to), ownCredentials{known, func(value string) bool { return r.Holds(ctx, from, value) }, map[string]bool{}}
	for _, file := range files {
		found, scanErr := scan(after, file, own)
		if i := slices.IndexFunc(found.credentials, func(m mark) bool { return m.what == ownCredential }); i >= 0 {
			places = append(places, repo.Place{File: file, Line: found.credentials[i].line})
		}
		err = cmp.Or(err, scanErr)
	}
	return places, cmp.Or(err, after.Err())
}

// WithLeaks adds a worker's Leaks to the findings of FromDiff.
func WithLeaks(settings Settings, findings []api.Finding, leaks []repo.Place) []api.Finding {
	if len(leaks) == 0 {
		return findings
	}
	r := diffReport{settings: settings}
	for _, leak := range leaks {
		r.credential(placed{leak.File, mark{line: leak.Line, what: ownCredential}})
	}
	return Merge(findings, r.found.list)
}
