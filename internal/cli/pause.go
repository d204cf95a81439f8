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
	return a.switchCommand(func() groupSwitch { return groupSwitch{(*admin.Admin).Pause, "paused"} }, &cobra.Command{
		Use:     "pause",
		Short:   "Stop the whole group from applying events",
		Long:    "Stop the whole group from applying events. It waits for running batches, so none commits after it returns.",
		Example: `  onceward pause --reason "bad deploy"`,
	})
}

func (a *app) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "resume", Short: "Let a paused group, or its partner calls, go on",
		Example: "  onceward resume\n  onceward resume --calls --reason \"payouts reconciled with the bank\"",
	}
	calls := cmd.Flags().Bool("calls", false, "resume the partner calls that stopped when the database went back in time")
	return a.switchCommand(func() groupSwitch {
		if *calls {
			return groupSwitch{(*admin.Admin).ResumeCalls, "free to call its partners"}
		}
		return groupSwitch{(*admin.Admin).Resume, "free to run"}
	}, cmd)
}

// groupSwitch is an action, and the state in which it leaves the group.
type groupSwitch struct {
	act   func(*admin.Admin, context.Context, string) (admin.PauseResult, error)
	state string
}

func (a *app) switchCommand(choose func() groupSwitch, cmd *cobra.Command) *cobra.Command {
	var reason string
	reasonFlag(cmd, &reason)
	cmd.Args = cobra.NoArgs
	cmd.RunE = a.withOperator(func(ctx context.Context, group *admin.Admin, _ []string) error {
		chosen := choose()
		result, err := chosen.act(group, ctx, reason)
		if err != nil {
			return err
		}
		a.out.result(result, func() {
			if result.Changed {
				a.out.linef("Group %s is now %s.", result.Group, chosen.state)
			} else {
				a.out.linef("Group %s was already %s.", result.Group, chosen.state)
			}
		})
		return nil
	})
	return cmd
}
