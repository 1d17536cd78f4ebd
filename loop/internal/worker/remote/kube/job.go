package kube

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/internal/sys/sleep"
	"taskwarden/loop/internal/worker/remote/link"
)

// startPatience bounds the wait for a node with room, and for the image.
const startPatience = 15 * time.Minute

// leeway is how long a Job waits for a supervisor that has not been heard from.
func leeway() time.Duration { return max(3*link.Lease(), 15*time.Second) }

// ErrGone is Start's error for a pod that somebody has removed, or that has found no room.
var ErrGone = errors.New("its pod did not start")

// Job is one try at a pod. Each has a name of its own.
type Job struct {
	*Cluster
	worker, name string
	created      bool
}

// NewJob makes nothing yet. Call Delete whatever Start returns.
func (c *Cluster) NewJob(worker string) *Job {
	worker = strings.Trim(strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(worker)), "-")
	return &Job{Cluster: c, worker: worker, name: "taskwarden-" + worker + "-" + strings.ToLower(rand.Text()[:8])}
}

// Start returns the command that starts the worker in the Job's pod, once that runs. Until then it says what it waits for.
func (j *Job) Start(ctx context.Context, waiting func(string)) ([]string, error) {
	began := time.Now()
	// The Job may have been made even if kubectl says otherwise.
	j.created = true
	if _, err := j.run(ctx, j.manifest(), j.kubectl("create", "--validate=false", "--filename=-")...); err != nil {
		return nil, err
	}
	renewed, seen := began, false
	for pause := 300 * time.Millisecond; ; pause = min(pause*3/2, 3*time.Second) {
		if err := sleep.For(ctx, pause); err != nil {
			return nil, err
		}
		p, err := j.pod(ctx)
		waits := "a pod"
		switch {
		case err != nil:
		case p != nil && p.runs():
			err = j.setDeadline(ctx, "null")
			return j.kubectl("exec", "--stdin", p.Metadata.Name, "--container="+containerName, "--", "taskwarden", "worker", "--"+PodFlag+"="+Held), err
		case p != nil:
			seen = true
			waits, err = p.waitsFor()
		case seen:
			err = fmt.Errorf("%w: it was deleted", ErrGone)
		case time.Since(began) > 2*time.Second:
			waits, err = j.whyNoPod(ctx)
		}
		if waited := time.Since(began); err == nil && waited > startPatience {
			err = fmt.Errorf("%w in %s, for want of %s", ErrGone, startPatience, waits)
		} else if err == nil && time.Since(renewed) > leeway()/3 {
			renewed, err = time.Now(), j.setDeadline(ctx, fmt.Sprint(int((waited+leeway()).Seconds())))
		}
		if err != nil {
			return nil, err
		}
		waiting(waits)
	}
}

func (j *Job) setDeadline(ctx context.Context, seconds string) error {
	_, err := j.run(ctx, nil, j.kubectl("patch", "job", j.name, "--type=merge", `--patch={"spec":{"activeDeadlineSeconds":`+seconds+`}}`)...)
	return err
}

// whyNoPod waits only for a quota. Any other refusal, as of a missing service account, would stay.
func (j *Job) whyNoPod(ctx context.Context) (waits string, err error) {
	said, _ := j.run(ctx, nil, j.kubectl("get", "events", "--field-selector=involvedObject.name="+j.name+",reason=FailedCreate", "--output=jsonpath={.items[-1:].message}")...)
	switch refusal := strings.TrimSpace(string(said)); {
	case refusal == "":
		return "a pod", nil
	case strings.Contains(refusal, "exceeded quota"):
		return "room in the namespace's quota", nil
	default:
		return "", errors.New("the cluster refuses its pod: " + refusal)
	}
}

// Explain adds what the cluster knows to the error of a link that has broken.
func (j *Job) Explain(broken error) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	switch p, err := j.pod(ctx); {
	case err != nil:
	case p == nil || p.Metadata.Deleted != "":
		return fmt.Errorf("its pod was deleted, and %w", broken)
	case p.ending() != "" && p.Status.Phase == "Failed":
		return fmt.Errorf("its pod has ended (%s), and %w", p.ending(), broken)
	}
	return broken
}

// Delete cannot fail: what it misses ends by itself.
func (j *Job) Delete() {
	if j.created {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		_, _ = j.run(ctx, nil, j.kubectl("delete", "job", j.name, "--ignore-not-found", "--wait=false")...)
	}
}

// pod returns the Job's first, or nil. A second that the cluster may start gets no worker, and so ends.
func (j *Job) pod(ctx context.Context) (*pod, error) {
	out, err := j.run(ctx, nil, j.kubectl("get", "pods", "--selector=job-name="+j.name, "--output=json")...)
	var list struct{ Items []pod }
	if err == nil {
		err = json.Unmarshal(out, &list)
	}
	if err != nil || len(list.Items) == 0 {
		return nil, err
	}
	return &list.Items[0], nil
}

type reason struct{ Reason, Message string }

func (r reason) String() string {
	return strings.Trim(r.Reason+": "+strings.TrimSpace(r.Message), ": ")
}

type pod struct {
	Metadata struct {
		Name    string
		Deleted string `json:"deletionTimestamp"`
	}
	Status struct {
		Phase string
		reason
		Conditions        []reason
		ContainerStatuses []struct {
			Name  string
			State state
		}
	}
}

type state struct{ Waiting, Running, Terminated *reason }

// state passes over the containers that the cluster may add.
func (p *pod) state() state {
	for _, status := range p.Status.ContainerStatuses {
		if status.Name == containerName {
			return status.State
		}
	}
	return state{}
}

func (p *pod) runs() bool { return p.state().Running != nil && p.Metadata.Deleted == "" }

func (p *pod) ending() string {
	return cmp.Or(p.Status.String(), cmp.Or(p.state().Terminated, &reason{}).String())
}

// waitsFor fails for a pod that will not start, which the cluster would leave waiting for ever.
func (p *pod) waitsFor() (string, error) {
	waiting := cmp.Or(p.state().Waiting, &reason{})
	switch {
	case p.Metadata.Deleted != "":
		return "", fmt.Errorf("%w: it was deleted", ErrGone)
	case p.state().Terminated != nil:
		return "", fmt.Errorf("its pod ended as it started (%s); its image needs this version of taskwarden on its PATH", p.ending())
	case p.Status.Phase == "Failed":
		return "", fmt.Errorf("%w (%s)", ErrGone, p.ending())
	case !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, waiting.Reason):
		return "", fmt.Errorf("its pod cannot start (%s)", waiting)
	}
	if i := slices.IndexFunc(p.Status.Conditions, func(c reason) bool { return c.Reason == "Unschedulable" }); i >= 0 {
		return "a node with room (" + p.Status.Conditions[i].Message + ")", nil
	}
	return "its pod to start", nil
}
