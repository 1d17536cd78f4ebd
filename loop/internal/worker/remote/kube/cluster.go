// Package kube makes and ends a worker's Jobs, through the user's kubectl.
//
// A pod's first process only holds the pod open, and the worker is started in it by exec, so no
// source or transcript reaches the cluster's logs. No Job outlives its supervisor: while its pod
// waits, it has a deadline that the supervisor keeps moving; once the pod runs, the first process
// ends with the worker, or if none comes. The cluster then removes what has finished.
package kube

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"taskwarden/loop/internal/project/config"
	"taskwarden/loop/internal/sys/phrase"
	"taskwarden/loop/internal/sys/proc"
)

// callPatience bounds one run of kubectl, other than exec.
const callPatience = 30 * time.Second

// Cluster is a worker's settings with their context and namespace fixed.
type Cluster struct {
	config.Kubernetes
	dir string
}

// Pin asks kubectl for what the settings leave open, so that a switch in another terminal moves no work.
func Pin(ctx context.Context, dir string, settings config.Kubernetes) (*Cluster, error) {
	c := &Cluster{settings, dir}
	if c.Context == "" {
		current, err := c.run(ctx, nil, "kubectl", "config", "current-context")
		if c.Context = strings.TrimSpace(string(current)); err != nil {
			return nil, err
		}
	}
	usual, err := c.run(ctx, nil, "kubectl", "--context="+c.Context, "config", "view", "--minify", "--output=jsonpath={.contexts[0].context.namespace}")
	c.Namespace = cmp.Or(c.Namespace, strings.TrimSpace(string(usual)), "default")
	return c, err
}

func (c *Cluster) kubectl(args ...string) []string {
	return slices.Concat([]string{"kubectl", "--context=" + c.Context, "--namespace=" + c.Namespace}, args)
}

func (c *Cluster) run(ctx context.Context, stdin []byte, argv ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	cmd := proc.Command(ctx, c.dir, argv...)
	cmd.Stdin = bytes.NewReader(stdin)
	out, err := cmd.Output()
	switch exit, failed := errors.AsType[*exec.ExitError](err); {
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("kubectl is not installed; install it, and give it a context")
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fmt.Errorf("kubectl got no answer in %s", callPatience)
	case failed && ctx.Err() == nil:
		lines := strings.Split(strings.TrimSpace(string(exit.Stderr)), "\n")
		return nil, errors.New("kubectl: " + phrase.Clip(lines[len(lines)-1], 800))
	}
	return out, cmp.Or(ctx.Err(), err)
}
