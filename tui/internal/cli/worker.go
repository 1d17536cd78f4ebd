package cli

import (
	"github.com/spf13/cobra"

	"taskwarden/loop"
)

func workerCommand() *cobra.Command {
	var partInPod string
	cmd := &cobra.Command{
		Use: "worker", Short: "Serve a supervisor's orders on stdin and stdout", Args: cobra.NoArgs,
		Long: "Worker runs agents and checks for a supervisor on another machine, which starts it as [[workers]] in its settings\n" +
			"says. It reads no settings of its own. It ends its agents, and then itself, when its input ends or falls silent for 20 s.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, release := untilSignal(cmd.Context())
			defer release()
			return loop.ServeWorker(ctx, partInPod)
		},
	}
	cmd.Flags().StringVar(&partInPod, loop.WorkerPodFlag, "", "this process's part in a Kubernetes pod")
	_ = cmd.Flags().MarkHidden(loop.WorkerPodFlag)
	return cmd
}
