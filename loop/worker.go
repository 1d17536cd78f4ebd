package loop

import (
	"context"
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"taskwarden/loop/api"
	"taskwarden/loop/internal/sys/build"
	"taskwarden/loop/internal/worker/remote/kube"
	"taskwarden/loop/internal/worker/remote/serve"
)

// Version names the commit that this program was built from.
func Version() string { return build.Version() }

// WorkerPodFlag is the flag of the command worker whose value ServeWorker takes.
const WorkerPodFlag = kube.PodFlag

// ServeWorker serves a supervisor's orders on stdin and stdout, until that hangs up or falls silent.
func ServeWorker(ctx context.Context, partInPod string) error {
	switch {
	case partInPod == kube.Holder:
		return kube.Hold(ctx)
	case term.IsTerminal(int(os.Stdin.Fd())):
		return api.Errorf(api.ExitUsage, "a supervisor starts this command, through [[workers]] in its settings, and without a terminal")
	case partInPod == kube.Held:
		holder, err := kube.Join(ctx)
		if err != nil {
			return err
		}
		defer holder.Close()
	}
	// Nothing else may write to the link, and only a write to the first three descriptors dies of SIGPIPE.
	out, err := unix.FcntlInt(os.Stdout.Fd(), unix.F_DUPFD_CLOEXEC, 3)
	if err == nil {
		err = unix.Dup3(int(os.Stderr.Fd()), int(os.Stdout.Fd()), 0)
	}
	if err != nil {
		return err
	}
	return serve.Serve(ctx, os.Stdin, os.NewFile(uintptr(out), "link"))
}
