package gitea

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"taskwarden/loop/internal/feature/forge/hub"
	"taskwarden/loop/internal/feature/forge/rules"
)

func TestAMoveThatGiteaHasJustMadeItselfIsNoFailure(t *testing.T) {
	token := func(context.Context, bool) (string, error) { return "dummy", nil }
	for base, moved := range map[string]bool{"main": true, "below": false} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var change struct{ Base string }
			if _ = json.NewDecoder(r.Body).Decode(&change); change.Base != "" {
				http.Error(w, `{"message": "pull request already exists for these targets"}`, http.StatusConflict)
				return
			}
			fmt.Fprintf(w, `{"number": 2, "base": {"ref": %q}}`, base)
		}))
		site, _ := url.Parse(server.URL)
		err := New(hub.Address{Site: site, Owner: "team", Name: "shop"}, &hub.Transport{Token: token}).Edit(t.Context(), 2, rules.Draft{Base: "main"})
		if moved && err != nil || !moved && !hub.Refused(err, http.StatusConflict) {
			t.Errorf("against %s: %v", base, err)
		}
		server.Close()
	}
}
