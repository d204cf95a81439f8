package cli

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/onceward/worker/admin"
)

func reasonFlag(cmd *cobra.Command, reason *string) {
	cmd.Flags().StringVar(reason, "reason", "", "`text` for the audit trail that says why")
}

func (a *app) pauseCommand() *cobra.Command {
	return a.switchCommand((*admin.Admin).Pause, "paused", &cobra.Command{
		Use:     "pause",
		Short:   "Stop the whole group from applying events",
		Long:    "Stop the whole group from applying events. It waits for running batches, so none commits after it returns.",
		Example: `  onceward pause --reason "bad deploy"`,
	})
}

func (a *app) resumeCommand() *cobra.Command {
	return a.switchCommand((*admin.Admin).Resume, "free to run", &cobra.Command{
		Use: "resume", Short: "Let a paused group go on", Example: "  onceward resume",
	})
}

func (a *app) switchCommand(act func(*admin.Admin, context.Context, string) (admin.PauseResult, error), state string, cmd *cobra.Command) *cobra.Command {
	var reason string
	reasonFlag(cmd, &reason)
	cmd.Args = cobra.NoArgs
	cmd.RunE = a.withAdmin(func(ctx context.Context, group *admin.Admin, _ []string) error {
		result, err := act(group, ctx, reason)
		if err != nil {
			return err
		}
		a.out.result(result, func() {
			if result.Changed {
				a.out.linef("Group %s is now %s.", result.Group, state)
			} else {
				a.out.linef("Group %s was already %s.", result.Group, state)
			}
		})
		return nil
	})
	return cmd
}
