package kube

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestAPodThatWillNotStartIsNotWaitedFor(t *testing.T) {
	state := func(text string) string {
		return `{"phase": "Pending", "containerStatuses": [{"name": "sidecar", "state": {"running": {}}}, {"name": "worker", "state": ` + text + `}]}`
	}
	for status, want := range map[string]string{
		`{"phase": "Pending"}`: "waits for its pod to start",
		`{"phase": "Pending", "conditions": [{"reason": "Unschedulable", "message": "no cpu"}]}`: "waits for a node with room (no cpu)",
		`{"phase": "Failed", "reason": "Evicted", "message": "low on disk"}`:                     "did not start (Evicted: low on disk)",
		state(`{"waiting": {"reason": "ContainerCreating"}}`):                                    "waits for its pod to start",
		state(`{"waiting": {"reason": "ErrImagePull", "message": "not found"}}`):                 "cannot start (ErrImagePull: not found)",
		state(`{"waiting": {"reason": "SomethingNew"}}`):                                         "cannot start (SomethingNew)",
		state(`{"terminated": {"reason": "StartError", "message": "no such file"}}`):             "needs this version of taskwarden",
	} {
		var p pod
		if err := json.Unmarshal([]byte(`{"status": `+status+`}`), &p); err != nil {
			t.Fatal(err)
		}
		got, err := p.waitsFor()
		if got = "waits for " + got; err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || p.runs() {
			t.Errorf("%s: got %q, want %q", status, got, want)
		}
	}
}
