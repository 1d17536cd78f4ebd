package kube

import (
	"context"
	"fmt"
	"io"
	"net"
	"os/signal"
	"syscall"
	"time"

	"taskwarden/loop/internal/sys/sleep"
)

// PodFlag is the flag of `taskwarden worker` that gives a process its part in a pod: Holder or Held.
const (
	PodFlag = "pod"
	Holder  = "holder"
	Held    = "held"
)

// A pod has its own network, and so its own abstract sockets.
var holdAddress = &net.UnixAddr{Net: "unix", Name: "@taskwarden-pod"}

// Hold is a pod's first process. It takes one worker and ends with it, and the kernel then ends all else in the pod.
func Hold(ctx context.Context) error {
	// Orphans come to the first process, and would stay as zombies.
	signal.Ignore(syscall.SIGCHLD)
	listener, err := net.ListenUnix("unix", holdAddress)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	_ = listener.SetDeadline(time.Now().Add(leeway()))
	worker, err := listener.Accept()
	if listener.Close(); err != nil {
		return fmt.Errorf("no supervisor has come: %w", err)
	}
	context.AfterFunc(ctx, func() { worker.Close() })
	_, _ = io.Copy(io.Discard, worker)
	return nil
}

// Join makes this process the pod's one worker, until it closes the connection or ends.
func Join(ctx context.Context) (io.Closer, error) {
	for giveUp := time.Now().Add(10 * time.Second); ; {
		holder, err := net.DialUnix("unix", nil, holdAddress)
		if err == nil {
			return holder, nil
		}
		if time.Now().After(giveUp) || sleep.For(ctx, 20*time.Millisecond) != nil {
			return nil, fmt.Errorf("this pod has a worker already, or is ending: %w", err)
		}
	}
}
